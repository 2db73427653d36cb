"""LlamaIndex's `ChatMessage`, with blocks. An older one, with `content`, is read as OpenAI's."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import (
    attachment,
    leave_out_part,
    media_part,
    standard_call,
    text_part,
)

_MEDIA = ("image", "audio", "video", "document")


def stored_chats(value: Any) -> Json:
    """Return the lists of messages in a saved chat store or memory, by key; else nothing."""
    match value:
        case {"chat_store": {"store": dict(chats)}}:
            return chats
        case {"store": dict(chats), "class_name": "SimpleChatStore"}:
            return chats
        case {"store": dict(chats)} if len(value) == 1:
            return chats
    return {}


def _recognises(message: Json) -> bool:
    match message:
        case {"role": _, "blocks": [{"block_type": _}, *_]}:
            return True
    return message.get("blocks") == [] and "role" in message and "content" not in message


def _add(message: Json, place: str, draft: Draft) -> None:
    role, blocks = role_named(message["role"], place), message["blocks"]
    extra = message.get("additional_kwargs") or {}
    draft.end_reply()
    if role == "tool":
        draft.add_result(_parts(blocks, draft.notes), extra.get("tool_call_id"), extra.get("name"))
    elif role == "assistant":
        _add_reply(blocks, extra, draft)
    else:
        draft.add_content(role, _parts(blocks, draft.notes))
    draft.end_reply()


def _add_reply(blocks: list[Json], extra: Json, draft: Draft) -> None:
    draft.add_content("assistant", "")
    for block in blocks:
        if block["block_type"] == "thinking":
            signature = (block.get("additional_information") or {}).get("signature")
            draft.add_reasoning("text", text=block.get("content"), signature=signature)
        elif block["block_type"] == "tool_call":
            draft.add_call(block["tool_name"], block.get("tool_kwargs"), block.get("tool_call_id"))
        else:
            draft.add_content("assistant", _parts([block], draft.notes))
    if not draft.unanswered_calls():  # Before there were blocks for them, each provider's own.
        for call in map(standard_call, extra.get("tool_calls") or ()):
            called = call["function"]
            draft.add_call(called["name"], called.get("arguments"), call.get("id"))


def _parts(blocks: list[Json], notes: Notes) -> list[Json]:
    parts = []
    for block in blocks:
        kind = block["block_type"]
        if kind == "text":
            parts.append(text_part(block["text"]))
        elif kind in _MEDIA:
            mime, data = block.get(f"{kind}_mimetype") or kind, block.get(kind) or block.get("data")
            address = block.get("url") or block.get("path")
            parts.append(attachment(mime, data) if data else media_part(mime, None, address))
        elif kind == "citable":
            parts += _parts(block["content"], notes)
        elif kind == "citation":
            parts += _parts([block["cited_content"]], notes)
        elif kind != "cache":
            leave_out_part({"type": kind}, notes)
    return parts


DIALECT = Dialect("LlamaIndex messages", _recognises, _add)
