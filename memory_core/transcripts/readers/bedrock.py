"""The messages of Amazon Bedrock's Converse API, in which a block's only key names its kind."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import as_text, leave_out_part, media_part, text_part

_MEDIA = {"image": "image", "video": "video", "audio": "audio", "document": "application"}
_BLOCKS = {"text", "toolUse", "toolResult", "reasoningContent", "guardContent", "cachePoint"}
_BLOCKS |= {"citationsContent", *_MEDIA}


def tools_in(body: Json) -> list[Any]:
    """Return a request's tool definitions, each with its name and schema at the top."""
    match body:
        case {"toolConfig": {"tools": list(tools)}}:
            return [_tool(x) for x in tools if not (isinstance(x, dict) and "cachePoint" in x)]
    return []


def standard_usage(usage: Any) -> Any:
    """Rename the tokens written to the cache as Anthropic's, which are counted apart too."""
    names = {"cacheWriteInputTokens": "cache_creation_input_tokens"}
    return {names.get(k, k): v for k, v in usage.items()} if isinstance(usage, dict) else None


def _tool(tool: Any) -> Any:
    match tool:
        case {"toolSpec": {"inputSchema": {"json": schema}} as spec}:
            return {**spec, "inputSchema": schema}
    return tool


def _recognises(message: Json) -> bool:
    content = message.get("content")
    return (
        isinstance(content, list)
        and str(message.get("role")).strip().lower() in ("user", "assistant")
        and "tool_calls" not in message
        and all(isinstance(block, dict) and "type" not in block for block in content)
        and any(not _BLOCKS.isdisjoint(block) for block in content)
    )


def _add(message: Json, place: str, draft: Draft) -> None:
    role = role_named(message["role"], place)
    draft.end_reply()
    own_parts = []
    for block in message["content"]:
        if call := block.get("toolUse"):
            draft.add_call(call["name"], call.get("input"), call.get("toolUseId"))
        elif result := block.get("toolResult"):
            output = _parts(result.get("content") or [], draft.notes)
            failed = result.get("status") == "error"
            draft.add_result(output, result.get("toolUseId"), is_error=failed)
        elif reasoning := block.get("reasoningContent"):
            said = reasoning.get("reasoningText") or {}
            draft.add_reasoning("text", text=said.get("text"), signature=said.get("signature"))
            draft.add_reasoning("encrypted", data=reasoning.get("redactedContent"))
        elif role == "assistant":
            draft.add_content(role, _parts([block], draft.notes))
        else:
            own_parts += _parts([block], draft.notes)
    # After the results, which must follow their call directly.
    if own_parts:
        draft.add_content(role, own_parts)
    draft.end_reply()


def _parts(blocks: list[Json], notes: Notes) -> list[Json]:
    parts = []
    for block in blocks:
        match block:
            case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}}:
                parts.append(text_part(text))
            case {"document": {"source": {"text": str(text)}}}:
                parts.append(text_part(text))
            case {"json": data}:
                parts.append(text_part(as_text(data)))
            case {"citationsContent": {"content": list(inner)}}:
                parts += _parts(inner, notes)
            case _ if kind := next((kind for kind in _MEDIA if block.get(kind)), None):
                source, mime = block[kind]["source"], f"{_MEDIA[kind]}/{block[kind].get('format')}"
                address = (source.get("s3Location") or {}).get("uri")
                parts.append(media_part(mime, as_text(source.get("bytes")), address))
            case _ if "cachePoint" not in block:
                leave_out_part(block, notes)
    return parts


DIALECT = Dialect("Bedrock Converse messages", _recognises, _add)
