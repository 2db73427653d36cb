"""Messages of typed parts, as OpenTelemetry's GenAI conventions write them."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import Content, as_text, leave_out_part, media_part, text_part

_CONTENT_KINDS = ("text", "blob", "uri", "file")


def _recognises(message: Json) -> bool:
    parts = message.get("parts")
    return (
        isinstance(parts, list)
        and "role" in message
        and "content" not in message
        and bool(parts)
        and all(isinstance(part, dict) and isinstance(part.get("type"), str) for part in parts)
    )


def _call_id(part: Json) -> Any:
    """Return a call's id. Microsoft's Agent Framework lists the run's id before it."""
    id = part.get("id")
    return id[-1] if isinstance(id, list) and id else id


def _add(message: Json, place: str, draft: Draft) -> None:
    role, name = role_named(message["role"], place), message.get("name")
    draft.end_reply()
    own_parts = []
    for part in message["parts"]:
        if part["type"] == "tool_call_response":
            response = _response(part.get("response", part.get("result")), draft.notes)
            draft.add_result(response, _call_id(part), None if part.get("id") else part.get("name"))
        elif part["type"] == "tool_call":
            draft.add_call(part["name"], part.get("arguments"), _call_id(part))
        elif part["type"] in ("reasoning", "thinking"):
            draft.add_reasoning("text", text=part.get("content") or part.get("thinking"))
        elif part["type"] == "redacted_thinking":
            draft.add_reasoning("encrypted", data=part.get("data"))
        elif role == "assistant":
            draft.add_content(role, _content(part, draft.notes), name=name)
        else:
            own_parts += _content(part, draft.notes)
    # After the results, which must follow their call directly.
    if own_parts and role == "tool":
        draft.add_result(own_parts, tool=name)
    elif own_parts:
        draft.add_content(role, own_parts, name=name)
    draft.end_reply()


def _response(response: Any, notes: Notes) -> Content:
    """Convert what a tool returned: parts like a message's, or else data of its own."""
    listed = response if isinstance(response, list) else []
    if listed and all(isinstance(x, dict) and x.get("type") in _CONTENT_KINDS for x in listed):
        return [converted for part in listed for converted in _content(part, notes)]
    return as_text(response)


def _content(part: Json, notes: Notes) -> list[Json]:
    mime = part.get("mime_type") or part.get("modality")
    match part:
        case {"type": "text" | "transcription" | "compaction", "content": str(text)}:
            return [text_part(text)]
        case {"type": "text", "text": str(text)}:
            return [text_part(text)]
        case {"type": "blob" | "binary", "content": str(data)}:
            return [media_part(mime or part.get("media_type"), data)]
        case {"type": "image-url", "url": str(address)}:
            return [media_part("image", None, address)]
        case {"type": "uri", "uri": str(address)} | {"type": "file", "file_id": str(address)}:
            return [media_part(mime, None, address)]
    leave_out_part(part, notes)
    return []


DIALECT = Dialect("OpenTelemetry messages", _recognises, _add)
