"""Count what a replay sends to a provider, and price it under the user's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memory_core.analysis.compare.cache import cache_usage
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.tariffs import TARIFFS, CacheRules, Tariff, Usage
from memory_core.analysis.timeline import summariser_usage
from memory_core.counting import make_counter, text_tokens
from memory_core.counting.vocabularies import encoding_name
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.policies.sections import SummarySection
from memory_core.policies.spec import parse_spec
from memory_core.records import Left, StepTaken, Summarised
from memory_core.spans import each_seq

COSTS_MEASURED = (
    "Costs are of the prompts and of any summariser's calls. Replies cost the same under every "
    "policy, and are left out. Each conversation starts with an empty cache, which is taken to hit "
    "whenever the provider's rules allow."
)

# The framing of a call's two messages, and the few words around the summary and the new messages.
_TASK_TOKENS = 32


@dataclass(frozen=True)
class Terms:
    """The user's settings for a comparison: prices, context limit, and which facts to keep."""

    tariffs: tuple[Tariff, ...] = TARIFFS
    """Costs are ranked under the first."""
    factor: float = 1.0
    """The model's tokens for each of ours."""
    context_limit: int | None = None
    """In the model's tokens."""
    keep: float = 0.95
    """The share of the needed facts to keep."""
    struck: frozenset[str] = frozenset()
    """Values that the user has ruled out as facts."""

    def __post_init__(self) -> None:
        if not 0 <= self.keep <= 1:
            raise InvalidInput(
                f"The share to keep is from 0 to 1, such as 0.95, not {self.keep:g}."
            )
        if not 0.01 <= self.factor <= 100:
            raise InvalidInput(f"The token factor is from 0.01 to 100, not {self.factor:g}.")
        if self.context_limit is not None and self.context_limit < 1:
            raise InvalidInput(f"The context limit is at least 1, not {self.context_limit}.")

    @property
    def rules(self) -> tuple[CacheRules, ...]:
        return tuple(tariff.rules(self.factor) for tariff in self.tariffs)


class Cost(NamedTuple):
    """The cost of the prompts and of any summariser. Replies cost the same under every policy."""

    cached_tokens: int
    dollars: float
    uncached_dollars: float


class Traffic(NamedTuple):
    """What one conversation sends under one policy, in our tokens."""

    input_tokens: int
    """A step that could not fit counts as keep-all's prompt."""
    usage: dict[CacheRules, Usage]
    summariser: tuple[int, int]
    """What a model read and wrote to summarise."""


def traffic_of(
    conversation: PreparedConversation, past: Snapshot, spec: str, rules: Sequence[CacheRules]
) -> Traffic:
    """Measure `past`, which is the conversation under `spec`."""
    policy, pairs = parse_spec(spec), zip(past.steps, conversation.keep_all.steps, strict=True)
    tokens = sum((bound if step.too_large else step).prompt.tokens for step, bound in pairs)
    sent = (step for step in past.steps if not step.too_large)
    usages = cache_usage(conversation.layouts, sent, rules, make_counter(past.state.counter))
    summariser = 0, 0
    if isinstance(summary := policy.section("summary"), SummarySection) and summary.by_model:
        summariser = _estimated_summariser_usage(past, summary)
    elif not policy.can_simulate:
        summariser = summariser_usage(past)
    return Traffic(tokens, dict(zip(rules, usages, strict=True)), summariser)


def costs_of(traffic: Sequence[Traffic], terms: Terms) -> tuple[Cost, ...]:
    """Price some conversations together, under each of the terms' tariffs."""
    read, written = (sum(each.summariser[side] for each in traffic) for side in (0, 1))
    tokens, costs = read + sum(each.input_tokens for each in traffic), []
    for tariff, rules in zip(terms.tariffs, terms.rules, strict=True):
        usage = Usage(*map(sum, zip(*(each.usage[rules] for each in traffic), strict=True)))
        dollars = (terms.factor * tariff.dollars(tokens, x, written) for x in (usage, Usage()))
        costs.append(Cost(usage.cached, *dollars))
    return tuple(costs)


def reported_factor(conversations: Sequence[PreparedConversation]) -> float | None:
    """Return the ratio of reported tokens to ours, over observed calls to non-OpenAI models."""
    ours = theirs = 0
    for conversation in conversations:
        for step in conversation.observed.steps if conversation.observed else ():
            if step.report.get("input_tokens") and not _is_openai(str(step.report.get("model"))):
                ours += step.prompt.tokens
                theirs += step.report["input_tokens"]
    return min(max(round(theirs / ours, 2), 0.01), 100) if ours else None


def _estimated_summariser_usage(past: Snapshot, summary: SummarySection) -> tuple[int, int]:
    """Estimate the tokens that a model would read and write to keep the policy's summary.

    It takes one call for each step that evicts, and a summary as long as the extractive one.
    """
    instruction = text_tokens(make_counter(past.state.counter), summary.instruction)
    read = written = evicted = before = size = 0
    for _, record in past.after_seqs():
        if isinstance(record, Left) and record.numbers and not record.occasion:
            evicted += sum(past.messages[seq].tokens for seq in each_seq(record.spans))
        elif isinstance(record, Summarised):
            size = record.tokens
        elif isinstance(record, StepTaken) and evicted:
            read += instruction + _TASK_TOKENS + before + evicted
            written += size
            evicted, before = 0, size
    return read, written


def _is_openai(model: str) -> bool:
    try:
        return bool(encoding_name(model.rpartition("/")[2]))
    except InvalidInput:
        return False
