"""What is kept or dropped as one, and how it is written into lines and read back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from memory_core.blocks import Line
from memory_core.text.extractive.worth import worth
from memory_core.text.revisions import Claim, claim_of

Place = tuple[int, int]
"""A line's seq and start."""

# A line's notes are its part, its worth in tenths, then the place of each line it may correct.
_STATEMENT, _ANSWERED, _OPEN = range(3)


@dataclass(eq=False)
class Entry:
    line: Line
    worth: float
    question: Line | None = None
    """The assistant's question, if `line` is a bare answer to it."""
    is_open: bool = False
    """Whether `line` is a question whose answer has not been folded yet."""
    corrected: tuple[Place, ...] = ()
    """The entries that may not stand without this one, the likeliest first."""
    # Each is read for every pair of entries, so it is worked out once.
    place: Place = field(init=False)
    text: str = field(init=False)

    def __post_init__(self) -> None:
        # As it will be read back, so that a stored digest ranks as it did when it was made.
        self.worth = round(self.worth, 1)
        self.place = self.line.seq, self.line.start
        self.text = f"{self.question.text} {self.line.text}" if self.question else self.line.text

    @cached_property
    def claim(self) -> Claim:
        return claim_of(self.text)

    def lines(self) -> Iterator[Line]:
        if self.question:
            yield self.question._replace(notes=(_ANSWERED,))
        part = _OPEN if self.is_open else _STATEMENT
        places = (number for place in self.corrected for number in place)
        yield self.line._replace(notes=(part, round(self.worth * 10), *places))


def entries_of(lines: Sequence[Line]) -> list[Entry]:
    entries = []
    question = None
    for line in lines:
        if line.notes[:1] == (_ANSWERED,):
            question = line
            continue
        if len(line.notes) < 2:
            entries.append(Entry(line, worth(line.text)))
        else:
            part, tenths, *numbers = line.notes
            places = tuple(zip(numbers[::2], numbers[1::2], strict=False))
            asked = question if question and question.seq + 1 == line.seq else None
            entries.append(Entry(line, tenths / 10, asked, part == _OPEN, places))
        question = None
    return entries
