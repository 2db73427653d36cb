"""Files of request bodies, of lists of messages, or of single messages, in any dialect."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from memory_core.messages import excerpt
from memory_core.transcripts import bodies
from memory_core.transcripts.base import Format, Notes, Record, Row, Transcript, with_own_notes
from memory_core.transcripts.draft import Dialect, Draft
from memory_core.transcripts.options import current_options
from memory_core.transcripts.readers import llamaindex, responses
from memory_core.transcripts.readers.table import group_by_conversation
from memory_core.transcripts.readers.table_columns import columns_of, role_of, tidy, unread_columns
from memory_core.transcripts.readers.table_groups import Groupings
from memory_core.transcripts.times import DateOrder

_CONVERSATIONS = ("conversation_id", "conversationId", "session_id", "sessionId", "thread_id")
_OF_A_MESSAGE = ("type", "object", "phase", "refusal", "run_id", "response_id", "request_id")


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    rest, dates = iter(records), DateOrder()
    record = next(rest, None)
    if record and _is_message(record.value):
        following: list[Record] = []
        yield from _from_messages(_until_a_body(chain([record], rest), following), dates)
        record = next(iter(following), None)
    for place, body in chain([record] if record else [], rest):
        yield with_own_notes(partial(_from_body, body, place, dates))


def _is_message(value: Any) -> bool:
    is_newer_item = responses.may_be_item(value) and not bodies.list_key(value)
    return is_newer_item or bodies.dialect_of(value) is not None


def _until_a_body(records: Iterator[Record], following: list[Record]) -> Iterator[Record]:
    """Yield records up to the first whole conversation, and put that one in `following`.

    A first line too long to see whole is taken for the outer list, and other lines may follow it.
    """

    for record in records:
        value = record.value
        if isinstance(value, list) or (isinstance(value, dict) and bodies.list_key(value)):
            following.append(record)
            return
        yield record


def _from_body(body: Any, place: str, dates: DateOrder, notes: Notes) -> Transcript:
    return bodies.read_request(_in_order(body, notes), place, notes, dates)


def _from_messages(records: Iterable[Record], dates: DateOrder) -> Iterator[Transcript]:
    for title, items in group_by_conversation(records, _conversation):
        if not title:
            _ask_about_tickets(items)
        yield with_own_notes(partial(_from_items, title, items, dates))


def _from_items(title: str, items: list[Record], dates: DateOrder, notes: Notes) -> Transcript:
    if _is_newest_first([item for _, item in items], notes):
        items.reverse()
    draft = Draft(notes)
    bodies.add_messages(items, draft, dates=dates)
    return draft.transcript(title)


def _conversation(message: Any) -> Any:
    if not isinstance(message, dict):
        return None
    said = columns_of(tuple(message)).get("conversation") if current_options().columns else None
    given = map(message.get, (said, *_CONVERSATIONS) if said else _CONVERSATIONS)
    return next((each for each in given if each is not None), None)


def _ask_about_tickets(items: list[Record]) -> None:
    """Ask about a field that may divide the messages, as in a table that was saved as JSON."""
    groupings = Groupings()
    for place, item in items:
        if isinstance(item, dict) and "role" in item and len(item) > 2:
            names = (name for name in unread_columns(tuple(item)) if name not in _OF_A_MESSAGE)
            speaker = tidy(item["role"])
            groupings.see(place, {name: item[name] for name in names}, speaker, role_of(speaker))
    if question := groupings.question():
        raise question


def _in_order(body: Any, notes: Notes) -> Any:
    """Put a page of the Responses API's listing in order, oldest item first."""
    if not isinstance(body, dict) or bodies.list_key(body) != "data":
        return body
    if body.get("has_more"):
        notes.warn('The listing has "has_more", so the file holds only a part of the conversation.')
    return {**body, "data": body["data"][::-1]} if _is_newest_first(body["data"], notes) else body


def _is_newest_first(items: list[Any], notes: Notes) -> bool:
    backwards = bool(items) and responses.is_newest_first(items)
    if backwards:
        notes.warn("The items were listed newest first, and were turned round.")
    elif backwards is None:
        notes.warn('The items were taken as oldest first; the API lists them so with order="asc".')
    return bool(backwards)


def _recognises(dialect: Dialect, value: Any) -> bool:
    """Tell whether a record is in this dialect.

    A row with a role and no content would pass for a message, but its table lacks a column.
    """
    is_half_a_message = isinstance(value, Row) and bodies.dialect_of(value) is not None
    return not is_half_a_message and dialect in bodies.dialects_in(value)


def _read_chat_stores(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    for place, record in records:
        notes.left_out("entries that are not conversations", not llamaindex.stored_chats(record))
        for key, messages in llamaindex.stored_chats(record).items():
            body = {"title": key, "messages": messages}
            where = f'{place}, "{excerpt(key, 40)}"'
            yield with_own_notes(partial(bodies.read_request, body, where))


FORMATS = (
    Format("LlamaIndex chat store", lambda x: bool(llamaindex.stored_chats(x)), _read_chat_stores),
    *(Format(each.name, partial(_recognises, each), _read) for each in bodies.DIALECTS),
)
