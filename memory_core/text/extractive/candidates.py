"""Make scored candidate entries from a message, by different rules for each kind of speaker."""

import math
import re
from collections.abc import Iterator
from itertools import zip_longest

from memory_core.blocks import Line
from memory_core.messages import Message
from memory_core.text.extractive.entries import Entry
from memory_core.text.extractive.passages import (
    passages,
    pasted_spans,
    regions,
    sentence_spans,
    split_sentence,
)
from memory_core.text.extractive.scoring import CODE, passage_score, signals
from memory_core.text.extractive.tagging import tag

# The assistant took the message as something to remember: "Noted", "记住了".
_TAKEN_UP = 1.2
# Or it only assented, in few words, where small talk gets a comment and a request gets an answer.
_ASSENTED = 0.8
_REPLY_OPENING = 80
# The user brought it in with "By the way" or its like.
_FLAGGED = 1.0
# A question about the world, or what leads up to one: "Pandas are bears, so why bamboo?"
_IMPERSONAL_QUESTION = -2.5
# The "I" of a text to work on is not the user, so it is never worth a place in a profile.
_MOST_IF_PASTED = 0.0
_ABOUT_THE_USER = frozenset({"self", "own", "kin", "code", "label"})
# A message of more passages than this is likely a pasted document, and each counts for less.
_MANY_PASSAGES = 6
_CROWDING = 0.8

# A bare answer is short, opens a short message and is no comment.
_BARE_WORDS = 6
_BARE_PASSAGES = 2
_NO_ANSWER = frozenset({"gush", "hedge", "mind", "vague", "past", "today", "you"})
_BARE_ANSWER = 1.0
_BARE_YES = -1.5
_OPEN_QUESTION = 1.0
_LONGEST_QUESTION = 160

# On the scale of a user's passages, where a plain fact scores 2 to 5.
_ASSISTANT_CODE = 2.0
_ASSISTANT_ARRANGEMENT = 1.0
_TOOL_CODE = 1.5
_TOOL_VALUE = -1.0
_LABELLED = 0.5
_MOST_VALUES = 3
_HAS_VALUE = re.compile(r"[\d@]|[A-Z]{5}|[一二两三四五六七八九十][月日号点]")
_FIELD = re.compile(r'"([^"\\\n]{1,40})"\s{0,3}:\s{0,3}("[^"\\\n]{1,60}"|-?\d[\d.]{0,20})')
_KEY_JOINT = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_LETTER_CODE = re.compile(r"(?<![A-Za-z])[A-Z]{5,8}(?![A-Za-z])")


def from_user(message: Message, reply: Message | None, question: Line | None) -> list[Entry]:
    """Return every passage, even one with a low score, since it may prove to be a correction."""
    text = message.text
    found = passages(text)
    shift = -_CROWDING * math.log(max(len(found) / _MANY_PASSAGES, 1))
    if reply:
        shift += _uptake(reply.text)
    entries, pasted = [], pasted_spans(text, found)
    for (start, end, asking, flagged), following in zip_longest(found, found[1:]):
        line = Line(message.seq, "user", start, text[start:end])
        leads_in = following and following.asking and text[end] in ",，"
        is_asked = (asking or leads_in) and signals(line.text).isdisjoint(_ABOUT_THE_USER)
        value = passage_score(line.text, asking) + _FLAGGED * flagged
        value += _IMPERSONAL_QUESTION * bool(is_asked)
        if any(left <= start < right for left, right in pasted):
            value = min(value + shift, _MOST_IF_PASTED) - shift
        entries.append(Entry(line, value + shift))
    if question and 0 < len(found) <= _BARE_PASSAGES and not found[0].asking:
        entries[0] = _as_answer(entries[0], question, shift)
    return entries


def from_assistant(message: Message) -> list[Entry]:
    """Return the codes that it hands out and the arrangements it reports, not general knowledge."""
    text = message.text
    entries = []
    for passage in _valued_passages(text):
        line = Line(message.seq, "assistant", passage[0], text[slice(*passage)])
        found = signals(line.text)
        coded = "code" in found or ("label" in found and _LETTER_CODE.search(line.text))
        if coded and found & {"label", "decided", "you"} and "hedge" not in found:
            entries.append(Entry(line, _ASSISTANT_CODE + _LABELLED * ("label" in found)))
        elif (
            found & {"date", "amount", "calendar"}
            and found & {"you", "self"}
            and found & {"decided", "label", "revision"}
            and "hedge" not in found
        ):
            entries.append(Entry(line, _ASSISTANT_ARRANGEMENT))
    return _best(entries)


def from_tool(message: Message) -> list[Entry]:
    """Return a JSON result's fields with codes, dates or amounts; of other text, such passages."""
    text = message.text
    spans = [found.span() for span in regions(text) for found in _FIELD.finditer(text, *span)]
    entries = []
    for start, end in spans or _valued_passages(text):
        line = Line(message.seq, "tool", start, text[start:end])
        if _HAS_VALUE.search(line.text):
            labelled = tag(_KEY_JOINT.sub(" ", line.text)).all_classes & {"label", "decided"}
            coded = CODE.search(line.text) or (labelled and _LETTER_CODE.search(line.text))
            value = _TOOL_CODE if coded else _TOOL_VALUE
            entries.append(Entry(line, value + _LABELLED * bool(labelled)))
    return _best(entries)


def open_question(message: Message) -> Entry | None:
    """Return the question that ends an assistant's message, if it asks about the user."""
    text = message.text
    if not text[-_LONGEST_QUESTION:].rstrip().endswith(("?", "？")):
        return None
    *_, (start, end) = (0, 0), *sentence_spans(text)
    found = tag(text[start:end]).all_classes if end - start <= _LONGEST_QUESTION else frozenset()
    if not found & {"you", "label", "naming", "wh", "query"}:
        return None
    line = Line(message.seq, "assistant", start, text[start:end])
    return Entry(line, _OPEN_QUESTION, is_open=True)


def _uptake(reply: str) -> float:
    """Return the bonus for a user's message that the reply acknowledges, as with "Noted"."""
    opening = tag(reply[:_REPLY_OPENING])
    if "uptake" in opening.all_classes:
        return _TAKEN_UP
    assents = opening.words and "assent" in opening.classes[0]
    return _ASSENTED if assents and len(reply) < _REPLY_OPENING else 0


def _as_answer(entry: Entry, question: Line, shift: float) -> Entry:
    """Join a passage to the question before it, if it means nothing alone."""
    answer, asked = tag(entry.line.text), tag(question.text)
    if not answer.words or answer.length > _BARE_WORDS or answer.all_classes & _NO_ANSWER:
        return entry
    is_yes = "yes" in answer.classes[0]
    wants_yes = "auxiliary" in asked.classes[0] or "吗" in asked.words
    if is_yes and wants_yes:
        shift += _BARE_YES
    elif (
        is_yes
        or "opener" in answer.classes[0]
        or answer.all_classes & {"self", "own"}
        or (wants_yes and not asked.all_classes & {"label", "naming", "liking"})
    ):
        return entry
    # The question says of "you" what the answer would have said of "me".
    subject = ("" if asked.unspaced else " ").join(
        word
        for word, tags in zip(asked.words, asked.classes, strict=True)
        if not tags & {"wh", "query", "auxiliary", "you", "hedge"}
    )
    owner = "my " if "you" in asked.all_classes else ""
    value = passage_score(f"{owner}{subject} {entry.line.text}")
    return Entry(entry.line, max(value + _BARE_ANSWER + shift, entry.score), question)


def _valued_passages(text: str) -> Iterator[tuple[int, int]]:
    if not any(_HAS_VALUE.search(text, *span) for span in regions(text)):
        return
    for span in sentence_spans(text):
        if _HAS_VALUE.search(text, *span):
            for start, end, asking, _ in split_sentence(text, *span):
                if not asking and _HAS_VALUE.search(text, start, end):
                    yield start, end


def _best(entries: list[Entry]) -> list[Entry]:
    """Keep a message's few best values. In a long list of them, no one is likely to matter."""
    if not entries:
        return []
    best = sorted(entries, key=lambda entry: -entry.score)[:_MOST_VALUES]
    alike = sum(entry.score == best[0].score for entry in entries)
    crowding = _CROWDING * math.log(max(alike / _MOST_VALUES, 1))
    return [Entry(entry.line, entry.score - crowding) for entry in entries if entry in best]
