"""A session of the pi coding agent: a header, and then an entry on each line.

From version 2 on the entries form a tree, and the conversation is the branch that ends the file.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import excerpt
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.draft import Draft, shaped_as
from memory_core.transcripts.fields import as_id
from memory_core.transcripts.parts import Content, leave_out_part, media_part, text_part
from memory_core.transcripts.readers import anthropic
from memory_core.transcripts.times import micros
from memory_core.transcripts.usage import reported_usage

# Settings and bookmarks, which no model is sent.
_UNSENT = ("model_change", "thinking_level_change", "label", "session_info", "custom")


def _is_header(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "session" and "cwd" in value


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    header: Json = {}
    entries: list[Record] = []
    for record in records:
        if _is_header(record.value):
            if entries:
                yield _session(header, entries, notes)
            header, entries = record.value, []
        elif isinstance(record.value, dict):
            entries.append(record)
        else:
            notes.left_out("lines that cannot be read")
    yield _session(header, entries, notes)


def _session(header: Json, entries: list[Record], notes: Notes) -> Transcript:
    notes.warn("A pi session lacks the system prompt and the tool definitions that were sent.")
    draft, title = Draft(notes), None
    for place, entry in _last_branch(entries, notes):
        if entry.get("type") == "session_info":
            title = entry.get("name")
        try:
            with shaped_as(place, "an entry"):
                _add_entry(entry, place, draft)
        except InvalidInput:
            notes.left_out("lines that cannot be read")
    return draft.transcript(title, ids=[header.get("id")])


def _last_branch(entries: list[Record], notes: Notes) -> list[Record]:
    """Walk back from the last entry. One whose parent is lost follows the line before it."""
    places = {as_id(entry.get("id")): at for at, (_, entry) in enumerate(entries)}
    branch, at = [], len(entries) - 1
    while at >= 0:
        branch.append(entries[at])
        parent = entries[at].value.get("parentId", "")
        if parent is None:
            break
        at = min(places.get(as_id(parent) or "", at), at - 1)
    notes.left_out("entries on abandoned branches", len(entries) - len(branch))
    return branch[::-1]


def _add_entry(entry: Json, place: str, draft: Draft) -> None:
    kind = entry["type"]
    if kind not in ("message", "custom_message"):
        what = f"entries of the type {excerpt(str(kind), 40)!r}"
        draft.notes.left_out(what, kind not in _UNSENT)
        return
    message = entry["message"] if kind == "message" else entry | {"role": "custom"}
    # Built and checked alone, so that a fault leaves nothing of it in the conversation.
    alone = Draft(draft.notes)
    _add_message(message, alone)
    began = micros(message.get("timestamp"))
    draft.set_origin(place, micros(entry.get("timestamp")) or began)
    for each in alone.transcript().messages:
        draft.add_message(each)
        draft.add_usage(reported_usage(message.get("usage"), message.get("model"), began))


def _add_message(message: Json, draft: Draft) -> None:
    match message["role"]:
        case "assistant" if message.get("stopReason") in ("aborted", "error"):
            draft.notes.left_out("replies that were cut off, which pi does not send again")
        case "assistant":
            _add_reply(message, draft)
        case "toolResult":
            output = _content(message["content"], draft.notes)
            draft.add_result(output, message["toolCallId"], is_error=message.get("isError"))
        case "user" | "custom" | "hookMessage":
            draft.add_content("user", _content(message["content"], draft.notes))
        case "bashExecution" if message.get("excludeFromContext"):
            draft.notes.left_out("commands that the user kept from the model")
        case "bashExecution":
            output = f"```\n{message['output']}\n```" if message.get("output") else "(no output)"
            draft.add_content("user", f"Ran `{message['command']}`\n{output}")
        case role:
            draft.notes.left_out(f"messages of the role {excerpt(str(role), 40)!r}")


def _add_reply(message: Json, draft: Draft) -> None:
    # Under "attributes" they are stored with an import, and never sent.
    kept = {key: message[key] for key in ("model", "usage") if key in message}
    draft.add_content("assistant", "", attributes=kept)
    for block in message["content"]:
        if block["type"] == "toolCall":
            draft.add_call(block["name"], block.get("arguments"), block["id"])
        elif block["type"] == "thinking":
            is_signed = message.get("api") == "anthropic-messages"
            signature = block.get("thinkingSignature") if is_signed else None
            draft.add_reasoning(
                "text", anthropic.SIGNER, text=block["thinking"], signature=signature
            )
        else:
            draft.add_content("assistant", _content([block], draft.notes))


def _content(blocks: Any, notes: Notes) -> Content:
    if isinstance(blocks, str):
        return blocks
    parts = []
    for block in blocks:
        if block["type"] == "text":
            parts.append(text_part(block["text"]))
        elif block["type"] == "image":
            parts.append(media_part(block.get("mimeType") or "image", block["data"]))
        else:
            leave_out_part(block, notes)
    return parts


FORMAT = Format("pi session", _is_header, _read, skips_broken_lines=True)
