"""Count what a replay sends to a provider, and price it under the user's terms."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from math import inf
from typing import NamedTuple

from memory_core.analysis.compare.catalogue import USUAL_MODEL, tariff_named
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.tariffs import CacheRules, Tariff, Usage
from memory_core.analysis.timeline import summariser_usage
from memory_core.counting import make_counter, text_tokens
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.policies.sections import SummarySection
from memory_core.policies.spec import parse_spec
from memory_core.records import Left, StepTaken, Summarised
from memory_core.spans import each_seq

COSTS_MEASURED = (
    "Costs are of the prompts and of any summariser's calls. Replies cost the same under every "
    "policy, and are left out. The cache serves what the provider's rules allow, less the share "
    "that it misses, which is the same under every policy."
)

# The framing of a call's two messages, and the few words around the summary and the new messages.
_TASK_TOKENS = 32


class Measured(NamedTuple):
    """What the reported usage showed, whether or not the user overrode it. None is not known."""

    model: str | None = None
    factor: float | None = None
    miss_rate: float | None = None


@dataclass(frozen=True)
class Terms:
    """A comparison's prices, context limit, and facts to keep. `terms_for` works them out."""

    tariff: Tariff = field(default_factory=lambda: tariff_named(USUAL_MODEL))
    factor: float = 1.0
    """The model's tokens for each of ours."""
    context_limit: int | None = None
    """In the model's tokens."""
    keep: float = 0.95
    """The share of the needed facts to keep."""
    struck: frozenset[str] = frozenset()
    """Values that the user has ruled out as facts."""
    miss_rate: float = 0
    """The share of what the cache's rules allow that it fails to serve."""
    unseen: int = 0
    """The model's tokens in every prompt that the file does not show, such as a system prompt."""
    warm: frozenset[str] = frozenset()
    """The `opening_keys` that conversations share."""
    measured: Measured = field(default_factory=Measured)

    def __post_init__(self) -> None:
        if not 0 <= self.keep <= 1:
            raise InvalidInput(
                f"The share to keep is from 0 to 1, such as 0.95, not {self.keep:g}."
            )
        if not 0.01 <= self.factor <= 100:
            raise InvalidInput(f"The token factor is from 0.01 to 100, not {self.factor:g}.")
        if not 0 <= self.miss_rate <= 1:
            raise InvalidInput(
                f"The miss rate is from 0 to 1, such as 0.1, not {self.miss_rate:g}."
            )
        if self.context_limit is not None and self.context_limit < 1:
            raise InvalidInput(f"The context limit is at least 1, not {self.context_limit}.")

    @cached_property
    def rules(self) -> CacheRules:
        rules = self.tariff.rules(self.factor)
        return rules._replace(unseen=self.unseen / self.factor, warm=self.warm)

    @property
    def our_limit(self) -> float:
        """The largest prompt, in our tokens, that is within the context limit."""
        return max((self.context_limit or inf) - self.unseen, 0) / self.factor

    def model_tokens(self, prompt_tokens: int) -> int:
        """Return the model's count of a prompt, given ours."""
        return round(prompt_tokens * self.factor) + self.unseen


class Cost(NamedTuple):
    """The cost of the prompts and of any summariser. Replies cost the same under every policy."""

    cached_tokens: int
    dollars: float
    uncached_dollars: float


class Traffic(NamedTuple):
    """What one conversation sends under one policy, in our tokens."""

    input_tokens: int
    """A step that could not fit counts as keep-all's prompt."""
    usage: list[Usage]
    """For each tier of prices, with a cache that never misses."""
    summariser: tuple[int, int]
    """What a model read and wrote to summarise."""


def traffic_of(
    conversation: PreparedConversation, past: Snapshot, spec: str, rules: CacheRules
) -> Traffic:
    """Measure `past`, which is the conversation under `spec`."""
    policy, pairs = parse_spec(spec), zip(past.steps, conversation.keep_all.steps, strict=True)
    unfit = [bound.prompt.tokens for step, bound in pairs if step.too_large]
    sent = [step for step in past.steps if not step.too_large]
    tiers: list[list[Usage]] = [[Usage()] for _ in range(len(rules.tiers) + 1)]
    uncached = (Usage(tokens + rules.unseen) for tokens in unfit)
    for usage in chain(conversation.cache_usage(sent, rules), uncached):
        tiers[bisect_left(rules.tiers, usage.tokens)].append(usage)
    usages, summariser = list(map(_total, tiers)), (0, 0)
    if isinstance(summary := policy.section("summary"), SummarySection) and summary.by_model:
        summariser = _estimated_summariser_usage(past, summary)
    elif not policy.can_simulate:
        summariser = summariser_usage(past)
    return Traffic(sum(unfit) + sum(step.prompt.tokens for step in sent), usages, summariser)


def cost_of(traffic: Sequence[Traffic], terms: Terms) -> Cost:
    """Price some conversations together."""
    tariff = terms.tariff
    read, written = (sum(each.summariser[side] for each in traffic) for side in (0, 1))
    dollars = uncached = tariff.dollars(Usage(read)) + written * tariff.output_price / 1e6
    tokens = cached = 0.0
    for tier, usages in enumerate(zip(*(each.usage for each in traffic), strict=True)):
        usage = _total(usages).with_misses(terms.miss_rate)
        dollars += tariff.dollars(usage, tier)
        uncached += tariff.dollars(Usage(usage.tokens), tier)
        tokens += usage.tokens
        cached += usage.cached
    # The same share of the tokens that the file shows, beside which it is read.
    shown = round(cached / (tokens or 1) * sum(each.input_tokens for each in traffic))
    return Cost(shown, dollars * terms.factor, uncached * terms.factor)


def _total(usages: Sequence[Usage]) -> Usage:
    return Usage(*map(sum, zip(*usages, strict=True)))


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
