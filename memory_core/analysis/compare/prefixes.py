"""How far two prompts of one conversation begin alike."""

from bisect import bisect_left

from memory_core.analysis.compare.shapes import Part, Point, Shape, Shapes
from memory_core.counting import Counter, text_tokens
from memory_core.json_data import Json
from memory_core.messages import data_of, text_of


def shared_messages(shapes: Shapes, one: Shape, other: Shape) -> Point:
    """The whole messages with which both begin."""
    contents, sums = shapes.contents, shapes.sums
    size = tokens = at_a = at_b = 0
    ours, theirs = iter(one.parts), iter(other.parts)
    a, b = next(ours, None), next(theirs, None)
    while a and b and a.key == b.key:
        x, y = a.start + at_a, b.start + at_b
        same = length = min(a.stop - x, b.stop - y)
        if x != y and a.key is None:
            same = 0
            while same < length and contents[x + same] == contents[y + same]:
                same += 1
        size += same
        tokens += sums[x + same] - sums[x] if a.key is None else a.tokens
        if same < length:
            break
        a, at_a = (next(ours, None), 0) if x + same == a.stop else (a, at_a + same)
        b, at_b = (next(theirs, None), 0) if y + same == b.stop else (b, at_b + same)
    return size, tokens


def shared_text(
    shapes: Shapes, one: Shape, other: Shape, size: int, counter: Counter, least: float
) -> int:
    """The tokens with which their first unlike messages, after `size` alike, still begin.

    0 if they cannot reach `least`, which spares most of the work.
    """
    if size < one.has_tools or one.has_tools != other.has_tools:
        return 0
    a, b = part_at(shapes, one, size), part_at(shapes, other, size)
    if a is None or b is None or min(a.tokens, b.tokens) < least:
        return 0
    ours, theirs = _data(shapes, one, a, size), _data(shapes, other, b, size)
    if ours["role"] != theirs["role"]:
        return 0
    text, other_text = text_of(ours), text_of(theirs)
    lengths = range(1, min(len(text), len(other_text)) + 1)
    length = bisect_left(lengths, True, key=lambda n: text[:n] != other_text[:n])
    return text_tokens(counter, text[:length]) if length else 0


def part_at(shapes: Shapes, shape: Shape, position: int) -> Part | None:
    for part in shape.parts:
        if position < part.stop - part.start:
            seq = part.start + position
            return Part(seq, seq + 1, shapes.messages[seq].tokens) if part.key is None else part
        position -= part.stop - part.start
    return None


def _data(shapes: Shapes, shape: Shape, part: Part, position: int) -> Json:
    if part.key is None:
        return data_of(shapes.messages[part.start])
    return shape.step.prompt.contents()[position - shape.has_tools]
