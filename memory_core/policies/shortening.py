"""Chooses which lines of a message stay when it is shortened.

Lines are kept whole and word for word. A very long line, such as one-line JSON or a paragraph, is
taken as its records or sentences.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import NamedTuple

from memory_core.edits import Gap, edited_data, gap_mark, texts_of
from memory_core.errors import InvalidInput
from memory_core.json_data import Json

Rank = Callable[[str], float]
"""Gives a line's worth. The lines that are worth most stay."""

# A text this short is more likely a path or an id than something to cut.
_SHORTEST_TEXT = 100
_LONGEST_LINE = 300
_MOST_GUESSES = 6
_NEAR_ENOUGH = 0.8

# A record is never divided, unless it is longer than this.
_LONGEST_RECORD = 1500

_OPENS_JSON = re.compile(r'[\[{]\s*[\[{"]')
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]|,\s*')
_SENTENCE_END = re.compile(r"\\n|[.!?]\s+|[。！？]")
_CHUNK = re.compile(r".{1,100}(?:[,，]\s*|\s|\Z)|.{1,100}", re.DOTALL)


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
        worths = {line: rank(line.text) for line in lines}
        for worth in worths.values():
            if not isinstance(worth, Real):
                raise InvalidInput(f"rank must return a number, not {worth!r}.")
        best_first.sort(key=lambda line: -worths[line])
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
    """Yield a text's lines outside the gaps. A long one is always divided in the same places."""
    position = 0
    own = [(start, stop) for in_text, start, stop in gaps if in_text == number]
    for gap_start, gap_stop in (*own, (len(text), len(text))):
        start = text.rfind("\n", 0, position) + 1
        while start < gap_start:
            stop = text.find("\n", start) + 1 or len(text)
            ends = [stop] if stop - start <= _LONGEST_LINE else _long_line_ends(text, start, stop)
            for end in ends:
                if start >= position and start < end <= gap_start:
                    yield Line(number, start, end, text[start:end])
                start = end
        position = gap_stop


def _long_line_ends(text: str, start: int, stop: int) -> Iterator[int]:
    """Divide a long line into its JSON records, or else into its sentences."""
    is_json = _OPENS_JSON.search(text, start, start + _SHORTEST_TEXT)
    for end in _record_ends(text, start, stop) if is_json else [stop]:
        if end - start > (_LONGEST_RECORD if is_json else _LONGEST_LINE):
            for sentence_end in (*(x.end() for x in _SENTENCE_END.finditer(text, start, end)), end):
                if sentence_end - start > _LONGEST_LINE:
                    yield from (x.end() for x in _CHUNK.finditer(text, start, sentence_end))
                yield (start := sentence_end)
        yield (start := end)


def _record_ends(text: str, start: int, stop: int) -> list[int]:
    """Find the commas of a JSON text that lie in no record, and in no other short value."""
    ends: list[int] = []
    opened: list[tuple[int, int]] = []
    for token in _JSON_TOKEN.finditer(text, start, stop):
        if token[0] in "[{":
            opened.append((token.start(), len(ends)))
        elif token[0][0] == ",":
            ends.append(token.end())
        elif token[0] in "]}" and opened:
            position, ends_before = opened.pop()
            is_record = token[0] == "}" and opened and text[opened[-1][0]] == "["
            if token.end() - position <= (_LONGEST_RECORD if is_record else _LONGEST_LINE):
                del ends[ends_before:]
    return [*ends, stop]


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
