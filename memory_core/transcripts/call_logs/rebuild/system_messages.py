"""Separate the instructions in a system message from what the application adds to them.

First, additions with a label such as "Summary so far:" are removed. Then the remaining versions are
compared to find the slots of a template. A part is a slot if it keeps changing, or if it retells
messages that are no longer sent. One that changes once or twice is a persona or a rule, and stays
in the instructions.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from memory_core.text.caches import text_cache
from memory_core.transcripts.base import Notes
from memory_core.transcripts.call_logs.call import LoggedMessage
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    Sentences,
    WordIndex,
    aligned_columns,
    common_prefix,
    instructions_of,
    labelled_as,
    sentences,
    without_blocks,
)
from memory_core.transcripts.call_logs.rebuild.history import Step

# Enough of an addition's opening to know it again.
_JOINT_LENGTH = 20
# Changes of the instructions that are hard to believe: in any session, and at most of its turns.
_MANY_CHANGES = 6
_SEVERAL_CHANGES = 3
_KEEPS_CHANGING = (
    "The system message changes at many calls, and no part of it could be told for an addition, "
    "so each version is a new message in the history. If it holds your application's own summary "
    "or context, every policy that you compare is sent that too and may seem to keep more facts."
)

_FEWEST_CHANGES = 3
_MOST_TURNS_A_CHANGE = 10
_LABEL_SIZE = 5
_LABELLED = re.compile(r"\s*[^\n]{0,60}?(?:\D:|\uff1a)")
_HEADING = re.compile(r"\s*(?:#.*|<[^/].*>|\[.*\]|.{0,60}[:\uff1a]\**)")
_CLOSING = re.compile(r"\s*(?:</.*>|\[(?:/|end).*\])", re.IGNORECASE)

_Column = list[Sentences]
"""One stretch of the message, in each of its versions."""


class _Version(NamedTuple):
    """A system message, from the step that first sent it until another took its place."""

    text: str
    step: Step
    turn: int
    last_turn: int


def instructions_by_step(
    steps: Sequence[Step], index: WordIndex, notes: Notes
) -> list[LoggedMessage | None]:
    """Return, for each step, the system message that opens its prompt, without additions."""
    turns = list(accumulate(step.call.prompt[-1].kind != "tool" for step in steps))
    found = _without_marked_parts(_openings(steps))
    groups = [
        (message, list(places))
        for message, places in groupby((at for at, s in enumerate(found) if s), found.__getitem__)
        if message
    ]
    versions = [_Version(x.text, steps[at[0]], turns[at[0]], turns[at[-1]]) for x, at in groups]
    plain: dict[str, LoggedMessage] = {}
    changes = 0
    last = None
    for (message, places), own in zip(groups, _without_slots(versions, index), strict=True):
        base = message if own == message.text else plain.get(own) or message.with_content(own)
        plain[own] = base
        for at in places:
            found[at] = base
        changes += last not in (None, own)
        last = own
    if changes >= _MANY_CHANGES or (changes >= _SEVERAL_CHANGES and 2 * changes > turns[-1]):
        notes.warn(_KEEPS_CHANGING)
    return found


def _without_marked_parts(sent: list[LoggedMessage | None]) -> list[LoggedMessage | None]:
    versions = [message for message, _ in groupby(sent) if message]
    following = dict(zip(versions[::-1], [None, *versions[:0:-1]], strict=False))
    found: list[LoggedMessage | None] = []
    base = last = None
    joint = ""
    for message in sent:
        if message and message is not last:
            if not (base and _is_variant(base, message)):
                base = _without_addition(message, following[message], joint)
            joint = message.text.partition(base.text or "\0")[2][:_JOINT_LENGTH] or joint
            last = message
        found.append(base if message else None)
    return found


def _openings(steps: Sequence[Step]) -> list[LoggedMessage | None]:
    """Return each step's opening system message, or None.

    One that begins as a summary or as context counts only if instructions close it.
    """
    firsts = [step.call.prompt[0] for step in steps]
    found = [
        message if message is instructions_of(step.call) else None
        for step, message in zip(steps, firsts, strict=True)
    ]
    marked = [at for at, message in enumerate(firsts) if message.kind == "system" and not found[at]]
    texts = list(dict.fromkeys(firsts[at].text for at in marked))
    if len(texts) > 1:
        closing = "".join(aligned_columns([sentences(text) for text in texts])[-1][0])
        own = closing.partition("\n\n")[2].strip()
        if own and not labelled_as(own[:40]):
            base = firsts[marked[0]].with_content(own)
            for at in marked:
                found[at] = base
    elif len(marked) == len(steps) > 1 and all(s.call.system_count == 1 for s in steps):
        # "Use the following information: ...", the same from first to last.
        return [each if labelled_as(each.text[:40]) == "context" else None for each in firsts]
    return found


def _is_variant(base: LoggedMessage, message: LoggedMessage) -> bool:
    if base.key == message.key:
        return True
    # A trimmer that cuts by lines, oldest first, reaches the system message last.
    if not message.text or base.text.removesuffix(message.text).rstrip(" ").endswith("\n"):
        return True
    if not base.text or base.text not in message.text:
        return False
    return bool(labelled_as(message.text.replace(base.text, "\n", 1)))


def _without_addition(
    message: LoggedMessage, following: LoggedMessage | None, joint: str
) -> LoggedMessage:
    """Return the instructions alone, if the rest is seen to be an addition.

    `joint` is how the last addition began.
    """
    if (
        following
        and following.key != message.key
        and following.text in message.text
        and _is_variant(following, message)
    ):
        return following
    known = len(joint) == _JOINT_LENGTH and joint in message.text
    own = message.text.partition(joint)[0].strip() if known else without_blocks(message.text)
    if own == message.text and following and not following.text.startswith(message.text):
        shared = common_prefix(message.text + "\n", following.text + "\n")
        lines = shared.split("\n")[:-1]
        marked = [at for at, line in enumerate(shared.split("\n")) if labelled_as(line + "\n")]
        own = "\n".join(lines[: marked[-1]]).strip() if marked else own
    return message.with_content(own) if own and own != message.text else message


def _without_slots(versions: Sequence[_Version], index: WordIndex) -> Iterator[str]:
    """Yield the instructions in each version."""
    for run, cut in _similar_runs(versions):
        found = _Template(run, index).instructions(cut) if len(run) > 1 else [""]
        yield from (own or version.text for own, version in zip(found, run, strict=True))


def _similar_runs(versions: Sequence[_Version]) -> Iterator[tuple[Sequence[_Version], _Column]]:
    """Yield runs of versions that all have some sentence in common, with their sentences."""
    cut = [sentences(version.text) for version in versions]
    start, shared = 0, set[str]()
    for at, version in enumerate(cut):
        own = {each.strip() for each in version}
        if at and shared.isdisjoint(own):
            yield versions[start:at], cut[start:at]
            start = at
        shared = own if at == start else shared & own
    if versions:
        yield versions[start:], cut[start:]


class _Template:
    """Finds the slots in a run of versions of one system message."""

    def __init__(self, versions: Sequence[_Version], index: WordIndex) -> None:
        self._versions, self._index = versions, index

    def instructions(self, whole: _Column) -> list[str]:
        """Return each version without its slots; empty if it is all slots."""
        kept: list[list[str]] = [[] for _ in whole]
        after_slot = False
        parts = aligned_columns(whole)
        for at, column in enumerate(parts):
            if not self._is_slot(column) or (at == 1 and _is_persona(column, parts[0], whole)):
                for own, part in zip(kept, column, strict=True):
                    own += part[1:] if after_slot and part and _CLOSING.fullmatch(part[0]) else part
                after_slot = after_slot and not any(column)
                continue
            before, slot, after = self._narrowed(column)
            heading = 0 if any(before) else self._heading(kept[-1], slot)
            for own, lead, rest in zip(kept, before, after, strict=True):
                del own[max(1, len(own) - heading) :]
                own += (*lead, *rest)
            after_slot = True
        return ["".join(own).strip() for own in kept]

    def _heading(self, kept: list[str], slot: _Column) -> int:
        """Count the sentences before a slot that belong to it, though they never change."""
        if kept and _HEADING.fullmatch(kept[-1]):
            return 1
        opening = next((part[0] for part in slot if part), "")
        if _LABELLED.match(opening) or "\n\n" in opening or not self._retells(slot):
            return 0
        # The oldest words of a summary that grows.
        for at in range(len(kept) - 1, 0, -1):
            if _LABELLED.match(kept[at]) or _HEADING.fullmatch(kept[at]):
                in_line = not any("\n" in each for each in (*kept[at + 1 :], opening))
                retold = self._index.retells_unsent("".join(kept[at:]), self._versions[-1].step)
                return len(kept) - at if in_line or retold else 0
            if "\n\n" in kept[at]:
                break
        return 0

    def _changes(self, column: _Column) -> list[int]:
        texts = [_text(part) for part in column]
        return [at for at in range(1, len(texts)) if texts[at] != texts[at - 1]]

    def _is_slot(self, column: _Column) -> bool:
        changes = self._changes(column)
        if not changes:
            return False
        texts = [_text(column[at]) for at in (0, *changes)]
        turns = [self._versions[at].turn for at in changes]
        mean_gap = (turns[-1] - turns[0]) / max(1, len(turns) - 1)
        if len(changes) < _FEWEST_CHANGES:
            # A short session: an addition that gives way to another at once is no instruction.
            last_turn = self._versions[-1].last_turn
            fleeting = len(changes) == 2 and turns[0] + 1 >= turns[1] == last_turn
            if fleeting and all(texts[1:]) and texts[1] not in texts[2]:
                return True
        # Agents that take turns come back to the same few messages.
        elif len(set(texts)) > 2 and mean_gap <= _MOST_TURNS_A_CHANGE:
            return True
        # One new rule may well name an order that was talked of.
        return (len(changes) > 1 or bool(_LABELLED.match(texts[-1]))) and self._retells(column)

    def _retells(self, column: _Column) -> bool:
        last = [at for at in self._changes(column) if column[at]][-3:]
        found = sum(
            self._index.retells_unsent(_text(column[at]), self._versions[at].step) for at in last
        )
        return 2 * found > len(last)

    def _narrowed(self, column: _Column) -> tuple[_Column, _Column, _Column]:
        """Split a column into what is before the slot, the slot, and what is after it.

        Instructions right beside a slot may have changed too, and so be in its column.
        """
        nothing: _Column = [() for _ in column]
        starts = _label_starts(column)
        before = [part[:at] for part, at in zip(column, starts, strict=True)]
        rest = [part[at:] for part, at in zip(column, starts, strict=True)]
        if not self._is_fixed(before):
            before, rest = nothing, column
        stops = [
            next((at for at, each in enumerate(part) if at and "\n" in each), len(part))
            for part in rest
        ]
        line = [part[:at] for part, at in zip(rest, stops, strict=True)]
        after = [part[at:] for part, at in zip(rest, stops, strict=True)]
        if self._is_slot(line) and self._is_fixed(after):
            return before, line, after
        return before, rest, nothing

    def _is_fixed(self, column: _Column) -> bool:
        return bool(column[-1]) and not self._is_slot(column) and not self._retells(column)


def _label_starts(column: _Column) -> list[int]:
    """Find in each version the label that the last few share, such as "Time:" or "So far:"."""
    labels = [[_label(each) for each in part] for part in column]
    recent = [part for part in labels if part][-_FEWEST_CHANGES:]
    texts = [{each.strip() for each in part} for part in column if part][-_FEWEST_CHANGES:]
    last = next((part for part in reversed(column) if part), ())
    for sentence in last:
        label = _label(sentence)
        is_constant = all(sentence.strip() in part for part in texts)
        if all(label in part for part in recent) and (not is_constant or _LABELLED.match(sentence)):
            starts = [part.index(label) if label in part else len(part) for part in labels]
            return [
                at - bool(0 < at < len(part) and _HEADING.fullmatch(part[at - 1]))
                for at, part in zip(starts, column, strict=True)
            ]
    return [0] * len(column)


@text_cache(maxsize=4096)
def _label(sentence: str) -> str:
    return re.sub(r"\d+", "0", sentence.strip()[:20])[:_LABEL_SIZE]


def _is_persona(column: _Column, opening: _Column, whole: _Column) -> bool:
    """Tell whether these are different messages that only close alike, as with "Be brief."."""
    if any(opening) or not all(column) or all(_LABELLED.match(part[0]) for part in column):
        return False
    shapes = {re.sub(r"\d+", "0", _text(part)) for part in column}
    return len(shapes) > 2 and 2 * len(_text(column[-1])) > len(_text(whole[-1]))


def _text(part: Sentences) -> str:
    return "".join(part).strip()
