"""LangChain's messages, as `messages_to_dict`, `dumpd` or `model_dump` writes them."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import media_part
from memory_core.transcripts.readers import anthropic, gemini, responses

_KINDS = ("human", "ai", "system", "tool", "function", "chat", "remove")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_SIGNERS = {
    "anthropic": anthropic.SIGNER,
    "google_genai": gemini.SIGNER,
    "google_vertexai": gemini.SIGNER,
    "openai": responses.SIGNER,
}


def _kind_and_fields(message: Json) -> tuple[str, Any]:
    match message:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": fields}:
            pass
        case {"type": str(kind), "data": fields}:
            pass
        case {"type": str(kind), "content": _} if message.get("role") is None or kind == "chat":
            fields = message
        case _:
            return "", None
    return kind.strip().lower().removesuffix("chunk").removesuffix("message"), fields


def _recognises(message: Json) -> bool:
    kind, fields = _kind_and_fields(message)
    return kind in _KINDS and isinstance(fields, dict)


def _add(message: Json, place: str, draft: Draft) -> None:
    kind, fields = _kind_and_fields(message)
    if kind == "remove":
        draft.notes.left_out("LangChain's markers of removed messages")
        return
    role = role_named(fields["role"] if kind == "chat" else kind, place)
    content = fields.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    draft.end_reply()
    if role == "assistant":
        _add_reply(fields, blocks, draft)
    elif role == "tool":
        draft.notes.left_out(
            "tools' artifacts, which no model is sent", bool(fields.get("artifact"))
        )
        failed = fields.get("status") == "error"
        output = anthropic.result_parts(list(map(_standard, blocks)), draft.notes)
        draft.add_result(output, fields.get("tool_call_id"), fields.get("name"), is_error=failed)
    else:
        # LangChain has no class for a developer message, and marks a system message instead.
        if (fields.get("additional_kwargs") or {}).get("__openai_role__") == "developer":
            role = "developer"
        parts = anthropic.parts_of(list(map(_standard, blocks)), draft.notes)
        draft.add_content(role, parts, name=fields.get("name"))
    draft.end_reply()


def _add_reply(fields: Json, blocks: list[Any], draft: Draft) -> None:
    extra = fields.get("additional_kwargs") or {}
    calls = _calls(fields, extra)
    signer = _SIGNERS.get(str((fields.get("response_metadata") or {}).get("model_provider")))
    draft.add_content("assistant", "", name=fields.get("name"), refusal=extra.get("refusal"))
    draft.add_reasoning("text", text=extra.get("reasoning_content"))
    for block in blocks:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "reasoning":
            signature = (block.get("extras") or {}).get("signature")
            draft.add_reasoning("text", signer, text=block.get("reasoning"), signature=signature)
            draft.add_reasoning("encrypted", responses.SIGNER, data=block.get("encrypted_content"))
            for part in block.get("summary") or ():
                draft.add_reasoning("summary", summary=part["text"])
        elif kind == "thinking" and signer:
            draft.add_reasoning(
                "text", signer, text=block.get("thinking"), signature=block.get("signature")
            )
        elif kind in _CALL_BLOCKS and calls:
            continue  # The provider's own form of a call that is also listed.
        elif kind in ("thinking", "redacted_thinking", "tool_use"):
            anthropic.add_block(block, draft)
        elif kind == "tool_call":
            draft.add_call(block["name"], block.get("args"), block.get("id"))
        else:
            draft.add_content("assistant", anthropic.parts_of([_standard(block)], draft.notes))
    for call in calls:
        draft.add_call(call["name"], call.get("args", call.get("arguments")), call.get("id"))


def _calls(fields: Json, extra: Json) -> list[Json]:
    invalid = [
        {**call, "name": call.get("name") or "unnamed"}
        for call in fields.get("invalid_tool_calls") or ()
    ]
    if calls := [*(fields.get("tool_calls") or ()), *invalid]:
        return calls
    # Older releases kept only what OpenAI sent.
    if extra.get("function_call"):
        return [extra["function_call"]]
    return [{**call["function"], "id": call.get("id")} for call in extra.get("tool_calls") or ()]


def _standard(block: Any) -> Any:
    """Turn LangChain's own block of media into OpenAI's part, and leave any other as it is."""
    match block:
        case {"type": "image" | "audio" | "video" | "file" | "media" as kind} if not (
            block.keys() & {"source", "file", "text"}
        ):
            data = block.get("base64") or block.get("data")
            address = block.get("url") or block.get("file_id") or block.get("file_uri")
            return media_part(block.get("mime_type") or kind, data, address)
    return block


DIALECT = Dialect("LangChain messages", _recognises, _add)
