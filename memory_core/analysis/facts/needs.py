"""Find the values that each reply took from an earlier user message or tool result."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from memory_core.analysis.facts.dates import yearless
from memory_core.analysis.facts.names import Names
from memory_core.analysis.facts.normalise import normalise
from memory_core.analysis.facts.values import Mention, values_in
from memory_core.messages import Message, calls_of, data_of

_GIVERS = ("user", "tool")
_CACHED_LINES = 100_000

_COUNT = re.compile(r"(?:[^\d$€£¥]+ |#)?(\d{1,4})(?: ?[^\d,.]+)?")
# One a turn, or two where user and assistant share the count.
_STRIDES = (1, 2)


class Need(NamedTuple):
    """One use, by a reply, of a value that a user or a tool gave earlier."""

    step: int
    """The seq of the assistant message that uses the value."""
    value: str
    """The value as it was first written; the same string for every use of it."""
    kind: str
    """For people to read: id, code, number, date, time, phone, email, url or name."""
    source: int
    """The seq of the user message or tool result that first gave it."""


class _Text(NamedTuple):
    seq: int
    kind: str
    lines: list[str]


class _Value(NamedTuple):
    first: Mention
    given: bool
    """Whether a user or a tool was the first to write it."""
    holders: list[int]


_Readings = Sequence[Mention]
"""The ways to read one stretch of text, the best first. A reply needs at most one of them."""


class Facts:
    """The needed facts of one whole history, and where each value occurs.

    They are found from the text alone, with no logic shared with the policies. `tools` is the JSON
    text of the tool definitions.
    """

    def __init__(self, messages: Sequence[Message], tools: str = "") -> None:
        texts = [_Text(-1, "system", _lines(tools))]
        texts += [_Text(m.seq, m.kind, _lines(_said(m))) for m in messages if not m.damaged]
        self._names = Names()
        read = self._read(texts)
        self._same_day = _same_days(chain.from_iterable(values for values, _ in read.values()))
        places_in = {line: self._places(*found) for line, found in read.items()}
        asked = [text for text in texts if text.kind == "user"]
        counts = [_counts_in(m for line in text.lines for m in read[line][0]) for text in asked]
        counting = _turn_counters(counts)

        self._values: dict[str, _Value] = {}
        self._needed: dict[str, str] = {}
        self.needed: list[Need] = []
        """The needs in order of step, each value at most once a step."""
        counted: set[int] = set()
        for seq, kind, lines in texts:
            places = [place for line in lines for place in places_in[line]]
            if kind == "user":
                counted = next(counting)
            elif kind == "assistant":
                used = [p for p in places if _count_of(p[0]) not in counted] if counted else places
                self.needed += dict.fromkeys(self._uses(seq, used))
            self._index(seq, kind, places)
        self._holders = {value: self._values[key].holders for key, value in self._needed.items()}
        self._standing: dict[str, frozenset[str]] = {}

    def holders(self, value: str) -> list[int]:
        """Return the ascending seqs of the messages with a needed value. Empty for any other."""
        return self._holders.get(value, [])

    def standing_in(self, text: str) -> set[str]:
        """Return the needed values that occur in a text, such as a summary or a cut message."""
        standing: set[str] = set()
        for line in text.split("\n") if self._needed else ():
            found = self._standing.get(line)
            if found is None:
                if len(self._standing) >= _CACHED_LINES:
                    self._standing.clear()
                keys = map(
                    self._key, chain.from_iterable(self._places(*values_in(normalise(line))))
                )
                found = frozenset(self._needed[key] for key in keys if key in self._needed)
                self._standing[line] = found
            standing |= found
        return standing

    def _read(self, texts: list[_Text]) -> dict[str, tuple[list[Mention], str]]:
        """Split each distinct line into its values and the rest, and learn names from the rest."""
        read: dict[str, tuple[list[Mention], str]] = {}
        for line, kind in dict.fromkeys((line, text.kind) for text in texts for line in text.lines):
            if line not in read:
                read[line] = values_in(normalise(line))
            if kind != "system":
                self._names.learn(read[line][1], kind)
        return read

    def _places(self, values: list[Mention], rest: str) -> list[_Readings]:
        return [*((value, *value.inner) for value in values), *self._names.find(rest)]

    def _key(self, mention: Mention) -> str:
        key = mention.key or ""
        return self._same_day.get(key, key)

    def _index(self, seq: int, kind: str, places: list[_Readings]) -> None:
        for mention in chain.from_iterable(places):
            if key := self._key(mention):
                value = self._values.get(key)
                if value is None:
                    self._values[key] = _Value(mention, kind in _GIVERS, [seq])
                elif value.holders[-1] != seq:
                    value.holders.append(seq)

    def _uses(self, seq: int, places: list[_Readings]) -> Iterator[Need]:
        for place in places:
            for mention in place:
                value = self._values.get(key := self._key(mention))
                if value and value.given and not mention.is_weak:
                    self._needed[key] = value.first.written
                    yield Need(seq, value.first.written, value.first.kind, value.holders[0])
                    break


def _said(message: Message) -> str:
    """Return the text and call arguments. No reply takes a call's id or name from memory."""
    calls = calls_of(data_of(message))
    return "\n".join([message.text, *(arguments for _, arguments in calls)])


def _lines(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, text.split("\n"))))


def _same_days(mentions: Iterable[Mention]) -> dict[str, str]:
    """Map a day such as "May 20" to the whole date that the history most often gives for it."""
    dates = Counter(mention.key for mention in mentions if mention.kind == "date" and mention.key)
    return {day: key for key, _ in reversed(dates.most_common()) if (day := yearless(key))}


def _count_of(mention: Mention) -> int | None:
    """Return the mention as a whole number, if it is one and small enough to count turns."""
    found = mention.kind in ("number", "id") and _COUNT.fullmatch(mention.written)
    return int(found[1]) if found else None


def _counts_in(mentions: Iterable[Mention]) -> set[int]:
    return {count for count in map(_count_of, mentions) if count is not None}


def _turn_counters(turns: Sequence[set[int]]) -> Iterator[set[int]]:
    """Yield each turn's numbers that only count turns, as in "Message 120" and "Reply 120".

    Such a number rises evenly over three turns in a row, and is no fact.
    """
    padded = [set(), set(), *turns, set(), set()]
    for index, numbers in enumerate(turns):
        near = padded[index : index + 5]
        yield {
            number
            for number in numbers
            for stride in _STRIDES
            for first in range(3)
            if all(number + (at - 2) * stride in near[at] for at in range(first, first + 3))
        }
