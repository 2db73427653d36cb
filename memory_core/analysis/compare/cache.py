"""Simulate a provider's prompt cache over the steps of one conversation."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from memory_core.analysis.compare.tariffs import CacheRules, Usage
from memory_core.analysis.prefixes import Layout, Layouts, Offset, shared_messages, shared_text
from memory_core.counting import Counter
from memory_core.engine import Step

# A prompt that has stopped matching so many before it will hardly match an older one.
_RECENT = 8
# From each breakpoint, Anthropic looks back this many blocks for an earlier one.
_LOOKBACK = 20

_Match = tuple[Layout, Offset]
"""A prompt that is in the cache, and the end of the prefix shared with it."""


def cache_usage(
    layouts: Layouts,
    steps: Iterable[Step],
    rules: CacheRules,
    counter: Counter,
    call_times: Mapping[int, int] | None = None,
    opening: Layout | None = None,
) -> Iterator[Usage]:
    """Yield each step's usage under a cache that hits whenever its rules allow.

    `call_times` are in microseconds, by seq, where the file has them. `opening` is what other
    conversations keep in the cache; otherwise it starts empty.
    """
    call_times = call_times or {}
    recent: deque[tuple[Layout, float]] = deque(maxlen=_RECENT)
    for step in steps:
        tokens = step.prompt.tokens + rules.unseen
        if tokens < rules.least or rules.caching == "none":
            yield Usage(tokens)
            continue
        layout = layouts.of(step, recent[-1][0] if recent else None)
        now = (call_times.get(step.seq) or _sent_at(layouts, step)) / 1e6
        matches: list[_Match] = []
        for earlier, then in reversed(recent):
            if now - then <= rules.seconds:
                matches.append((earlier, shared_messages(layouts, layout, earlier)))
                if matches[-1][1] == earlier.breakpoints[-1]:
                    break
        else:
            # Under one implicit breakpoint, no conversation writes its opening alone.
            if opening and rules.caching != "whole":
                matches.append((opening, shared_messages(layouts, layout, opening)))
        recent.append((layout, now))
        whole = layout.breakpoints[-1][1] + rules.unseen
        if whole < rules.least:
            yield Usage(tokens)
            continue
        if rules.caching == "prefix":
            read = _any_prefix(layouts, layout, matches, rules, counter)
        elif rules.caching == "breakpoints":
            read = _at_breakpoints(layout, matches, rules)
        else:
            read = _whole_prompt(matches, rules)
        yield Usage(tokens, read, whole - read)


def _sent_at(layouts: Layouts, step: Step) -> int:
    """Return the time of the message that the step answers, or else of its reply."""
    before = layouts.messages[max(step.seq - 1, 0)]
    return (before if before.kind in ("user", "tool") else layouts.messages[step.seq]).micros


def _any_prefix(
    layouts: Layouts, layout: Layout, matches: list[_Match], rules: CacheRules, counter: Counter
) -> float:
    """As Gemini, and OpenAI before GPT-5.6: the longest shared prefix, rounded down to a step."""
    if not matches:
        return 0
    earlier, (size, shared) = max(matches, key=lambda match: match[1][1])
    tokens = shared + rules.unseen
    to_next = max(rules.least - tokens, rules.step - (tokens - rules.least) % rules.step)
    tokens += shared_text(layouts, layout, earlier, size, counter, to_next)
    return tokens - (tokens - rules.least) % rules.step if tokens >= rules.least else 0


def _at_breakpoints(layout: Layout, matches: list[_Match], rules: CacheRules) -> float:
    """As Anthropic: only up to a breakpoint of an earlier prompt."""
    best = 0.0
    for earlier, (alike, _) in matches:
        for size, shown in earlier.breakpoints:
            tokens = shown + rules.unseen
            if size <= alike and tokens >= rules.least and tokens > best:
                is_found = any(0 <= own - size < _LOOKBACK for own, _ in layout.breakpoints)
                best = tokens if is_found else best
    return best


def _whole_prompt(matches: list[_Match], rules: CacheRules) -> float:
    """As OpenAI from GPT-5.6, whose one implicit breakpoint is at the end of each prompt."""
    sizes = (end[1] + rules.unseen for earlier, end in matches if end == earlier.breakpoints[-1])
    return max((size for size in sizes if size >= rules.least), default=0)
