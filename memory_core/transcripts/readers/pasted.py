"""Text copied from a chat, in which "User:" and "Assistant:" say who speaks.

Any other name is a speaker only once the user has said so.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import IO

from memory_core.json_data import MAX_BYTES
from memory_core.messages import excerpt
from memory_core.transcripts.base import Notes, Transcript, too_long
from memory_core.transcripts.draft import ROLES, Draft
from memory_core.transcripts.options import (
    IGNORE,
    OpenQuestions,
    ReadOptions,
    UnknownLayout,
    ask_together,
    current_options,
    flag,
    speaker_key,
    speaker_question,
)
from memory_core.transcripts.times import DateOrder, micros

NAME = "Pasted text"

_LABEL = (
    r"^(?P<indent>[ \t]*)(?P<heading>\#{1,6}[ \t]*)?"
    r"(?:\[(?P<time>\d[^\]\n]{3,40})\][ \t]*)?(?P<bold>\*\*|__)?"
    r"(?P<speaker>SPEAKER)(?:[ ]said)?(?:[ ]?\((?P<name>[^)\n]{1,64})\))?"
    r"(?(bold)(?:(?P=bold)[ \t]*[:：]|[ \t]*[:：](?P=bold))|[ \t\xa0]*[:：])"
)
_ANY_LABEL = re.compile(
    _LABEL.replace("SPEAKER", r"[^\W\d_][\w.'’@-]{0,29}(?:[ ][\w.'’-]{1,20}){0,2}?")
    + r"(?:(?<=：)|(?=\s))",
    re.MULTILINE,
)
# Without its call, what follows "Tool:" could only be a stray result, so it stays text.
_ROLES = ("user", "assistant", "system", "developer")
_LIKELY_SPEAKERS = ("support", "operator", "rep", "advisor", "staff", "caller", "visitor", "guest")
_MOST_SPEAKERS = 8
_SURE = ("system", "user", "human", "assistant", "ai")
_INSTRUCTING = ("system", "developer")
_DETAIL = re.compile(r"[ \t*_-]*\w+(?: \w+)?[*_]*(?::[*_]* |：)")
_NEAR = 500
_INLINE_LABEL = re.compile(r"(?<=\s)(?=(?:User|Human|Assistant|AI):\s)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FENCE = re.compile(r"```([^`\n]*)$", re.MULTILINE)


def opens_with_label(start: str) -> bool:
    return bool(_known_label().match(_COLOUR.sub("", start).lstrip()))


def has_label(start: str) -> bool:
    return bool(_known_label().search(_COLOUR.sub("", start)))


def opens_with_speaker(start: str, lines_above: int) -> bool:
    """Tell whether a line or the next may be a speaker's, whose commas only look like a table's."""
    lines = _COLOUR.sub("", start).split("\n", lines_above)[-1].split("\n", 3)[:3]
    return any(map(_ANY_LABEL.match, [line for line in lines if line.strip()][:2]))


def ask_if_dialogue(start: str, name: str) -> None:
    """Ask who speaks if a few unknown names take turns in a text, as "Mira:" and "Tom:" may."""
    start = _COLOUR.sub("", start)
    labels = [each for each in _ANY_LABEL.finditer(_without_code(start)) if not each["indent"]]
    counts = Counter(map(_speaker, labels))
    is_near_top = bool(labels) and start.count("\n", 0, labels[0].start()) < 5
    recurring = sum(count for count in counts.values() if count > 1)
    take_turns = len(counts) > 1 and (len(labels) == 2 or 2 * recurring > len(labels))
    if is_near_top and take_turns and (unknown := _unknown_speakers(start, [], name)):
        raise UnknownLayout(str(unknown), unknown.questions)


def read(source: IO[str], name: str, notes: Notes) -> Iterator[Transcript]:
    text, colours = _COLOUR.subn("", "".join(_lines(source, name)))
    notes.left_out("a terminal's colour codes", colours)
    first = _known_label().search(text)
    if first and "\n" not in text[first.end() :].strip():
        # Pasted into a field that keeps no line breaks.
        text = _INLINE_LABEL.sub("\n", text)
    labels = _labels(text, notes)
    dates = DateOrder()
    for number, label in enumerate(labels, 1):
        dates.see(label["time"], f"{name}, message {number}")
    ask_together([_unknown_speakers(text, labels, name), dates.question()])
    above = text[: labels[0].start()] if labels else text
    lines_above = [line for line in above.split("\n") if line.strip()]
    notes.left_out("lines above the first speaker", len(lines_above))
    draft = Draft(notes)
    ends = [*(label.start() for label in labels[1:]), len(text)]
    for number, (label, end) in enumerate(zip(labels, ends, strict=False), 1):
        place = f"{name}, message {number}"
        time = micros(label["time"], place, dates.day_first)
        notes.left_out("times that are not a date", bool(label["time"]) and time is None)
        draft.set_origin(place, time)
        content = text[label.end() : end].strip()
        draft.add_content(_role(label), content, name=label["name"])
        draft.end_reply()
    yield draft.transcript()


def _lines(source: IO[str], name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: source.readline(MAX_BYTES + 1), ""), 1):
        if len(line) > MAX_BYTES:
            raise too_long(f"{name}, line {number}")
        yield line


def _without_code(text: str) -> str:
    """Blank out fenced code, keeping the text's length. A fence that never closes hides nothing."""
    pieces, done, opening = [], 0, None
    for fence in _FENCE.finditer(text):
        if opening is None or fence[1].strip():
            opening = fence.start()
        else:
            pieces += [text[done:opening], "`" * (fence.end() - opening)]
            done, opening = fence.end(), None
    return "".join([*pieces, text[done:]])


def _labels(text: str, notes: Notes) -> list[re.Match[str]]:
    """Find the labels that start a message: those outside code that are not a line of one."""
    roles, said = _roles(current_options()), current_options().speakers
    found = [x for x in _known_label().finditer(_without_code(text)) if _speaker(x) in roles]
    counts = Counter(word for word in map(_speaker, found) if word not in said)
    usual = _usual_words(counts)
    labels: list[re.Match[str]] = []
    for label in found:
        word = _speaker(label)
        if word in said:
            if not labels or len(label["indent"]) <= len(labels[-1]["indent"]):
                labels.append(label)
            continue
        if word not in _SURE and word not in usual:
            continue
        # Beside "User:", one "Model:" may be the reply, or a detail of the question.
        is_lone = word not in _SURE and counts[word] == 1 and "user" in usual
        is_regular = word in usual and not is_lone
        if labels and _continues(labels[-1], label, is_regular):
            notes.warn(
                f'A line that starts with "{label["speaker"]}:" was read as part of the message '
                "above it, and not as a new message."
            )
            continue
        is_late = any(_role(each) not in _INSTRUCTING for each in labels[-1:])
        if is_late and ROLES[word] in _INSTRUCTING and not (label["time"] or label["heading"]):
            notes.warn(
                f'A line that starts with "{label["speaker"]}:" was read as a new instruction; '
                "indent it if it is part of the reply above it."
            )
        labels.append(label)
    return labels


def _unknown_speakers(text: str, labels: list[re.Match[str]], name: str) -> OpenQuestions | None:
    """Ask about the names that may be speakers."""
    counts, first = Counter[str](), dict[str, re.Match[str]]()
    for label in _possible_speakers(text, labels):
        counts[_speaker(label)] += 1
        first.setdefault(_speaker(label), label)
    asked = [first[word] for word, _ in counts.most_common(_MOST_SPEAKERS)]
    if not asked:
        return None
    questions = [
        speaker_question(
            label["speaker"],
            text[label.end() : label.end() + _NEAR].strip().partition("\n")[0],
            "No speaker: the line is text",
            _ROLES[:3],
        )
        for label in asked
    ]
    names = ", ".join(repr(excerpt(label["speaker"], 40)) for label in asked)
    return OpenQuestions(
        f"{name} has lines that may start with an unknown speaker ({names}); for each, give a "
        f"flag such as {flag('speaker', asked[0]['speaker'], 'ROLE')}, where ROLE is user, "
        f"assistant, system, or {IGNORE} if the line is only text.",
        questions,
    )


def _possible_speakers(text: str, labels: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """Yield the other labels that may start a message. Most, such as "Note:", are only text.

    One may if it stands where a turn is missing, has a time as the speakers do, or is a word such
    as "Support" in what is not a model's chat.
    """
    # A speaker's line may have been taken for a detail only because an unknown one is beside it.
    words, taken = set(map(_speaker, labels)), {label.start() for label in labels}
    visible = _without_code(text)
    labels = [
        label
        for label in _known_label().finditer(visible)
        if label.start() in taken or (_speaker(label) in words and not label["indent"])
    ]
    starts, turns = [label.start() for label in labels], [None, *map(_role, labels), None]
    has_both_sides = {"user", "assistant"} <= set(turns)
    is_models_chat = {"user", "assistant"} <= words
    for label in _ANY_LABEL.finditer(visible):
        at = bisect_right(starts, label.start())
        current = labels[at - 1] if at else None
        if not _may_be_a_name(label) or (current and _belongs_to(current, label)):
            continue
        before, after = turns[at], turns[at + 1]
        if after is None:
            is_turn_missing = not has_both_sides
        else:
            is_turn_missing = before == after or (after == "assistant" and before != "user")
        is_likely = _speaker(label) in _LIKELY_SPEAKERS and not is_models_chat
        if is_turn_missing or is_likely or (current and current["time"] and label["time"]):
            yield label


def _may_be_a_name(label: re.Match[str]) -> bool:
    """Tell a name that has no role yet from one that has, and from the start of a sentence."""
    word, words = _speaker(label), label["speaker"].split()
    is_settled = word in current_options().speakers or word in _SURE
    is_sentence = len(words) > 2 and any(map(str.islower, words))
    return not (is_settled or is_sentence or ROLES.get(word) in (*_INSTRUCTING, "tool"))


def _belongs_to(current: re.Match[str], label: re.Match[str]) -> bool:
    """Tell whether `label` is the current one itself, is indented under it, or follows a colon."""
    is_indented = len(label["indent"]) > len(current["indent"])
    return label.start() == current.start() or is_indented or _follows_colon(current, label)


def _follows_colon(current: re.Match[str], label: re.Match[str]) -> bool:
    return _above(current, label).rstrip(" \t\n*_").endswith((":", "："))


def _above(current: re.Match[str], label: re.Match[str]) -> str:
    return label.string[max(current.end(), label.start() - _NEAR) : label.start()]


def _usual_words(counts: Counter[str]) -> set[str]:
    """Choose each role's word: beside "Assistant:", a line "Model: X1" is text."""
    ranked = sorted(counts, key=lambda x: (x in _SURE, counts[x], x == ROLES[x]), reverse=True)
    usual = {ROLES[word]: word for word in reversed(ranked)}
    # Between "Customer:" and "Agent:" it is the other way round: "User: mira" is the odd line.
    opening = next((word for word in counts if ROLES[word] not in _INSTRUCTING), None)
    if opening and ROLES[opening] == "user":
        is_commoner = counts[opening] > counts[usual["user"]]
        if is_commoner or usual.get("assistant") not in _SURE:
            usual["user"] = opening
    return set(usual.values())


def _continues(current: re.Match[str], label: re.Match[str], is_regular: bool) -> bool:
    """Tell whether `label` is a line of the current message, as "System: Windows 11" is.

    A time marks a speaker, and so does the usual word of the other party. Any other label is text
    if it is set differently from the current one or stands in a list of details. Instructions
    come between turns, and so never straight after the user's words.
    """
    speaking, role = _role(current), _role(label)
    if label["time"] or (speaking in _INSTRUCTING and role != speaking):
        return False
    if role in _INSTRUCTING:
        if speaking == "user" and not label["heading"]:
            return True
    elif is_regular and role != speaking:
        return False
    is_plainer = any(current[mark] and not label[mark] for mark in ("time", "bold", "heading"))
    is_indented = len(label["indent"]) > len(current["indent"])
    return is_plainer or is_indented or _is_among_details(current, label)


def _is_among_details(current: re.Match[str], label: re.Match[str]) -> bool:
    """Tell whether a colon leads up to the label, or a line such as "RAM: 8 GB" is beside it."""
    if _follows_colon(current, label):
        return True
    # The first of each is the rest of a label's own line.
    before = _above(current, label).split("\n")[1:-1][-1:]
    after = label.string[label.end() : label.end() + _NEAR].split("\n")[1:2]
    beside = [*before, *(line for line in after if not _known_label().match(line))]
    return any(map(_DETAIL.match, beside))


def _speaker(label: re.Match[str]) -> str:
    return speaker_key(label["speaker"])


def _role(label: re.Match[str]) -> str:
    return _roles(current_options())[_speaker(label)]


@lru_cache(maxsize=16)
def _roles(options: ReadOptions) -> dict[str, str]:
    """Map each name that starts a message to its role."""
    named = {**ROLES, **options.speakers}
    return {name: role for name, role in named.items() if role in _ROLES and name not in ("", "*")}


def _known_label() -> re.Pattern[str]:
    return _label_for(current_options())


@lru_cache(maxsize=16)
def _label_for(options: ReadOptions) -> re.Pattern[str]:
    speakers = "|".join(
        rf"{re.escape(name)}\.?" if name in options.speakers else name for name in _roles(options)
    )
    return re.compile(_LABEL.replace("SPEAKER", speakers), re.IGNORECASE | re.MULTILINE)
