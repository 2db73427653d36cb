"""Tell whether a text is a shortened copy of another, whatever the wording of its marks."""

import re
from functools import cached_property
from typing import NamedTuple

_GONE = (
    r"(?:omit|truncat|elid|remov|clear|snip|redact|hidden|mask|prun|skipp|trimm|shorten|more lines"
    r"|省略|截断)"
)
_WHAT = r"(?:lines?|char(?:acter)?s|tokens|output|content|message|result|observation|response)"
# In brackets one word is enough. A bare line must also say what is gone: people write "removed".
_MARK = re.compile(
    rf"[\[(<](?=[^\[\]()<>\n]{{0,80}}{_GONE})[^\[\]()<>\n]{{1,120}}[\])>]|\[?(?:\.\.\.|…)\]?",
    re.IGNORECASE,
)
_MARK_LINE = re.compile(rf"(?=.*{_GONE})(?=.*\b{_WHAT}\b).*", re.IGNORECASE)
_HINT = re.compile(rf"{_GONE}|\.\.\.|…")
_OTHER_MARK = re.compile(r"[\[(<{].*[\])>}]|[-=*~#]{3}.*", re.DOTALL)
_COUNT = re.compile(r"(\d[\d,]{0,11}) (?:more )?(line|char)", re.IGNORECASE)
_LONGEST_MARK = 120
# Less than this may open two messages by chance.
_LEAST_KEPT = 20


class Copy(NamedTuple):
    """The evidence that a text was made by shortening another."""

    kept: int
    """How many characters the two share. 0 if the text is nothing but a mark."""
    counts_agree: bool = False
    """Whether its marks say how much is missing, and are right."""


class MarkedText:
    """A text that may be shortened, split at its marks once for comparing with several others."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _parts(self) -> tuple[list[str], list[str]]:
        return _split(self._text)

    @property
    def is_only_a_mark(self) -> bool:
        """Whether it says that something is missing, and keeps nothing of it."""
        return 0 < len(self._text) <= _LONGEST_MARK and not any(self._parts[0])

    def copy_of(self, whole: str) -> Copy | None:
        """Return the evidence that this is `whole` with parts left out; None if it cannot be."""
        if not self._text or not whole:
            return None
        pieces, marks = self._parts
        copy = _between_marks(whole, pieces, marks) if marks else None
        return copy or _ends_kept(whole, self._text)


def _split(text: str) -> tuple[list[str], list[str]]:
    """Return the pieces of a text, and the marks between them, which are one fewer."""
    if not _HINT.search(text.lower()):  # Much the quickest search, and most texts end here.
        return [text], []
    pieces = [piece.strip() for piece in _MARK.split(text)]
    is_one_line = len(text) <= _LONGEST_MARK and _MARK_LINE.fullmatch(text)
    # "Old output: (9 lines omitted)" is all a mark, but "The output is [3 lines omitted]" is not.
    if is_one_line and (len(pieces) == 1 or (pieces[0].endswith(":") and not any(pieces[1:]))):
        return ["", ""], [text]
    if len(pieces) > 1:
        return pieces, _MARK.findall(text)
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if len(line) <= _LONGEST_MARK and _MARK_LINE.fullmatch(line):
            return ["\n".join(lines[:at]).strip(), "\n".join(lines[at + 1 :]).strip()], [line]
    return pieces, []


def _between_marks(whole: str, pieces: list[str], marks: list[str]) -> Copy | None:
    """Find the pieces in `whole`, in order, with the first at its start and the last at its end."""
    first, *middle, last = pieces
    position, end = len(first), len(whole) - len(last)
    if position > end or not (whole.startswith(first) and whole.endswith(last)):
        return None
    gaps = []
    for piece in middle:
        if (start := whole.find(piece, position, end)) < 0:
            return None
        gaps.append((position, start))
        position = start + len(piece)
    gaps.append((position, end))
    agree = any(_counts(mark, whole, *gap) for mark, gap in zip(marks, gaps, strict=True))
    return Copy(sum(map(len, pieces)), agree)


def _counts(mark: str, whole: str, start: int, stop: int) -> bool:
    """Tell whether a mark gives the size of a gap, but for the space at its edges."""
    if not (found := _COUNT.search(mark)):
        return False
    number = int(found[1].replace(",", ""))
    if found[2].lower() == "char":
        return abs(stop - start - number) <= 2
    edges = (start > 0) + (stop < len(whole))
    return whole.count("\n", start, stop) + 1 - edges == number


def _ends_kept(whole: str, text: str) -> Copy | None:
    """Match a text that keeps the start, the end or both, with no mark or one of unknown words."""
    if not _LEAST_KEPT <= len(text) < len(whole):
        return None
    if whole.startswith(text) or whole.endswith(text):
        return Copy(len(text))
    head = _shared_start(whole, text)
    tail = _shared_start(whole[: -len(text) - 1 : -1], text[head:][::-1])
    between = text[head : len(text) - tail].strip()
    is_mark = len(between) <= _LONGEST_MARK and _OTHER_MARK.fullmatch(between)
    return Copy(head + tail) if is_mark and head + tail >= _LEAST_KEPT else None


def _shared_start(one: str, other: str) -> int:
    """Return the length of the common prefix, by bisection, since these texts may be long."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low
