"""Split a message into passages that can be kept or dropped each on its own."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_core.text.extractive.tagging import is_filler, is_question, tag
from memory_core.text.revisions import FIRM, change_in
from memory_core.text.words import sentences

# Of a longer message only this much of the start and of the end is read, in characters.
_HEAD, _TAIL = 12_000, 4_000
# In bytes, which track tokens across scripts better than characters do.
_LONGEST_PASSAGE = 220
# An afterthought such as "I had it wrong." has at most this many words.
_FEW_WORDS = 6

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_CLAUSE_END = re.compile(
    r"(?=[\s,;:，；：—])(?:"  # How each gap begins, which spares trying them all at every letter.
    r"[,;:]\s+|[，；：]\s*|\s[-–]\s|\s?—+\s?|(?<=[\u4e00-\u9fff])(?:,| (?=[\u4e00-\u9fff]))"
    r"|(?<=\b[A-Z]\.) "
    # Where a question begins in unpunctuated typing.
    r"| (?=(?:what|where|how|why) (?:is|are|do|does|can|should) |(?:can|could) (?:you|u) "
    r"|(?:anyway|btw) \w+ \w+ ))"
)
_NEW_SUBJECT = re.compile(
    r"(?:oh,? )?(?:and |but )?(?:anyway|by the way|btw|also)\b|对了|另外|顺便|反正|话说"
)
_CONJUNCTION = re.compile(r" (?=(?:and|but|so|because|anyway|also|btw) )")
_QUOTE = re.compile(r'"[^"]{1,4000}"|“[^“”]{1,4000}”|「[^「」]{1,4000}」')
_COLON = re.compile(r":(?=\s)|：")
_DIGIT = re.compile(r"\d")


class Passage(NamedTuple):
    """A span of a message that either states or asks something."""

    start: int
    end: int
    asking: bool
    flagged: bool = False
    """Whether it was brought in as something to note, as with "By the way"."""


def regions(text: str) -> list[tuple[int, int]]:
    """Return the spans of `text` that are read: of a long one, only its two ends."""
    if len(text) <= _HEAD + _TAIL:
        return [(0, len(text))]
    return [(0, _HEAD), (len(text) - _TAIL, len(text))]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each sentence starts and ends, skipping fenced code."""
    for offset, end in regions(text):
        prose = _CODE.sub(lambda code: "\n" * len(code[0]), text[offset:end])
        at = 0
        for sentence in sentences(prose):
            start = prose.index(sentence, at)
            at = start + len(sentence)
            yield offset + start, offset + at


def passages(text: str) -> list[Passage]:
    """Split text into sentences, and each sentence into what it states and what it asks."""
    found: list[Passage] = []
    for start, end in sentence_spans(text):
        for number, passage in enumerate(split_sentence(text, start, end)):
            if not number and found and _continues(text, found[-1], passage):
                found[-1] = found[-1]._replace(end=passage.end)
            else:
                found.append(passage)
    return found


def pasted_spans(text: str, found: list[Passage]) -> list[tuple[int, int]]:
    """Return the spans in quotation marks, and all that follows a request with a colon."""
    spans = [quote.span() for span in regions(text) for quote in _QUOTE.finditer(text, *span)]
    for start, end, asking, _ in found:
        if asking and (colon := _COLON.search(text, start, end + 1)):
            return [*spans, (colon.end(), len(text))]
    return spans


def split_sentence(text: str, start: int, end: int) -> Iterator[Passage]:
    """Yield the passages of one sentence."""
    passage = None
    flagged = False
    for left, right in _clauses(text, start, end):
        clause = text[left:right]
        if (
            passage
            and _NEW_SUBJECT.match(clause)
            and not is_filler(text[left:end][:_LONGEST_PASSAGE])
        ):
            yield passage
            passage = None
        if not passage and is_filler(clause):
            flagged |= "memo" in tag(clause).all_classes or not all(tag(clause).classes)
            continue
        # What follows "Translate this:" is not the user's own statement.
        quoted = passage is not None and passage.asking and text[passage.end] in ":："
        asking = quoted or is_question(clause, left == start)
        if passage and passage.asking == asking and _fits(text, passage.start, right):
            passage = passage._replace(end=right)
            continue
        if passage:
            yield passage
        passage, flagged = Passage(left, right, asking, flagged), False
    if passage:
        yield passage


def clauses_of(text: str) -> list[str]:
    return [text[start:end] for start, end in _clauses(text, 0, len(text))]


def _clauses(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for left, right in _split(_CLAUSE_END, text, start, end):
        if _fits(text, left, right):
            yield left, right
        else:
            for piece in _split(_CONJUNCTION, text, left, right):
                yield from _wrapped(text, *piece)


def _split(gap: re.Pattern[str], text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for found in gap.finditer(text, start, end):
        if found.start() > start:
            yield start, found.start()
        start = found.end()
    if start < end:
        yield start, end


def _wrapped(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut a span into pieces that fit, at a space where there is one."""
    while not _fits(text, start, end):
        step = _LONGEST_PASSAGE
        if not text[start : start + step].isascii():
            step //= 3
        space = text.rfind(" ", start + step // 2, start + step)
        stop = space if space > 0 else min(start + step, end)
        yield start, stop
        start = stop + (space > 0)
    if start < end:
        yield start, end


def _fits(text: str, start: int, end: int) -> bool:
    return (
        end - start <= _LONGEST_PASSAGE
        and len(text[start:end].encode(errors="replace")) <= _LONGEST_PASSAGE
    )


def _continues(text: str, before: Passage, after: Passage) -> bool:
    """Tell whether `after` needs the sentence before it: "I have a cat. Her name is Mia."."""
    if before.asking or after.asking or "\n" in text[before.end : after.start]:
        return False
    if not _fits(text, before.start, after.end):
        return False
    first, second = text[before.start : before.end], text[after.start : after.end]
    # The word of a change and the new value are often a sentence apart.
    if change_in(first) == FIRM or (change_in(second) == FIRM and tag(second).length <= _FEW_WORDS):
        return True
    tagged = tag(second)
    named = any(word[0].isupper() and word[:2] not in ("I", "I'") for word in second.split()[1:])
    concrete = named or _DIGIT.search(second) or tagged.all_classes & {"naming", "barred", "state"}
    refers = any("other" in tags for tags in tagged.classes[:3]) or tagged.length <= 2
    return bool(concrete and refers)
