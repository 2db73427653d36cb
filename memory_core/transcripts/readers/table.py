"""A table with a row for each message: any with a role and a content column, and Spring AI's."""

import marshal
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from memory_core.json_data import Json
from memory_core.messages import KINDS, excerpt
from memory_core.transcripts.base import Format, Notes, Record, Row, Transcript, with_own_notes
from memory_core.transcripts.draft import Draft, role_named, shaped_as
from memory_core.transcripts.fields import fields_of, parse_if_json
from memory_core.transcripts.options import IGNORE, column_key, current_options
from memory_core.transcripts.parts import as_text, message_text
from memory_core.transcripts.readers.table_columns import (
    Survey,
    columns_of,
    role_of,
    speaker_in,
    tidy,
    unread_columns,
)
from memory_core.transcripts.readers.table_groups import may_name_a_conversation
from memory_core.transcripts.times import micros, spreadsheet_micros

_SPRING_AI_COLUMNS = {"conversationid", "content", "type", "timestamp"}
_IDS_IN_MESSAGE_LISTS = ("conversationid", "sessionid", "threadid")
_COUNTER_STEPS = ({1_000}, {1_000_000})


class _Entry(NamedTuple):
    """One row of the table, with its role and time parsed."""

    place: str
    role: str
    cells: Json
    """The row's cells, by what their columns mean."""
    micros: int | None


def group_by_conversation(
    records: Iterable[Record], conversation_of: Callable[[Any], Any]
) -> Iterator[tuple[str, list[Record]]]:
    """Yield each conversation's id and records, which may be mixed, in order of appearance.

    A record without an id goes with the one before it, as under a spreadsheet's merged cell.
    """
    # No conversation is whole before the last row. Packed, the rows take a quarter of the memory.
    groups: dict[str, list[bytes]] = {}
    current = ""
    for place, value in records:
        given = conversation_of(value)
        current = current if given in (None, "") else str(given)
        groups.setdefault(current, []).append(marshal.dumps((place, value)))
    for key in list(groups):
        yield key, [Record(*marshal.loads(packed)) for packed in groups.pop(key)]


def _conversations(records: Iterable[Record], notes: Notes) -> Iterator[tuple[str, list[_Entry]]]:
    """Yield each conversation's id and its entries in order, or first ask what is unknown."""
    survey = Survey()
    rows = _known_cells(records, survey, notes)
    for title, group in group_by_conversation(rows, lambda cells: tidy(cells.get("conversation"))):
        entries = [_entry(place, cells, survey.dates.day_first, notes) for place, cells in group]
        kept = [entry for entry in entries if entry.role != IGNORE]
        notes.left_out("rows of ignored speakers", len(entries) - len(kept))
        yield title, _ordered(kept, notes)


def _known_cells(records: Iterable[Record], survey: Survey, notes: Notes) -> Iterator[Record]:
    """Yield each row's cells by their meaning. After the last, raise the survey's questions."""
    names: tuple[str, ...] = ()
    columns, unread = dict[str, str](), list[str]()
    for place, row in records:
        with shaped_as(place, "a row"):
            if names != (names := tuple(row.keys())):
                columns, unread = columns_of(names), unread_columns(names)
                if unread:
                    notes.warn(f"These columns were not read: {excerpt(', '.join(unread), 200)}.")
            cells = {meaning: row[name] for meaning, name in columns.items()}
            if date := cells.pop("date", None):
                cells["time"] = _dated(cells.get("time"), date)
            survey.see(place, row, cells, unread)
        yield Record(place, cells)
    survey.ask()


def _transcript(title: str, entries: list[_Entry], notes: Notes) -> Transcript:
    draft = Draft(notes)
    for place, role, cells, time in entries:
        draft.set_origin(place, time)
        content, name = cells.get("content"), tidy(cells.get("name"))
        if role == "tool":
            if not draft.unanswered_calls():
                notes.warn("Some tool results have no call in the table, so no prompt holds them.")
            draft.add_result(as_text(content), tidy(cells.get("tool_call_id")), name)
            continue
        draft.add_content(role, message_text(content, place), name=name)
        if role == "assistant":
            draft.add_reasoning("text", text=cells.get("reasoning"))
            with shaped_as(place, "a row with OpenAI's tool calls"):
                for call in parse_if_json(tidy(cells.get("tool_calls"))) or ():
                    function = call["function"]
                    draft.add_call(function["name"], function["arguments"], call.get("id"))
            draft.end_reply()
    return draft.transcript(title)


def _dated(time: Any, date: Any) -> Any:
    is_time_of_day = re.match(r"\d\d?:\d\d", tidy(time))
    return f"{date} {time}" if is_time_of_day else time or date


def _entry(place: str, cells: Json, day_first: bool | None, notes: Notes) -> _Entry:
    time = micros(cells.get("time"), place, day_first) or spreadsheet_micros(cells.get("time"))
    notes.left_out("times that are not a date", time is None and bool(tidy(cells.get("time"))))
    speaker = speaker_in(cells)
    return _Entry(place, role_of(speaker) or role_named(speaker, place), cells, time)


def _ordered(entries: list[_Entry], notes: Notes) -> list[_Entry]:
    """Sort entries by number, else by time, else not at all. Rows that tie keep their order."""
    try:
        keys = [float(tidy(entry.cells.get("order")).replace(",", ".")) for entry in entries]
    except ValueError:
        keys = [entry.micros for entry in entries if entry.micros is not None]
    if len(keys) < len(entries) or keys == sorted(keys):
        return entries
    notes.warn("The rows were out of order, and were sorted by their number or time.")
    if all(one >= following for one, following in pairwise(keys)):
        return entries[::-1]
    return [entries[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]


def _recognises(value: Any) -> bool:
    found = columns_of(tuple(value)) if isinstance(value, dict) else {}
    if not {"role", "content"} <= found.keys():
        return False
    if isinstance(value, Row):
        return True
    # A table that was saved as JSON. Many other objects have a "type" and a "message".
    if not isinstance(value[found["content"]], str):
        return False
    if found["role"].lower() == "type":
        is_role = tidy(value[found["role"]]).lower() in KINDS
        return is_role and {"conversation", "time"} <= found.keys()
    # As a list of messages, it would be read without a look at its tickets or at the options.
    if "conversation" in found:
        has_tickets = column_key(found["conversation"]) not in _IDS_IN_MESSAGE_LISTS
    else:
        has_tickets = any(map(may_name_a_conversation, unread_columns(tuple(value))))
    said = current_options().columns
    return has_tickets or any(column_key(name) in said for name in found.values())


def is_flat_row(value: Json) -> bool:
    """Tell a row such as {"speaker": …, "text": …}, to be read if no other format claims it."""
    found = columns_of(tuple(value))
    is_flat = not any(isinstance(cell, dict | list) for cell in value.values())
    return is_flat and "content" in found and found.get("role", "type").lower() != "type"


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    return (with_own_notes(partial(_transcript, *each)) for each in _conversations(records, notes))


def _is_spring_ai_row(value: Any) -> bool:
    """Tell a row of Spring AI's JDBC table, SPRING_AI_CHAT_MEMORY."""
    row = fields_of(value) if isinstance(value, dict) else {}
    return (
        row.keys() >= _SPRING_AI_COLUMNS
        and "role" not in row
        and str(row["type"]).strip().upper() in ("USER", "ASSISTANT", "SYSTEM", "TOOL")
        and not isinstance(row["content"], dict | list)
    )


def _read_spring_ai(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    for title, entries in _conversations(records, notes):
        if _has_counter_for_times(entries):
            notes.warn(
                "Spring AI 1 rewrites its timestamps at each save, so they gave only the order."
            )
            entries = [entry._replace(micros=None) for entry in entries]
        kept = [entry for entry in entries if entry.role != "tool" or entry.cells["content"]]
        notes.left_out("TOOL rows, which Spring AI saves empty", len(entries) - len(kept))
        yield with_own_notes(partial(_transcript, title, kept))


def _has_counter_for_times(entries: list[_Entry]) -> bool:
    """Tell whether the timestamps go up in equal steps, and so are only a counter."""
    times = [entry.micros or 0 for entry in entries if "order" not in entry.cells]
    return {later - earlier for earlier, later in pairwise(times)} in _COUNTER_STEPS


FORMAT = Format("Table of roles and contents", _recognises, _read)
FORMATS = (Format("Spring AI table", _is_spring_ai_row, _read_spring_ai), FORMAT)
