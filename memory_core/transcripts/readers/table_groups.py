"""Notice a column that would divide a table's rows into conversations, and ask about it.

Two tickets that are read as one give a wrong result, while a needless question costs one answer.
So a column is asked about unless its heading or its values show it to be something else.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from memory_core.json_data import Json
from memory_core.messages import excerpt
from memory_core.transcripts.options import (
    IGNORE,
    OpenQuestions,
    Question,
    ReadOptions,
    column_key,
    flag,
)
from memory_core.transcripts.parts import as_text

_NAMES_A_CONVERSATION = re.compile(
    r"(ticket|case|conv|convo|conversation|dialog|dialogue|chat|thread|session|issue|incident"
    r"|interaction|vorgang|vorgangs|fall|anfrage|dossier|caso|工单)"
    r"(id|no|nr|num|number|nummer|ref|key|号)?"
)
# Many rows share these within one conversation.
_DESCRIBES_A_MESSAGE = re.compile(
    r"(turn|step|round|exchange|message|msg)(id|no|number|index)?"
    r"|(agent|assistant|bot|operator|model)(name|id|version)?|assignee|assignedto|handledby|team"
    r"|.*(rating|score|tokens|count|length)|stars|csat|nps|feedback|sentiment|intent|label|tags?"
    r"|channel|source|platform|device|direction|status|priority|lang|language|locale|cost"
    r"|latency.*|duration.*|words|confidence|finishreason|stopreason|weight"
    r"|bewertung|kanal|sprache|bearbeiter|mitarbeiter|canal|langue|idioma|评分|渠道|语言"
)
_TIME_OR_DECIMAL = re.compile(
    r"(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4})?[ T]?\d\d?:\d\d.*|0[.,]\d+"
)
_MOST_VALUES = 1000


def may_name_a_conversation(heading: str) -> bool:
    return bool(_NAMES_A_CONVERSATION.fullmatch(column_key(heading)))


def with_examples(heading: str, cells: Sequence[Any]) -> str:
    """Label a column, as a choice, with its first values."""
    texts = (as_text(cell).strip() for cell in cells)
    values = list(dict.fromkeys(excerpt(text, 30) for text in texts if text))
    examples = ", ".join([*values[:2], "…"] if values[2:] else values)
    return f"{excerpt(heading, 60)} ({examples or 'empty'})"


class Groupings:
    """Sees the spare cells of rows that name no conversation."""

    def __init__(self) -> None:
        self._columns: dict[str, _Grouping] = {}
        self._first_place = ""

    def see(self, place: str, spare: Json, speaker: str, role: str | None) -> None:
        """Take in a row. `role` is that of its `speaker`, if it is known."""
        self._first_place = self._first_place or place
        for name, cell in spare.items():
            if name not in self._columns:
                self._columns[name] = _Grouping()
            if not isinstance(cell, dict | list):
                self._columns[name].see(as_text(cell).strip(), speaker, role)

    def question(self) -> OpenQuestions | None:
        names = [name for name, each in self._columns.items() if each.may_separate(name)]
        if not names:
            return None
        names.sort(key=lambda name: not may_name_a_conversation(name))
        choices = {
            with_examples(x, self._columns[x].examples): ReadOptions(columns={x: "conversation"})
            for x in names
        }
        choices["None: it is all one conversation"] = ReadOptions(
            columns=dict.fromkeys(names, IGNORE)
        )
        ignoring = " ".join(flag("column", name, IGNORE) for name in names[:5])
        return OpenQuestions(
            f"{self._first_place.rpartition(', ')[0]} has the column {excerpt(names[0], 40)!r}, "
            "which may tell one conversation from another; give "
            f"{flag('column', names[0], 'conversation')}, or {ignoring} if it is all one.",
            [Question("Which column tells one conversation from another?", choices)],
        )


class _Grouping:
    """The conversations that one column would make, were it their id."""

    def __init__(self) -> None:
        self.examples: list[str] = []
        self._current: int | None = None
        """The hash of the last value, which a blank cell continues."""
        self._rows = Counter[int]()
        self._last_speakers: dict[int, str] = {}
        self._dialogues: set[int] = set()
        """The groups that have two speakers."""
        self._runs = 0
        self._speaker = ""
        self._changes = self._changes_in_groups = 0
        """How often the speaker changes from row to row: in the table, and within groups."""
        self._filled_by: set[str] = set()
        """Up to two of the speakers whose rows have a value."""
        self._begins_blank = False

    def see(self, value: str, speaker: str, role: str | None) -> None:
        group = hash(value) if value else self._current
        if group is None:
            self._begins_blank |= role == "user" or role is None
            return
        if group not in self._rows:
            if len(self._rows) == _MOST_VALUES:
                return
            self.examples.append(excerpt(value, 30))
        if value and len(self._filled_by) < 2:
            self._filled_by.add(role or speaker)
        if self._last_speakers.get(group, speaker) != speaker:
            self._dialogues.add(group)
            self._changes_in_groups += 1
        self._changes += self._current is not None and speaker != self._speaker
        self._runs += group != self._current
        self._rows[group] += 1
        self._current, self._speaker, self._last_speakers[group] = group, speaker, speaker

    def may_separate(self, heading: str) -> bool:
        groups, rows, key = len(self._rows), self._rows.total(), column_key(heading)
        if groups < 2 or _DESCRIBES_A_MESSAGE.fullmatch(key):
            return False
        if may_name_a_conversation(heading):
            return True
        if groups == rows or all(map(_TIME_OR_DECIMAL.fullmatch, self.examples)):
            return False
        if self._begins_blank and len(self._filled_by) == 1 and "user" not in self._filled_by:
            return False  # Such as a grade, which only replies have.
        if not self._dialogues:
            # Either the customers' side of several tickets, or another word for the speaker.
            return not self._changes and key != "name"
        return self._runs == groups or self._may_be_interleaved()

    def _may_be_interleaved(self) -> bool:
        """Tell tickets that are sorted by time from a property that comes and goes."""
        groups, rows = len(self._rows), self._rows.total()
        if 3 * sum(self._rows[group] for group in self._dialogues) < rows:
            return False
        if all(re.search(r"\d", each) and len(each) > 2 for each in self.examples):
            return True
        # Speakers take turns within a ticket, and less so among rows that are picked by chance.
        return self._changes_in_groups / (rows - groups) >= 0.85 * self._changes / (rows - 1)
