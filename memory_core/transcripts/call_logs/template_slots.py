"""Finding the parts of a system message that the application fills in anew, by how they change.

A part moves if it keeps changing, or if it retells messages that are no longer sent. One that
changes once or twice is a persona or a rule, and stays in the instructions.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from memory_core.transcripts.call_logs.history import Step
from memory_core.transcripts.call_logs.sentences import Sentences, columns, sentences
from memory_core.transcripts.call_logs.summary_detection import Echoes

_FEWEST_CHANGES = 3
_MOST_TURNS_A_CHANGE = 10
_LABEL_SIZE = 5
_LABELLED = re.compile(r"\s*[^\n]{0,60}?(?:\D:|\uff1a)")
_HEADING = re.compile(r"\s*(?:#.*|<[^/].*>|\[.*\]|.{0,60}[:\uff1a]\**)")
_CLOSING = re.compile(r"\s*(?:</.*>|\[(?:/|end).*\])", re.IGNORECASE)

_Column = list[Sentences]
"""One stretch of the message, in each of its forms."""


class Form(NamedTuple):
    """A system message, from the step that first sent it until another took its place."""

    text: str
    step: Step
    turn: int
    last_turn: int


def without_moving_parts(forms: Sequence[Form], echoes: Echoes) -> Iterator[str]:
    """The instructions in each form."""
    for run, cut in _runs(forms):
        found = _Run(run, echoes).instructions(cut) if len(run) > 1 else [""]
        yield from (own or form.text for own, form in zip(found, run, strict=True))


def _runs(forms: Sequence[Form]) -> Iterator[tuple[Sequence[Form], _Column]]:
    """Forms in a row that all have some sentence in common."""
    cut = [sentences(form.text) for form in forms]
    start, shared = 0, set[str]()
    for at, form in enumerate(cut):
        own = {each.strip() for each in form}
        if at and shared.isdisjoint(own):
            yield forms[start:at], cut[start:at]
            start = at
        shared = own if at == start else shared & own
    if forms:
        yield forms[start:], cut[start:]


class _Run:
    def __init__(self, forms: Sequence[Form], echoes: Echoes) -> None:
        self._forms = forms
        self._echoes = echoes

    def instructions(self, whole: _Column) -> list[str]:
        """Empty where all of a form moves."""
        kept: list[list[str]] = [[] for _ in whole]
        moved = False
        parts = columns(whole)
        for at, column in enumerate(parts):
            if not self._moves(column) or (at == 1 and _is_persona(column, parts[0], whole)):
                for own, part in zip(kept, column, strict=True):
                    own += part[1:] if moved and part and _CLOSING.fullmatch(part[0]) else part
                moved = moved and not any(column)
                continue
            before, moving, after = self._narrowed(column)
            heading = 0 if any(before) else self._heading(kept[-1], moving)
            for own, lead, rest in zip(kept, before, after, strict=True):
                del own[max(1, len(own) - heading) :]
                own += (*lead, *rest)
            moved = True
        return ["".join(own).strip() for own in kept]

    def _heading(self, kept: list[str], moving: _Column) -> int:
        """How many sentences before it are the moving part's own, though they never change."""
        if kept and _HEADING.fullmatch(kept[-1]):
            return 1
        opening = next((part[0] for part in moving if part), "")
        if _LABELLED.match(opening) or "\n\n" in opening or not self._retells(moving):
            return 0
        # The oldest words of a summary that grows.
        for at in range(len(kept) - 1, 0, -1):
            if _LABELLED.match(kept[at]) or _HEADING.fullmatch(kept[at]):
                in_line = not any("\n" in each for each in (*kept[at + 1 :], opening))
                told = self._echoes.fill("".join(kept[at:]), self._forms[-1].step)
                return len(kept) - at if in_line or told else 0
            if "\n\n" in kept[at]:
                break
        return 0

    def _changes(self, column: _Column) -> list[int]:
        texts = [_text(part) for part in column]
        return [at for at in range(1, len(texts)) if texts[at] != texts[at - 1]]

    def _moves(self, column: _Column) -> bool:
        changes = self._changes(column)
        if not changes:
            return False
        texts = [_text(column[at]) for at in (0, *changes)]
        turns = [self._forms[at].turn for at in changes]
        mean_gap = (turns[-1] - turns[0]) / max(1, len(turns) - 1)
        if len(changes) < _FEWEST_CHANGES:
            # A short session: an addition that gives way to another at once is no instruction.
            fleeting = len(changes) == 2 and turns[0] + 1 >= turns[1] == self._forms[-1].last_turn
            if fleeting and all(texts[1:]) and texts[1] not in texts[2]:
                return True
        # Agents that take turns come back to the same few messages.
        elif len(set(texts)) > 2 and mean_gap <= _MOST_TURNS_A_CHANGE:
            return True
        # One new rule may well name an order that was talked of.
        return (len(changes) > 1 or bool(_LABELLED.match(texts[-1]))) and self._retells(column)

    def _retells(self, column: _Column) -> bool:
        last = [at for at in self._changes(column) if column[at]][-3:]
        found = sum(self._echoes.fill(_text(column[at]), self._forms[at].step) for at in last)
        return 2 * found > len(last)

    def _narrowed(self, column: _Column) -> tuple[_Column, _Column, _Column]:
        """Instructions may have changed too, right before or after the part that moves."""
        nothing: _Column = [() for _ in column]
        starts = _starts(column)
        before = [part[:at] for part, at in zip(column, starts, strict=True)]
        rest = [part[at:] for part, at in zip(column, starts, strict=True)]
        if not self._stands(before):
            before, rest = nothing, column
        stops = [
            next((at for at, each in enumerate(part) if at and "\n" in each), len(part))
            for part in rest
        ]
        line = [part[:at] for part, at in zip(rest, stops, strict=True)]
        after = [part[at:] for part, at in zip(rest, stops, strict=True)]
        if self._moves(line) and self._stands(after):
            return before, line, after
        return before, rest, nothing

    def _stands(self, column: _Column) -> bool:
        return bool(column[-1]) and not self._moves(column) and not self._retells(column)


def _starts(column: _Column) -> list[int]:
    """Where the label stands that the last few forms have, such as "Time:" or "So far:"."""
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


@lru_cache(maxsize=4096)
def _label(sentence: str) -> str:
    return re.sub(r"\d+", "0", sentence.strip()[:20])[:_LABEL_SIZE]


def _is_persona(column: _Column, opening: _Column, whole: _Column) -> bool:
    """Whether the messages are different ones that only close alike, as with "Be brief."."""
    if any(opening) or not all(column) or all(_LABELLED.match(part[0]) for part in column):
        return False
    shapes = {re.sub(r"\d+", "0", _text(part)) for part in column}
    return len(shapes) > 2 and 2 * len(_text(column[-1])) > len(_text(whole[-1]))


def _text(part: Sentences) -> str:
    return "".join(part).strip()
