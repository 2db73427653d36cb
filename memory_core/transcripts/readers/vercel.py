"""The Vercel AI SDK's messages, from version 4: a `UIMessage` has parts, a `ModelMessage` content.

A UI message holds all the steps of a reply. It is split as `convertToModelMessages` splits it.
"""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, Rounds, role_named
from memory_core.transcripts.fields import fields_of, first_field
from memory_core.transcripts.parts import (
    Content,
    as_text,
    attachment,
    leave_out_part,
    standard_call,
    text_part,
)
from memory_core.transcripts.readers import anthropic

_OTEL_KINDS = ("tool_call", "tool_call_response", "blob", "uri")
_MEDIA = ("image", "file", "media", "image-data", "file-data", "image-url", "file-url")
_OUTPUTS = ("text", "json", "error-text", "error-json")
_DENIED = "Tool execution denied."


def _recognises(message: Json) -> bool:
    if "role" not in message or message.get("tool_calls") or "tool_call_id" in message:
        return False
    if message.get("toolInvocations") or message.get("experimental_attachments"):
        return True
    parts, content = message.get("parts"), message.get("content")
    if isinstance(parts, list):
        return any(map(_is_ui_part, parts)) and not any(map(_is_otel_part, parts))
    return isinstance(content, list) and any(map(_is_model_part, content))


def _is_ui_part(part: Any) -> bool:
    match part:
        case {"type": "text" | "reasoning", "text": _} | {"type": "file", "mediaType": _}:
            return True
        case {"type": str(kind)}:
            return kind.startswith(("step-start", "tool-", "dynamic-tool", "data-"))
    return False


def _is_otel_part(part: Any) -> bool:
    return isinstance(part, dict) and (part.get("type") in _OTEL_KINDS or "content" in part)


def _is_model_part(part: Any) -> bool:
    match part:
        case {"type": "reasoning", "text": _} | {"type": "image", "image": _}:
            return True
        case {"type": "file", "mediaType": _} | {"type": "file", "mimeType": _}:
            return True
        case {"type": str(kind)}:
            return kind.startswith(("tool-", "redacted-reasoning"))
    return False


def _add(message: Json, place: str, draft: Draft) -> None:
    role, rounds = role_named(message["role"], place), Rounds(draft)
    draft.end_reply()
    own_parts = []
    for part in _listed_parts(message):
        if part["type"] == "tool-result" and "state" not in part:
            fields = fields_of(part)
            output, failed = _output(fields.get("output", fields.get("result")), draft.notes)
            failed = failed or bool(fields.get("iserror"))
            draft.add_result(output, fields.get("toolcallid"), is_error=failed)
        elif role == "assistant":
            _add_reply_part(part, rounds, draft)
        else:
            own_parts += _content(part, draft.notes)
    if own_parts:
        draft.add_content("user" if role == "tool" else role, own_parts)
    if role == "assistant":
        metadata = fields_of(message.get("metadata"))  # The application's, with customary names.
        usage = first_field(metadata, "usage", "totalusage")
        rounds.end(first_field(metadata, "model", "modelid"), usage)


def _listed_parts(message: Json) -> list[Json]:
    """Return the parts. Version 4 has attachments beside them, and at first had no parts at all."""
    parts, content = message.get("parts"), message.get("content")
    if not parts and isinstance(content, list):
        parts = content
    elif not parts:
        calls = message.get("toolInvocations") or ()
        parts = [{"type": "tool-invocation", "toolInvocation": call} for call in calls]
        parts += [text_part(content)] if content else []
    return [*parts, *({**x, "type": "file"} for x in message.get("experimental_attachments") or ())]


def _add_reply_part(part: Json, rounds: Rounds, draft: Draft) -> None:
    kind = part["type"]
    if kind == "step-start":
        rounds.add_results()
        draft.end_reply()
    elif kind == "reasoning":
        options = part.get("providerOptions") or part.get("providerMetadata") or {}
        claude = options.get("anthropic") or {}
        text, signature = part.get("text", part.get("reasoning")), claude.get("signature")
        rounds.add_reasoning(
            text, signature and anthropic.SIGNER, signature or part.get("signature")
        )
        draft.add_reasoning("encrypted", anthropic.SIGNER, data=claude.get("redactedData"))
    elif kind == "redacted-reasoning":
        draft.add_reasoning("encrypted", data=part.get("data"))
    elif kind == "tool-invocation" and (call := part.get("toolInvocation")):
        result = as_text(call["result"]) if "result" in call else None
        rounds.add_call(call["toolName"], call.get("args"), call.get("toolCallId"), result)
    elif "state" in part and (kind.startswith("tool-") or kind == "dynamic-tool"):
        _add_ui_call(part, rounds, draft.notes)
    elif kind == "tool-call":
        call = standard_call(part)
        draft.add_call(call["function"]["name"], call["function"]["arguments"], call["id"])
    else:
        rounds.add_content(_content(part, draft.notes))


def _add_ui_call(part: Json, rounds: Rounds, notes: Notes) -> None:
    state = part["state"]
    if state == "input-streaming":
        notes.left_out("tool calls that were cut off")
        return
    result = {
        "output-available": as_text(part.get("output")),
        "output-error": as_text(part.get("errorText")),
        "output-denied": (part.get("approval") or {}).get("reason") or _DENIED,
    }.get(state)
    name = part.get("toolName") or part["type"].removeprefix("tool-")
    arguments = part.get("input", part.get("rawInput"))
    rounds.add_call(name, arguments, part.get("toolCallId"), result, state != "output-available")


def _output(output: Any, notes: Notes) -> tuple[Content, bool]:
    """Convert a tool's result, and tell whether it is an error."""
    match output:
        case {"type": "content", "value": list(parts)}:
            return [each for part in parts for each in _content(part, notes)], False
        case {"type": "execution-denied"}:
            return output.get("reason") or _DENIED, True
        case {"type": str(kind), "value": value} if kind in _OUTPUTS:
            return as_text(value), kind.startswith("error")
    return as_text(output), False


def _content(part: Json, notes: Notes) -> list[Json]:
    kind = part["type"]
    if kind == "text":
        return [text_part(part["text"])]
    if kind in _MEDIA:
        mime = first_field(part, "mediaType", "mimeType", "contentType") or kind
        return [attachment(mime, first_field(part, "url", "data", "image"))]
    leave_out_part(part, notes)
    return []


DIALECT = Dialect("Vercel AI SDK messages", _recognises, _add)
