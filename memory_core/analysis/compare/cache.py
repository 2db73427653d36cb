"""What providers' prefix caches would serve of one conversation's prompts."""

from collections import deque
from collections.abc import Iterable, Sequence

from memory_core.analysis.compare.prefixes import shared_messages, shared_text
from memory_core.analysis.compare.shapes import Point, Shape, Shapes
from memory_core.analysis.compare.tariffs import CacheRules, Usage
from memory_core.counting import Counter
from memory_core.engine import Step

# A prompt that has stopped matching so many before it will hardly match an older one.
_RECENT = 8
# From each breakpoint, Anthropic looks back this many blocks for an earlier one.
_LOOKBACK = 20

_Match = tuple[Shape, Point, float]
"""An earlier prompt, how far it is alike, and its age in seconds."""


def cache_usage(
    shapes: Shapes, steps: Iterable[Step], rules: Sequence[CacheRules], counter: Counter
) -> list[Usage]:
    """For each of `rules`. The cache starts empty, and other conversations do not warm it."""
    cached, written = [0] * len(rules), [0] * len(rules)
    least = min((each.least for each in rules), default=0)
    recent: deque[tuple[Shape, float]] = deque(maxlen=_RECENT)
    for step in steps:
        if step.prompt.tokens < least:
            continue
        shape, now = shapes.of(step), _sent_at(shapes, step)
        matches: list[_Match] = []
        for earlier, then in reversed(recent):
            matches.append((earlier, shared_messages(shapes, shape, earlier), now - then))
            if matches[-1][1] == earlier.breakpoints[-1]:
                break
        recent.append((shape, now))
        whole = shape.breakpoints[-1][1]
        for number, each in enumerate(rules):
            if whole >= each.least:
                warm = [match for match in matches if match[2] <= each.seconds]
                if each.step:
                    read = _automatic(shapes, shape, warm, each, counter)
                else:
                    read = _at_breakpoints(shape, warm, each)
                cached[number] += read
                written[number] += whole - read
    return list(map(Usage, cached, written))


def _sent_at(shapes: Shapes, step: Step) -> float:
    """When the message that called for the reply was written; failing that, the reply."""
    before = shapes.messages[max(step.seq - 1, 0)]
    return (before if before.kind in ("user", "tool") else shapes.messages[step.seq]).micros / 1e6


def _automatic(
    shapes: Shapes, shape: Shape, warm: list[_Match], rules: CacheRules, counter: Counter
) -> int:
    """OpenAI's way: the longest prefix, from the least on, in whole steps."""
    if not warm:
        return 0
    earlier, (size, tokens), _ = max(warm, key=lambda match: match[1][1])
    to_next = max(rules.least - tokens, rules.step - (tokens - rules.least) % rules.step)
    tokens += shared_text(shapes, shape, earlier, size, counter, to_next)
    return round(tokens - (tokens - rules.least) % rules.step) if tokens >= rules.least else 0


def _at_breakpoints(shape: Shape, warm: list[_Match], rules: CacheRules) -> int:
    """Anthropic's way: only a prefix that ended at a breakpoint of an earlier prompt."""
    best = 0
    for earlier, (alike, _), _ in warm:
        for size, tokens in earlier.breakpoints:
            if size <= alike and tokens >= rules.least and tokens > best:
                is_found = any(0 <= own - size < _LOOKBACK for own, _ in shape.breakpoints)
                best = tokens if is_found else best
    return best
