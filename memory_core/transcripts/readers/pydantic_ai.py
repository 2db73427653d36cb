"""Pydantic AI's requests and responses, as `all_messages_json` writes them."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft
from memory_core.transcripts.fields import without_none
from memory_core.transcripts.parts import as_text, leave_out_part, media_part, text_part
from memory_core.transcripts.readers import anthropic, gemini, responses
from memory_core.transcripts.times import micros

_SIGNERS = {"anthropic": anthropic.SIGNER, "google": gemini.SIGNER, "openai": responses.SIGNER}
_FILES = ("binary", "image-url", "audio-url", "video-url", "document-url", "uploaded-file")
# The framework's own records, which no model is sent.
_BOOKKEEPING = ("instruction-baseline", "instruction-digest", "model-settings-delta")
_FROM_URL_SAFE = str.maketrans("-_", "+/")


def _recognises(message: Json) -> bool:
    match message:
        case {"kind": "request" | "response", "parts": list()} | {"parts": [{"part_kind": _}, *_]}:
            return True
    return False


def _add(message: Json, place: str, draft: Draft) -> None:
    draft.end_reply()
    if message["kind"] == "response":
        for part in message["parts"]:
            _add_response_part(part, draft)
        draft.keep_usage(message.get("model_name"), _usage(message.get("usage") or {}))
        draft.end_reply()
        return
    instructions = message.get("instructions")
    # Results first, since they must follow their call directly.
    for part in sorted(message["parts"], key=lambda part: not _is_result(part)):
        draft.set_origin(place, micros(part.get("timestamp") or message.get("timestamp"), place))
        if instructions and part["part_kind"] == "user-prompt":
            draft.add_instructions(instructions)
        _add_request_part(part, draft)
    if instructions:
        draft.add_instructions(instructions)


def _is_result(part: Json) -> bool:
    return part["part_kind"] in ("tool-return", "retry-prompt") and bool(part.get("tool_name"))


def _add_request_part(part: Json, draft: Draft) -> None:
    kind, content = part["part_kind"], part.get("content")
    if _is_result(part):
        _add_result(part, draft)
    elif kind in ("system-prompt", "instruction-delta") and content:
        draft.add_content("system", content)
    elif kind == "user-prompt":
        draft.add_content("user", _parts(content, draft.notes))
    elif kind in ("retry-prompt", "retry-feedback"):
        draft.add_content("user", as_text(content))
    elif kind == "speech" and part.get("transcript"):
        draft.add_content("user", part["transcript"])
    elif kind not in _BOOKKEEPING:
        leave_out_part({"type": kind}, draft.notes)


def _add_response_part(part: Json, draft: Draft) -> None:
    kind = part["part_kind"]
    if kind in ("text", "file"):
        draft.add_content("assistant", _parts(part["content"], draft.notes))
    elif kind == "thinking":
        signer = _SIGNERS.get(str(part.get("provider_name")).partition("-")[0])
        if part.get("id") == "redacted_thinking" or signer == responses.SIGNER:
            draft.add_reasoning("text", text=part.get("content"))
            draft.add_reasoning("encrypted", signer, data=part.get("signature"))
        else:
            text, signature = part.get("content"), part.get("signature")
            draft.add_reasoning("text", signer, text=text, signature=signature)
    elif kind in ("tool-call", "builtin-tool-call"):
        draft.add_call(part["tool_name"], part.get("args"), part.get("tool_call_id"))
    elif kind == "builtin-tool-return":
        _add_result(part, draft)
    elif kind == "speech" and part.get("transcript"):
        draft.add_content("assistant", part["transcript"])
    else:
        leave_out_part({"type": kind}, draft.notes)


def _add_result(part: Json, draft: Draft) -> None:
    """Add what a tool returned: data of its own, files, or a list of both."""
    content = part.get("content")
    listed = content if isinstance(content, list) else [content]
    items = [x if _is_file(x) else as_text(x) for x in listed]
    output = _parts(items, draft.notes) if any(map(_is_file, listed)) else as_text(content)
    failed = part["part_kind"] == "retry-prompt" or part.get("outcome") in ("failed", "retried")
    draft.add_result(output, part.get("tool_call_id"), part.get("tool_name"), is_error=failed)


def _is_file(item: Any) -> bool:
    return isinstance(item, dict) and item.get("kind") in _FILES and "media_type" in item


def _parts(content: Any, notes: Notes) -> list[Json]:
    parts = []
    for item in content if isinstance(content, list) else [content]:
        match item:
            case str(text) | {"kind": "text-content" | "structured-content", "content": str(text)}:
                parts.append(text_part(text))
            case {"kind": "binary", "data": str(data)}:
                parts.append(media_part(item.get("media_type"), data.translate(_FROM_URL_SAFE)))
            case {"kind": kind, "url": str(address)} | {"kind": kind, "file_id": str(address)}:
                parts.append(media_part(item.get("media_type") or kind, None, address))
            case {"kind": "cache-point"}:
                pass
            case _:
                leave_out_part({"type": item["kind"]}, notes)
    return parts


def _usage(usage: Json) -> Json:
    """Rename the counts as OpenAI's, whose input includes the cache too. Zero is "not reported"."""
    return without_none(
        prompt_tokens=usage.get("input_tokens") or usage.get("request_tokens") or None,
        completion_tokens=usage.get("output_tokens") or usage.get("response_tokens") or None,
        cached_tokens=usage.get("cache_read_tokens") or None,
        cache_write_tokens=usage.get("cache_write_tokens") or None,
    )


DIALECT = Dialect("Pydantic AI messages", _recognises, _add, reads_usage=True)
