"""Tell what a table's columns and speakers are, and ask about those that are unknown."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from memory_core.json_data import Json
from memory_core.messages import excerpt
from memory_core.transcripts.base import Record
from memory_core.transcripts.draft import ROLES
from memory_core.transcripts.options import (
    EVERYONE_ELSE,
    IGNORE,
    SPEAKER_ROLES,
    OpenQuestions,
    Question,
    ReadOptions,
    UnknownLayout,
    ask_together,
    column_key,
    current_options,
    flag,
    speaker_key,
    speaker_question,
)
from memory_core.transcripts.parts import as_text
from memory_core.transcripts.readers.table_groups import Groupings, with_examples
from memory_core.transcripts.readers.table_order import Orderings
from memory_core.transcripts.times import DateOrder

# The best name first, in lower case and without spaces or signs.
_HEADINGS = {
    "role": "role speaker sender author from type messagetype 角色",
    "content": "content text message messagetext value body utterance 内容 消息",
    "conversation": "conversationid conversation sessionid session chatid threadid thread 会话",
    "time": "timestamp createdat createtime created sentat datetime time date 时间",
    "date": "date 日期",
    "order": "sequenceid sequence seq position",
    "name": "name 姓名",
    "tool_calls": "toolcalls",
    "tool_call_id": "toolcallid",
    "reasoning": "reasoning reasoningcontent",
}
_NEEDED = {"role": "Which column says who speaks?", "content": "Which column holds the text?"}

_MOST_SPEAKERS_ASKED = 6
_BLANK = "(blank)"


def columns_of(names: tuple[str, ...]) -> dict[str, str]:
    """Map each meaning that a table has a column for to that column's name."""
    return _columns(names, current_options())


@lru_cache(maxsize=64)
def _columns(names: tuple[str, ...], options: ReadOptions) -> dict[str, str]:
    unused = {column_key(name): name for name in reversed(names)}
    found = {meant: unused.pop(key) for key, meant in options.columns.items() if key in unused}
    found.pop(IGNORE, None)
    for meaning, headings in _HEADINGS.items():
        heading = next((each for each in headings.split() if each in unused), None)
        if heading and meaning not in found:
            found[meaning] = unused.pop(heading)
    return found


def unread_columns(names: tuple[str, ...]) -> list[str]:
    """List the columns that have no meaning, but for those that the user said to ignore."""
    read, said = set(columns_of(names).values()), current_options().columns
    return [name for name in names if name not in read and said.get(column_key(name)) != IGNORE]


def role_of(speaker: str) -> str | None:
    """Return a speaker's role, or `IGNORE`; None if nobody has said what it is."""
    key, said = speaker_key(speaker), current_options().speakers
    known = ROLES.get(speaker_key(unicodedata.normalize("NFKC", speaker[:40])))
    return said.get(key) or known or (said.get(EVERYONE_ELSE) if speaker != _BLANK else None)


def speaker_in(cells: Json) -> str:
    """Return a row's speaker. An empty cell has a name too, so that the user can say what it is."""
    return tidy(cells.get("role")) or _BLANK


def tidy(cell: Any) -> str:
    return as_text(cell).strip()


def missing_columns(rows: Sequence[Record], name: str) -> UnknownLayout | None:
    """Ask which columns are the role and the content, if the table has any to spare."""
    names = tuple(rows[0].value)
    lacking = [meaning for meaning in _NEEDED if meaning not in columns_of(names)]
    taken = [columns_of(names).get(meaning) for meaning in _NEEDED]
    spare = [each for each in names if each not in taken]
    if not lacking or len(spare) < len(lacking):
        return None
    labels = {each: with_examples(each, [row.get(each) for _, row in rows]) for each in spare}
    questions = [
        Question(_NEEDED[meaning], {labels[x]: ReadOptions(columns={x: meaning}) for x in spare})
        for meaning in lacking
    ]
    flags = " and ".join(flag("column", "NAME", meaning) for meaning in lacking)
    return UnknownLayout(
        f'{name} needs the columns "role" and "content", or a call log\'s "session_id", "request" '
        f'and "response" (its columns: {excerpt(", ".join(names), 120)}); if it has a row for '
        f"each message, say which with {flags}.",
        questions,
    )


class Survey:
    """Sees each row of a table, and then asks all that the table leaves open."""

    def __init__(self) -> None:
        self.dates = DateOrder()
        self._first_place = ""
        self._first_row: Json = {}
        self._unknown = Counter[str]()
        self._samples: dict[str, Record] = {}
        self._has_known_speaker = False
        self._groupings = Groupings()
        self._has_conversations = False
        self._orderings = Orderings()

    def see(self, place: str, row: Json, cells: Json, unread: list[str]) -> None:
        """Take in a row. `cells` are those of its cells that have a meaning, by that meaning."""
        if not self._first_place:
            self._first_place, self._first_row = place, row
        speaker = speaker_in(cells)
        if role := role_of(speaker):
            self._has_known_speaker = True
        else:
            key = speaker_key(speaker)
            self._unknown[key] += 1
            if key not in self._samples:
                said = excerpt(tidy(cells.get("content")), 40)
                self._samples[key] = Record(place, (speaker, said))
        self.dates.see(cells.get("time"), place)
        if "time" not in cells:
            unread_cells = {name: tidy(row[name]) for name in unread}
            self._orderings.see(unread_cells, tidy(cells.get("conversation")), "order" in cells)
        self._has_conversations = self._has_conversations or bool(tidy(cells.get("conversation")))
        if not self._has_conversations:
            spare = {name: row[name] for name in unread}
            # Under this heading, a table may have the conversation's name and not the speaker's.
            if "name" in cells and "name" not in current_options().columns.values():
                spare[columns_of(tuple(row))["name"]] = cells["name"]
            self._groupings.see(place, spare, speaker_key(speaker), role)

    def ask(self) -> None:
        """Raise `OpenQuestions`, if there are any."""
        grouping = None if self._has_conversations else self._groupings.question()
        questions = [grouping, self._about_speakers(), self.dates.question()]
        order = self._orderings.question(self._first_place.rpartition(", ")[0])
        try:
            ask_together([*questions, order])
        except OpenQuestions as error:
            error.questions += [] if order else self._orderings.about_dates()
            raise

    def _about_speakers(self) -> OpenQuestions | None:
        asked = [self._samples[key] for key, _ in self._unknown.most_common(_MOST_SPEAKERS_ASKED)]
        if not asked:
            return None
        roles, leave_out = SPEAKER_ROLES[:-1], "Leave these rows out"
        questions = [speaker_question(name, said, leave_out, roles) for _, (name, said) in asked]
        if not self._has_known_speaker and unread_columns(tuple(self._first_row)):
            column = columns_of(tuple(self._first_row)).get("role", "")
            wrong_column = f"No speaker: “{excerpt(column, 40)}” is the wrong column"
            for question in questions:
                question.choices[wrong_column] = ReadOptions(columns={column: IGNORE})
        if rest := len(self._unknown) - len(asked):
            others = speaker_question(EVERYONE_ELSE, "", leave_out, roles)
            questions.append(others._replace(text=f"Who is everyone else ({rest:,} more)?"))
        place, (name, _) = asked[0]
        more = ", ".join(repr(excerpt(each.value[0], 40)) for each in asked[1:])
        more += f" and {rest:,} more" if rest else ""
        found = "no role" if name == _BLANK else f"the role {excerpt(name, 40)!r}, which is unknown"
        sentence = (
            f"{place} has {found}; give "
            f"{flag('speaker', name, 'ROLE')}, where ROLE is {', '.join(roles)} or {IGNORE}."
        )
        if more:
            sentence += f" Likewise for {more}; {flag('speaker', '*', 'ROLE')} covers all others."
        return OpenQuestions(sentence, questions)
