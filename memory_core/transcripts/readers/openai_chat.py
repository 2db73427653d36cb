"""OpenAI's chat messages, which pass through unchanged but for how roles and calls are spelt."""

from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import KINDS, excerpt
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import standard_call

_OTHER_NAMES = {"human": "user", "ai": "assistant", "model": "assistant"}
_PARTS = ("text", "image_url", "input_audio", "file", "refusal")
_AGENTS_NOTES = ("agent", "message_type", "thought", "action", "is_demo", "extra")
_USAGE_NOTES = ("usage", "usage_metadata", "usageMetadata", "token_usage", "response_metadata")


def _add(message: Json, place: str, draft: Draft) -> None:
    if "role" not in message:
        message = {key.strip().lower(): value for key, value in message.items()}
    if isinstance(message.get("role"), str):
        role = message["role"].strip().lower()
        role = _OTHER_NAMES.get(role, role)
        message = {**message, "role": role if role in KINDS else role_named(message["role"], place)}
    if "parts" in message and "content" not in message:
        raise InvalidInput(f'{place} has no content, and "parts" in no format that can be read.')
    if len(message) > 2:
        message = _with_standard_calls(message)
    if message.get("tool_calls") and isinstance(parts := message.get("content"), list):
        # LangChain's tracers list a call both ways.
        message = message | {"content": [part for part in parts if not _is_call(part)] or None}
    _note_unknown_parts(message.get("content"), draft.notes)
    message = _with_notes_aside(message)
    ids = message.get("tool_call_ids") if message.get("role") == "tool" else None
    if ids and isinstance(ids, list) and not message.get("tool_call_id"):
        _add_swe_agent_result(message, draft)
    else:
        draft.add_message_with_ids(message)


def _with_standard_calls(message: Json) -> Json:
    """Put calls and their ids where OpenAI has them, from where frameworks and tracers do."""
    extra = message.get("additional_kwargs")
    extra = extra if isinstance(extra, dict) else {}
    moved = {}
    calls = message.get("tool_calls") or message.get("toolCalls") or extra.get("tool_calls")
    if calls and isinstance(calls, list):
        moved["tool_calls"] = [standard_call(x) if isinstance(x, dict) else x for x in calls]
    id = message.get("toolCallId") or extra.get("tool_call_id")
    if id and not message.get("tool_call_id"):
        moved["tool_call_id"] = id
    if not moved:
        return message
    copies = (
        "toolCalls",
        "toolCallId",
        "additional_kwargs" if extra.keys() <= moved.keys() else "",
    )
    return {key: value for key, value in message.items() if key not in copies} | moved


def _is_call(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in ("tool_use", "tool_call")


def _with_notes_aside(message: Json) -> Json:
    """Move what was logged beside a message, such as its usage, to a field that is never sent."""
    keys: tuple[str, ...]
    match message:
        case {"message_type": _, "agent": _} | {"extra": {"response": dict()}}:
            keys = _AGENTS_NOTES
        case {"role": "assistant"} if not message.keys().isdisjoint(_USAGE_NOTES):
            keys = ("model",)
        case _:
            return message
    notes = moved = {key: message[key] for key in (*keys, *_USAGE_NOTES) if key in message}
    if (own := message.get("attributes")) is not None:
        notes = (own if isinstance(own, dict) else {"attributes": own}) | notes
    return {k: v for k, v in message.items() if k not in moved} | {"attributes": notes}


def _add_swe_agent_result(message: Json, draft: Draft) -> None:
    """Add a result that lists the calls it answers. Its text goes to the first of them."""
    first, *others = message["tool_call_ids"]
    fields = {key: value for key, value in message.items() if key != "tool_call_ids"}
    draft.add_message(fields | {"tool_call_id": first})
    for id in others:
        draft.add_message({"role": "tool", "content": "", "tool_call_id": id})


def _note_unknown_parts(content: Any, notes: Notes) -> None:
    for part in content if isinstance(content, list) else ():
        if isinstance(part, dict) and part.get("type") not in _PARTS:
            notes.warn(
                f"Parts of the type {excerpt(str(part.get('type')), 40)!r} are not OpenAI's, and "
                "were kept as they are."
            )


def _recognises(message: Json) -> bool:
    return "role" in message or any(key.strip().lower() == "role" for key in message)


DIALECT = Dialect("OpenAI chat", _recognises, _add)
