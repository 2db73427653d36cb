"""A session of the pi coding agent: a header, and then an entry on each line.

From version 2 on the entries form a tree, and the conversation is the branch that ends the file.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.draft import Draft
from memory_core.transcripts.fields import as_id
from memory_core.transcripts.parts import Content, leave_out_part, media_part, text_part
from memory_core.transcripts.readers import anthropic
from memory_core.transcripts.readers.sessions.session import (
    ABANDONED,
    LOST_PARENT,
    Sent,
    Session,
    leave_out_kind,
    objects_in,
    skipping_faults,
    summary,
)

# Settings and bookmarks, which no model is sent.
_UNSENT = ("model_change", "thinking_level_change", "label", "session_info", "custom")
_COMPACTED = "The conversation history before this point was compacted into the following summary:"
_BRANCHED = "The following is a summary of a branch that this conversation came back from:"


def _is_header(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "session" and "cwd" in value


def _recognises(value: Any) -> bool:
    match value:
        case {"type": "message", "timestamp": str(), "message": {"role": _, "timestamp": int()}}:
            return True
        case {
            "type": "message",
            "id": _,
            "parentId": _,
            "timestamp": str(),
            "message": {"role": _},
        }:
            return True
    return _is_header(value)


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    header: Json = {}
    entries: list[Record] = []
    for record in objects_in(records, notes):
        if _is_header(record.value):
            if entries:
                yield _session(header, entries)
            header, entries = record.value, []
        else:
            # Version 1 has no ids, and refers to an entry by its number.
            entries.append(Record(record.place, {"id": len(entries) + 1} | record.value))
    yield _session(header, entries)


def _session(header: Json, entries: list[Record]) -> Transcript:
    notes = Notes()
    session, title = Session("A pi session", notes), None
    ids = {as_id(entry.get("id")) for _, entry in entries}
    for place, entry in _last_branch(entries, notes):
        if entry.get("type") == "session_info":
            title = entry.get("name")
        parent = as_id(entry.get("parentId"))
        is_orphan = parent is not None and parent not in ids
        if is_orphan:
            notes.warn(LOST_PARENT)
        # A compaction that keeps all from a lost entry on keeps all from its child on.
        session.begin(entry["id"], parent if is_orphan else None)
        with skipping_faults(notes):
            _add_entry(entry, place, session)
    return session.transcript(title, [header.get("id")])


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
    notes.left_out(ABANDONED, len(entries) - len(branch))
    return branch[::-1]


def _add_entry(entry: Json, place: str, session: Session) -> None:
    match entry["type"]:
        case "message" | "custom_message" as kind:
            message = entry["message"] if kind == "message" else entry | {"role": "custom"}
            began = message.get("timestamp")
            session.add(place, entry.get("timestamp") or began, partial(_add_message, message))
            session.report(message.get("model"), message.get("usage"), began)
        case "compaction":
            text = f"{_COMPACTED}\n\n<summary>\n{entry['summary']}\n</summary>"
            session.compact([summary(text), *_kept(entry, session)])
        case "branch_summary":
            text = f"{_BRANCHED}\n\n<summary>\n{entry['summary']}</summary>"
            session.compact([*session.window(), summary(text)])
        case kind if kind not in _UNSENT:
            leave_out_kind(kind, session.notes)


def _kept(compaction: Json, session: Session) -> Iterable[Sent]:
    if "retainedTail" not in compaction:
        first = compaction.get("firstKeptEntryId", compaction.get("firstKeptEntryIndex"))
        return session.since(first)
    copies = Draft(Notes())
    for message in compaction["retainedTail"]:
        _add_message(message, copies)
        copies.end_reply()
    return session.find(copies.transcript().messages)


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
            leave_out_kind(role, draft.notes, "messages of the role")


def _add_reply(message: Json, draft: Draft) -> None:
    draft.add_content("assistant", "")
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


FORMAT = Format("pi session", _recognises, _read, skips_broken_lines=True)
