"""Simulate providers' prompt caches over the steps of one conversation."""

from collections import deque
from collections.abc import Iterable, Sequence

from memory_core.analysis.compare.tariffs import CacheRules, Usage
from memory_core.analysis.prefixes import Layout, Layouts, Offset, shared_messages, shared_text
from memory_core.counting import Counter
from memory_core.engine import Step

# A prompt that has stopped matching so many before it will hardly match an older one.
_RECENT = 8
# From each breakpoint, Anthropic looks back this many blocks for an earlier one.
_LOOKBACK = 20

_Match = tuple[Layout, Offset, float]
"""An earlier prompt, the end of the prefix shared with it, and its age in seconds."""


def cache_usage(
    layouts: Layouts, steps: Iterable[Step], rules: Sequence[CacheRules], counter: Counter
) -> list[Usage]:
    """Count the tokens read from the cache and written to it, under each of `rules`.

    The cache starts empty, and other conversations do not warm it.
    """
    cached, written = [0] * len(rules), [0] * len(rules)
    least = min((each.least for each in rules), default=0)
    recent: deque[tuple[Layout, float]] = deque(maxlen=_RECENT)
    for step in steps:
        if step.prompt.tokens < least:
            continue
        layout, now = layouts.of(step), _sent_at(layouts, step)
        matches: list[_Match] = []
        for earlier, then in reversed(recent):
            matches.append((earlier, shared_messages(layouts, layout, earlier), now - then))
            if matches[-1][1] == earlier.breakpoints[-1]:
                break
        recent.append((layout, now))
        whole = layout.breakpoints[-1][1]
        for number, each in enumerate(rules):
            if whole >= each.least:
                warm = [match for match in matches if match[2] <= each.seconds]
                if each.step:
                    read = _automatic(layouts, layout, warm, each, counter)
                else:
                    read = _at_breakpoints(layout, warm, each)
                cached[number] += read
                written[number] += whole - read
    return list(map(Usage, cached, written))


def _sent_at(layouts: Layouts, step: Step) -> float:
    """Return the time in seconds of the message that the step answers, or else of its reply."""
    before = layouts.messages[max(step.seq - 1, 0)]
    return (before if before.kind in ("user", "tool") else layouts.messages[step.seq]).micros / 1e6


def _automatic(
    layouts: Layouts, layout: Layout, warm: list[_Match], rules: CacheRules, counter: Counter
) -> int:
    """Count cached tokens as OpenAI does: the longest shared prefix, rounded down to a step."""
    if not warm:
        return 0
    earlier, (size, tokens), _ = max(warm, key=lambda match: match[1][1])
    to_next = max(rules.least - tokens, rules.step - (tokens - rules.least) % rules.step)
    tokens += shared_text(layouts, layout, earlier, size, counter, to_next)
    return round(tokens - (tokens - rules.least) % rules.step) if tokens >= rules.least else 0


def _at_breakpoints(layout: Layout, warm: list[_Match], rules: CacheRules) -> int:
    """Count cached tokens as Anthropic does: only up to a breakpoint of an earlier prompt."""
    best = 0
    for earlier, (alike, _), _ in warm:
        for size, tokens in earlier.breakpoints:
            if size <= alike and tokens >= rules.least and tokens > best:
                is_found = any(0 <= own - size < _LOOKBACK for own, _ in layout.breakpoints)
                best = tokens if is_found else best
    return best
