"""Text copied from a chat, in which "User:" and "Assistant:" say who speaks."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import IO

from memory_core.json_data import MAX_BYTES
from memory_core.transcripts.base import Notes, Transcript, too_long
from memory_core.transcripts.draft import ROLES, Draft
from memory_core.transcripts.times import is_day_first, micros

NAME = "Pasted text"

# Without its call, what follows "Tool:" could only be a stray result, so it stays text.
_SPEAKERS = "|".join(name for name, role in ROLES.items() if role != "tool")
_LABEL = re.compile(
    r"^(?P<indent>[ \t]*)(?P<heading>\#{1,6}[ \t]*)?"
    r"(?:\[(?P<time>\d[^\]\n]{3,40})\][ \t]*)?(?P<bold>\*\*|__)?"
    rf"(?P<speaker>{_SPEAKERS})(?:[ ]said)?(?:[ ]?\((?P<name>[^)\n]{{1,64}})\))?"
    r"(?(bold)(?:(?P=bold)[ \t]*[:：]|[ \t]*[:：](?P=bold))|[ \t\xa0]*[:：])",
    re.IGNORECASE | re.MULTILINE,
)
_SURE = ("system", "user", "human", "assistant", "ai")
_INSTRUCTING = ("system", "developer")
_DETAIL = re.compile(r"[ \t*_-]*\w+(?: \w+)?[*_]*(?::[*_]* |：)")
_NEAR = 500
_INLINE_LABEL = re.compile(r"(?<=\s)(?=(?:User|Human|Assistant|AI):\s)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FENCE = re.compile(r"```([^`\n]*)$", re.MULTILINE)


def opens_with_label(start: str) -> bool:
    return bool(_LABEL.match(_COLOUR.sub("", start).lstrip()))


def has_label(start: str) -> bool:
    return bool(_LABEL.search(_COLOUR.sub("", start)))


def read(source: IO[str], name: str, notes: Notes) -> Iterator[Transcript]:
    text, colours = _COLOUR.subn("", "".join(_lines(source, name)))
    notes.left_out("a terminal's colour codes", colours)
    first = _LABEL.search(text)
    if first and "\n" not in text[first.end() :].strip():
        # Pasted into a field that keeps no line breaks.
        text = _INLINE_LABEL.sub("\n", text)
    labels = _labels(text, notes)
    above = text[: labels[0].start()] if labels else text
    lines_above = [line for line in above.split("\n") if line.strip()]
    notes.left_out("lines above the first speaker", len(lines_above))
    day_first = is_day_first(label["time"] for label in labels)
    draft = Draft(notes)
    ends = [*(label.start() for label in labels[1:]), len(text)]
    for number, (label, end) in enumerate(zip(labels, ends, strict=False), 1):
        place = f"{name}, message {number}"
        time = micros(label["time"], place, day_first)
        notes.left_out("times that are not a date", bool(label["time"]) and time is None)
        draft.set_origin(place, time)
        content = text[label.end() : end].strip()
        draft.add_content(ROLES[_speaker(label)], content, name=label["name"])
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
    found = [label for label in _LABEL.finditer(_without_code(text)) if _speaker(label) in ROLES]
    counts = Counter(map(_speaker, found))
    usual = _usual_words(counts)
    labels: list[re.Match[str]] = []
    for label in found:
        word = _speaker(label)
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
        is_late = any(ROLES[_speaker(each)] not in _INSTRUCTING for each in labels[-1:])
        if is_late and ROLES[word] in _INSTRUCTING and not (label["time"] or label["heading"]):
            notes.warn(
                f'A line that starts with "{label["speaker"]}:" was read as a new instruction; '
                "indent it if it is part of the reply above it."
            )
        labels.append(label)
    return labels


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
    speaking, role = ROLES[_speaker(current)], ROLES[_speaker(label)]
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
    text = label.string
    above = text[max(current.end(), label.start() - _NEAR) : label.start()]
    if above.rstrip(" \t\n*_").endswith((":", "：")):
        return True
    # The first of each is the rest of a label's own line.
    before = above.split("\n")[1:-1][-1:]
    after = text[label.end() : label.end() + _NEAR].split("\n")[1:2]
    beside = [*before, *(line for line in after if not _LABEL.match(line))]
    return any(map(_DETAIL.match, beside))


def _speaker(label: re.Match[str]) -> str:
    return label["speaker"].lower()
