"""Chooses which lines of a message stay when it is shortened.

Lines are kept whole and word for word. A very long line, such as one-line JSON or a paragraph, is
taken as its records or sentences.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from memory_core.edits import Gap, edited_data, gap_mark, texts_of
from memory_core.json_data import Json

Rank = Callable[[str], float]
"""Gives a line's worth. The lines that are worth most stay."""

# A text this short is more likely a path or an id than something to cut.
_SHORTEST_TEXT = 100
_LONGEST_LINE = 300
_MOST_GUESSES = 6
_NEAR_ENOUGH = 0.8

# Where a text is divided. Each pattern is tried on what the one before left too long.
_LINE_ENDS = tuple(
    map(
        re.compile,
        (
            r"\n",
            r"[}\]],\s*(?=[{\[])",
            r"\\n|[}\]],\s*|[.!?]\s+|[。！？]",
            r".{1,100}(?:[,，]\s*|\s|\Z)|.{1,100}",
        ),
    )
)


class Line(NamedTuple):
    """A piece of a message that shortening keeps or leaves out as a whole."""

    text_number: int
    start: int
    stop: int
    text: str


def lines_of(texts: Sequence[str], gaps: Sequence[Gap]) -> tuple[list[Line], str]:
    """Return the lines that a message's texts still have, and those too short to shorten."""
    lines = [
        line
        for number, text in enumerate(texts)
        if len(text) > _SHORTEST_TEXT
        for line in _held_lines(number, text, gaps)
    ]
    return lines, "\n".join(text for text in texts if len(text) <= _SHORTEST_TEXT)


def gaps_to_fit(
    data: Json,
    earlier: Sequence[Gap],
    size: int,
    tokens: int,
    count: Callable[[Json], int],
    rank: Rank | None,
) -> tuple[Gap, ...]:
    """Return the gaps that bring a message down to `tokens`, or as near as it can go.

    With the `earlier` gaps, whose lines do not come back, it costs `size`. Without `rank`, its
    start and its end stay.
    """
    texts = texts_of(data)
    lines, _ = lines_of(texts, earlier)
    best_first = _ends_first(lines)
    if rank:
        best_first.sort(key=lambda line: -rank(line.text))
    # The room is in characters, so it is guessed, counted in tokens, and guessed again.
    fits, too_much = 0, sum(len(line.text) for line in lines)
    room, best = too_much * tokens // max(size, 1), gaps_around([], texts)
    for _ in range(_MOST_GUESSES):
        gaps = gaps_around(sorted(_fitting(best_first, room, rank is not None)), texts)
        cost = count(edited_data(data, "shortened", gaps=gaps))
        if cost <= tokens:
            fits, best = room, gaps
        else:
            too_much = room
        if _NEAR_ENOUGH * tokens <= cost <= tokens or too_much - fits < 2:
            break
        room = int(room * tokens / max(cost, 1) * (1 + _NEAR_ENOUGH) / 2)
        room = room if fits < room < too_much else (fits + too_much) // 2
    return best


def _held_lines(number: int, text: str, gaps: Sequence[Gap]) -> Iterator[Line]:
    position = 0
    own = [(start, stop) for in_text, start, stop in gaps if in_text == number]
    for gap_start, gap_stop in (*own, (len(text), len(text))):
        for start, stop in _divide(text, position, gap_start, 0):
            yield Line(number, start, stop, text[start:stop])
        position = gap_stop


def _divide(text: str, start: int, stop: int, level: int) -> Iterator[tuple[int, int]]:
    for end in (*(found.end() for found in _LINE_ENDS[level].finditer(text, start, stop)), stop):
        if end - start > _LONGEST_LINE and level + 1 < len(_LINE_ENDS):
            yield from _divide(text, start, end, level + 1)
        elif end > start:
            yield start, end
        start = end


def _ends_first(lines: list[Line]) -> list[Line]:
    """Order the lines from both ends inwards, two from the start for each from the end."""
    last = len(lines) - 1
    return [lines[at] for at in sorted(range(len(lines)), key=lambda at: min(at, 2 * (last - at)))]


def _fitting(lines: list[Line], room: int, may_skip: bool) -> Iterator[Line]:
    """Yield lines in order, up to `room` characters."""
    for line in lines:
        if len(line.text) <= room:
            room -= len(line.text)
            yield line
        elif not may_skip:
            return


def gaps_around(kept: Sequence[Line], texts: Sequence[str]) -> tuple[Gap, ...]:
    """List what lies between the kept lines, unless its mark would be as long as it is."""
    gaps = []
    for number, text in enumerate(texts):
        if len(text) > _SHORTEST_TEXT:
            position = 0
            own = [(line.start, line.stop) for line in kept if line.text_number == number]
            for start, stop in (*own, (len(text), len(text))):
                if start > position and start - position > len(gap_mark(text[position:start])):
                    gaps.append((number, position, start))
                position = stop
    return tuple(gaps)
