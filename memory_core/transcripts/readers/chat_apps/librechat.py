"""LibreChat's export of a conversation, as JSON (a list or a tree) or as CSV (a message a row)."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript, with_own_notes
from memory_core.transcripts.draft import Draft, Rounds, shaped_as
from memory_core.transcripts.parts import as_text, leave_out_part, message_text
from memory_core.transcripts.readers.chat_apps.exports import ABANDONED, FAILED, branch_to
from memory_core.transcripts.times import micros

_WHAT = "a LibreChat conversation"


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "isCreatedByUser" in value and "role" not in value


def _is_conversation(value: Any) -> bool:
    match value:
        case {"messages": [first, *_]} | {"messagesTree": [first, *_]}:
            return isinstance(first, dict) and "isCreatedByUser" in first
    return False


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    loose: dict[str, Record] = {}
    for place, value in records:
        if _is_conversation(value):
            yield with_own_notes(partial(_transcript, value, place))
        elif _is_message(value):
            id = value.get("conversationId")
            empty = Record(
                place.rpartition(", ")[0] or place, {"conversationId": id, "messages": []}
            )
            loose.setdefault(str(id), empty).value["messages"].append(value)
        else:
            notes.left_out("entries that are not conversations")
    for place, conversation in loose.values():
        yield with_own_notes(partial(_transcript, conversation, place))


def _transcript(conversation: Json, place: str, notes: Notes) -> Transcript:
    draft = Draft(notes)
    with shaped_as(place, _WHAT):
        options = conversation.get("options") or {}
        if system := options.get("promptPrefix") or options.get("system"):
            draft.set_origin(place)
            draft.add_content("system", message_text(system, place))
        messages = list(_flattened(conversation.get("messagesTree") or conversation["messages"]))
        branch = _shown_branch(messages, place)
    notes.left_out(ABANDONED, len(messages) - len(branch))
    for number, message in enumerate(branch, 1):
        where = f"{place}, message {number}"
        with shaped_as(where, _WHAT):
            draft.set_origin(where, micros(message.get("createdAt"), where))
            _add_message(message, where, draft)
    return draft.transcript(conversation.get("title"), ids=[conversation.get("conversationId")])


def _flattened(messages: list[Json]) -> Iterator[Json]:
    """Yield each message before its children. A long conversation is too deep for recursion."""
    waiting = messages[::-1]
    while waiting:
        yield (message := waiting.pop())
        waiting += (message.get("children") or [])[::-1]


def _shown_branch(messages: list[Json], place: str) -> list[Json]:
    """Follow the newest alternative at each fork, as LibreChat does on opening a conversation."""
    nodes = {message.get("messageId"): message for message in messages}
    if len(nodes) < len(messages) or not any(x.get("parentMessageId") in nodes for x in messages):
        return messages
    return branch_to(messages[-1].get("messageId"), nodes, "parentMessageId", place)


def _is_set(flag: Any) -> bool:
    return str(flag).strip().lower() in ("true", "1")


def _add_message(message: Json, place: str, draft: Draft) -> None:
    text, parts = message_text(message.get("text"), place), message.get("content") or ()
    files = [*(message.get("files") or ()), *(message.get("attachments") or ())]
    draft.notes.left_out("attachments", len(files))
    if _is_set(message["isCreatedByUser"]):
        draft.add_content("user", text or "\n".join(_text(x) for x in parts if x and "text" in x))
    elif _is_set(message.get("error")):
        draft.notes.left_out(FAILED)
    elif not text and not parts:
        draft.notes.left_out("hidden or empty messages")
    else:
        rounds = Rounds(draft)
        for part in filter(None, parts or [{"type": "text", "text": text}]):
            _add_part(part, rounds, draft.notes)
        rounds.end(message.get("model"))


def _add_part(part: Json, rounds: Rounds, notes: Notes) -> None:
    match part:
        case {"type": "text"}:
            rounds.add_content(_text(part))
        case {"type": "think"}:
            rounds.add_reasoning(_text(part, "think"))
        case {"tool_call": {"function": {"name": name} as call}} | {
            "tool_call": {"name": name} as call
        }:
            result = None if call.get("output") is None else as_text(call["output"])
            arguments = call.get("args", call.get("arguments"))
            rounds.add_call(name, arguments, part["tool_call"].get("id"), result)
        case _:
            leave_out_part(part, notes)


def _text(part: Json, key: str = "text") -> str:
    given = part.get(key)
    return as_text(given.get("value") if isinstance(given, dict) else given)


FORMAT = Format("LibreChat export", lambda x: _is_conversation(x) or _is_message(x), _read)
