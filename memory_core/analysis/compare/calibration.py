"""Measure, from the usage that a provider reported, how its counts and cache differ from ours."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from statistics import median
from typing import NamedTuple

from memory_core.analysis.compare.catalogue import find_tariff
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.tariffs import CacheRules, Usage
from memory_core.transcripts import ReportedUsage

# Less growth than this, in our tokens, says too little of what a token of ours is worth.
_LEAST_GROWTH = 300
# Tokenisers differ by less than this, so a larger ratio is text that the file lacks.
_MOST_FACTOR = 2.5
# A smaller share of a first prompt may be only its text tokenising unlike the later ones.
_LEAST_UNSEEN = 0.2
_LEAST_CACHEABLE_CALLS = 5


class Call(NamedTuple):
    """A step whose usage was reported, and our count of its prompt."""

    seq: int
    ours: int
    theirs: int
    usage: ReportedUsage


class Counts(NamedTuple):
    """The model's count of a prompt is `factor` times ours, plus `unseen`."""

    factor: float
    unseen: int


def reported_model(conversations: Sequence[PreparedConversation]) -> str | None:
    """Return the model that gave the most replies."""
    usages = (usage for each in conversations for usage in each.reported.values())
    names = Counter(_listed_name(usage.model) for usage in usages if usage.model)
    return names.most_common(1)[0][0] if names else None


def reported_calls(conversation: PreparedConversation, model: str | None) -> list[Call]:
    """List the calls to `model` whose prompts the file shows.

    A log shows each. A transcript is taken to have sent its whole history, for as long as the
    reported prompts grow with it: after that, its application must have left messages out.
    """
    calls = [
        Call(step.seq, step.prompt.tokens, usage.input_tokens, usage)
        for step in conversation.as_sent.steps
        if (usage := conversation.reported.get(step.seq)) and usage.input_tokens
        and _listed_name(usage.model) in (model, None) and not step.too_large
    ]  # fmt: skip
    if conversation.observed:
        return calls
    mark = 0
    for at, call in enumerate(calls):
        base = calls[mark]
        if call.theirs < 0.8 * base.theirs:
            return calls[:at]
        if (growth := call.ours - base.ours) >= max(_LEAST_GROWTH, base.ours / 5):
            if call.theirs - base.theirs < growth / 2:
                return calls[: mark + 1]
            mark = at
    return calls


@lru_cache(maxsize=256)
def _listed_name(model: str | None) -> str | None:
    """Give one name to a model that gateways and dated releases spell in several ways."""
    tariff = find_tariff(model) if model else None
    return tariff.name if tariff else model


def fit_counts(runs: Sequence[Sequence[Call]]) -> Counts | None:
    """Tell the factor from the constant, given each conversation's calls.

    What the file lacks is the same in every prompt, so it drops out of their growth. The growth
    gives a factor, and what that leaves unexplained of the smallest prompts is the constant.
    """
    runs = [run for run in runs if run]
    calls = [call for run in runs for call in run]
    ours, theirs = sum(call.ours for call in calls), sum(call.theirs for call in calls)
    if not ours:
        return None
    bases = [min(run, key=lambda call: call.ours) for run in runs]
    pairs = [(call, base) for run, base in zip(runs, bases, strict=True) for call in run]
    growth = sum(call.ours - base.ours for call, base in pairs)
    slope = theirs / ours
    if growth >= _LEAST_GROWTH:
        slope = sum(call.theirs - base.theirs for call, base in pairs) / growth
    if not 1 / _MOST_FACTOR <= slope <= _MOST_FACTOR:
        slope = 1
    unseen = round(median(base.theirs - slope * base.ours for base in bases))
    factor = (theirs - unseen * len(calls)) / ours
    if unseen < _LEAST_UNSEEN * median(base.theirs for base in bases) or factor < 1 / _MOST_FACTOR:
        factor, unseen = theirs / ours, 0
    return Counts(min(max(round(factor, 3), 0.01), 100), unseen)


def simulated_calls(
    conversation: PreparedConversation, calls: Sequence[Call], rules: CacheRules
) -> Iterator[tuple[Call, Usage]]:
    """Pair each call with its usage, in our tokens, under a cache that never misses."""
    by_seq = {call.seq: call for call in calls}
    steps = [step for step in conversation.as_sent.steps if not step.too_large] if calls else []
    for step, usage in zip(steps, conversation.cache_usage(steps, rules), strict=True):
        if step.seq in by_seq:
            yield by_seq[step.seq], usage


def fit_miss_rate(pairs: Sequence[tuple[Call, Usage]]) -> float | None:
    """Return the share of what the cache's rules allowed that it did not serve, if it is known."""
    told = [pair for pair in pairs if pair[0].usage.cached_tokens is not None]
    if sum(usage.cached > 0 for _, usage in told) < _LEAST_CACHEABLE_CALLS:
        return None
    # As shares of each reported prompt, so that an error in the counts is not taken for misses.
    allowed = sum(call.theirs * usage.cached / usage.tokens for call, usage in told)
    served = sum(call.usage.cached_tokens or 0 for call, _ in told)
    return max(round(1 - served / allowed, 3), 0)
