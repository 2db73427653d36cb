"""Anthropic's messages. One with nothing but text is OpenAI's too, and is read as that."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import as_text, image_part, leave_out_part, media_part, text_part

SIGNER = "anthropic-claude-v1"

_OWN_BLOCKS = ("tool_use", "tool_result", "thinking", "search_result", "compaction")


def add_block(block: Json, draft: Draft) -> None:
    """Add one block of a reply. A tool that the provider ran has its result inside the reply."""
    kind = block["type"]
    if kind == "thinking" and isinstance(parts := block.get("thinking"), list):  # Mistral's.
        draft.add_reasoning("text", text="".join(part.get("text", "") for part in parts))
    elif kind == "thinking":
        text, signature = block.get("thinking"), block.get("signature")
        draft.add_reasoning("text", SIGNER, text=text, signature=signature)
    elif kind == "redacted_thinking":
        draft.add_reasoning("encrypted", SIGNER, data=block.get("data"))
    elif kind.endswith("tool_use"):
        draft.add_call(block["name"], block.get("input"), block.get("id"))
    elif kind.endswith("tool_result"):
        given = block.get("content")
        output = result_parts(given, draft.notes) if isinstance(given, list) else as_text(given)
        draft.add_result(output, block.get("tool_use_id"), is_error=block.get("is_error"))
    else:
        draft.add_content("assistant", parts_of([block], draft.notes))


def parts_of(blocks: list[Any], notes: Notes) -> list[Json]:
    """Convert blocks of text and media, and leave out any other with a note."""
    return [part for block in blocks for part in _parts(block, notes)]


def _parts(block: Any, notes: Notes) -> list[Json]:
    match block:
        case str():
            return [text_part(block)]
        case {"type": "image", "source": {"url": url}}:
            return [image_part(url)]
        case {"type": "document", "source": {"url": url}}:
            return [media_part("application/pdf", None, url)]
        case {"source": {"type": "base64", "data": data} as source}:
            return [media_part(source.get("media_type"), data)]
        case {"source": {"type": "text", "data": text}} | {"text": str(text)}:
            return [text_part(text)]
        case {"type": "compaction", "content": str(text)} | {"source": {"content": str(text)}}:
            return [text_part(text)]
        case {"source": {"content": list(blocks)}}:
            return parts_of(blocks, notes)
        case {"type": "image" | "document", "source": {"file_id": file_id}}:
            return [media_part(None, None, file_id)]
        case {"type": "search_result" | "web_search_result"}:
            notes.left_out("encrypted texts of search results", "encrypted_content" in block)
            heading = filter(None, map(block.get, ("title", "source", "url")))
            return parts_of([*heading, *(block.get("content") or ())], notes)
        case {"type": "image_url" | "input_audio" | "file"}:
            return [dict(block)]
    leave_out_part(block, notes)
    return []


def result_parts(items: list[Any], notes: Notes) -> list[Json]:
    """Convert a tool's result, in which whatever is not a typed block is the tool's own data."""

    def is_block(item: Any) -> bool:
        return isinstance(item, dict) and ("type" in item or "text" in item)

    return parts_of([item if is_block(item) else as_text(item) for item in items], notes)


def _recognises(message: Json) -> bool:
    content = message.get("content")
    return (
        "role" in message
        and not message.get("tool_calls")
        and isinstance(content, list)
        and any(
            str(block.get("type")).endswith(_OWN_BLOCKS)
            or (block.get("type") in ("image", "document") and "source" in block)
            for block in content
            if isinstance(block, dict)
        )
    )


def _add(message: Json, place: str, draft: Draft) -> None:
    role = role_named(message["role"], place)
    draft.end_reply()
    own_parts = []
    for block in message["content"]:
        if role == "assistant" or block["type"] == "tool_result":
            add_block(block, draft)
        else:
            own_parts += parts_of([block], draft.notes)
    # After the results, which must follow their call directly.
    if own_parts:
        draft.add_content(
            role, own_parts, name=message.get("name"), tool_call_id=message.get("tool_call_id")
        )
    draft.end_reply()


DIALECT = Dialect("Anthropic messages", _recognises, _add)
