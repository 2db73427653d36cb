"""Find the values that each reply took from an earlier user message or tool result."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from memory_core.analysis.agent_runs import command_outputs, split_at_fences
from memory_core.analysis.facts.code import Code, is_coding
from memory_core.analysis.facts.dates import yearless
from memory_core.analysis.facts.names import Names, is_german
from memory_core.analysis.facts.normalise import normalise
from memory_core.analysis.facts.values import Mention, values_in
from memory_core.messages import Message, calls_of, data_of

_GIVERS = ("user", "tool")
_CACHED_LINES = 100_000

_COUNT = re.compile(r"(?:[^\d$€£¥]+ |#)?(\d{1,4})(?: ?[^\d,.]+)?")
# One a turn, or two where user and assistant share the count.
_STRIDES = (1, 2)

_CODE_KINDS = ("path", "identifier", "line")
# In a program's output these are rare enough to have been copied: a hash, a long number, a ticket.
_RARE_IN_OUTPUT = re.compile(
    r"(?=.*\d.*\d)[\da-f-]{7,}|\d*\.?(?!\d*000)\d{6,}|(?=.{8})(?=.*\d\d)[A-Za-z]+(?:-\w+)+"
)
_RANGE = re.compile(r"\d{1,5}[-,]\d{1,5}")
_LOOKS_LIKE_CODE = re.compile(r"^\s|;$|[={}<>\[\]|]|\w\(|(?i:\blines? ~?\d)|\w:\d+:|^\d+\.")


class Need(NamedTuple):
    """One use, by a reply, of a value that a user or a tool gave earlier."""

    step: int
    """The seq of the assistant message that uses the value."""
    value: str
    """The value as it was first written; the same string for every use of it."""
    kind: str
    """For people to read: id, code, number, date, time, phone, email, url, name, path, identifier
    or line."""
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

    Where an agent is programming, its output is full of numbers and capitalised words that a reply
    repeats by chance. There such a plain value counts only if a person said it in a sentence.
    """

    def __init__(self, messages: Sequence[Message], tools: str = "") -> None:
        texts = [_Text(-1, "system", _lines(tools))]
        texts += [_Text(m.seq, m.kind, _lines(_said(m))) for m in messages if not m.damaged]
        outputs = command_outputs(messages)
        coding = is_coding(messages, bool(outputs))
        self._code = Code(messages, coding, bool(outputs))
        said = [m.text for m in messages if m.kind == "user" and m.seq not in outputs]
        self._names = Names(is_german(said))
        sentences = _sentences(said) if coding else None
        read = self._read(texts, sentences)
        self._same_day = _same_days(chain.from_iterable(values for values, _ in read.values()))
        places_in = {line: self._places(*found) for line, found in read.items()}
        code_in = {line: self._code.find(line) for line in read}
        self._told = None if sentences is None else self._keys_told(texts, sentences, places_in)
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
                needs = self._uses(seq, [*self._code.used[seq], *used])
                self.needed += {need.value: need for need in needs}.values()
            self._index(seq, kind, [*places, *(code_in[line] for line in lines)])
        self._holders: dict[str, list[int]] = {}
        for key, value in self._needed.items():  # Two readings of a text may both be needed.
            self._holders[value] = sorted({*self.holders(value), *self._values[key].holders})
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
                places = self._places(*values_in(normalise(line)))
                keys = map(self._key, chain(self._code.find(line), *places))
                found = frozenset(self._needed[key] for key in keys if key in self._needed)
                self._standing[line] = found
            standing |= found
        return standing

    def _read(
        self, texts: list[_Text], sentences: set[str] | None
    ) -> dict[str, tuple[list[Mention], str]]:
        """Split each distinct line into its values and the rest, and learn names from the rest.

        If `sentences` are given, names are learnt only from those lines.
        """
        read: dict[str, tuple[list[Mention], str]] = {}
        for line, kind in dict.fromkeys((line, text.kind) for text in texts for line in text.lines):
            if line not in read:
                read[line] = values_in(normalise(line))
            if kind != "system" and (sentences is None or line in sentences):
                self._names.learn(read[line][1], kind)
        return read

    def _keys_told(
        self, texts: list[_Text], sentences: set[str], places_in: dict[str, list[_Readings]]
    ) -> set[str]:
        """Return the keys of the plain values that a person was first to say, in a sentence.

        A name that output or code has too, such as Markdown, is only a word of the project.
        """
        told: dict[str, bool] = {}
        for _, kind, lines in texts:
            for line in lines:
                for mention in chain.from_iterable(places_in[line]):
                    key, is_said = self._key(mention), line in sentences
                    told.setdefault(key, is_said)
                    if mention.kind in ("name", "code") and kind != "assistant" and not is_said:
                        told[key] = False
        return {key for key, is_told in told.items() if is_told}

    def _is_chance(self, key: str, mention: Mention) -> bool:
        """Tell whether a reply may well have this value without having taken it from anywhere."""
        if mention.is_weak:
            return True
        if self._told is None or mention.kind in (*_CODE_KINDS, "url", "email", "date"):
            return False
        if _RANGE.fullmatch(mention.written):
            return True  # Of lines, most likely.
        return key not in self._told and not _RARE_IN_OUTPUT.fullmatch(mention.written)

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
                if value and value.given and not self._is_chance(key, mention):
                    self._needed[key] = value.first.written
                    yield Need(seq, value.first.written, value.first.kind, value.holders[0])
                    break


def _said(message: Message) -> str:
    """Return the text and call arguments. No reply takes a call's id or name from memory."""
    calls = calls_of(data_of(message))
    return "\n".join([message.text, *(arguments for _, arguments in calls)])


def _lines(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, text.split("\n"))))


def _sentences(said: list[str]) -> set[str]:
    """Return the lines that people wrote in words, without the code and output that they pasted."""
    prose = (part for text in said for part in split_at_fences(text)[0])
    return {line for part in prose for line in _lines(part) if not _LOOKS_LIKE_CODE.search(line)}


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
