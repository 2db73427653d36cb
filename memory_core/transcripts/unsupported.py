"""Refuse by name the formats that have no reader, before a similar format's misreads them."""

import re
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.transcripts.base import UnknownFormat
from memory_core.transcripts.fields import parse_if_json

_CLAUDE_MANIFEST = "the list of links that Claude.ai sends for an export"
_OPENAI_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_KOOG = "tool calls written as text, as in Koog's traces"
_VERCEL = "the Vercel AI SDK's messages"
_OUR_REPORTS = {
    "Markdown export": re.compile(rb"# `.*`\r?\n\r?\n- Id: `"),
    "CSV of steps": re.compile(rb"(\xef\xbb\xbf)?conversation,title,turn,step_in_turn,"),
}


class UnsupportedFormat(UnknownFormat):
    """The file is in a format that has a name and no reader."""

    def __init__(self, place: str, what: str) -> None:
        advice = (
            "download its conversations-000.zip and read that"
            if what == _CLAUDE_MANIFEST
            else "Memory Lab does not read that format; save the messages in OpenAI's chat format"
        )
        super().__init__(f"{place} holds {what}: {advice}.")
        self.what = what


def check_opening(opening: bytes, name: str) -> None:
    """Refuse a file that begins as one of the exports that are only for people to read."""
    for what, pattern in _OUR_REPORTS.items():
        if pattern.match(opening):
            raise InvalidInput(
                f"{name} is Memory Lab's {what}, which holds too little to be imported; export "
                "the conversations again in the full format."
            )


def check_record(record: Any, place: str) -> None:
    """Refuse a file's record if it is of such a format, or holds messages of one."""
    if isinstance(record, dict) and (what := _format_of_record(record)):
        raise UnsupportedFormat(place, what)
    listed = record.get("messages", [record]) if isinstance(record, dict) else record
    for message in listed if isinstance(listed, list) else ():
        check_message(message, place)


def check_message(message: Any, place: str) -> None:
    """Refuse a message that is written in such a format."""
    if not isinstance(message, dict) or _is_plainly_openais(message):
        return
    if what := _format_of_message(message):
        raise UnsupportedFormat(place, what)


def _is_plainly_openais(message: Json) -> bool:
    """Tell the commonest messages quickly, since matching patterns would double a file's time."""
    if not message.keys() <= _OPENAI_FIELDS or isinstance(message.get("content"), list):
        return False
    return message.get("role") != "tool" or "tool_call_id" in message


def _format_of_record(record: Json) -> str | None:
    match record:
        case {"chunkedPrompt": dict()}:
            return "a Google AI Studio prompt"
        case {"chat": {"history": {"messages": _}}}:
            return "an Open WebUI export"
        case {"user_name": _, "character_name": _} | {"is_user": _, "mes": _}:
            return "a SillyTavern chat"
        case {"custom_id": _, "url": _, "body": dict()} if "response" not in record:
            return "a request of an OpenAI batch file"
        case {"data_files": [{"export_url": _}, *_]}:
            return _CLAUDE_MANIFEST
    return None


def _format_of_message(message: Json) -> str | None:
    match message:
        case {"parts": [{"part_kind": _}, *_]}:
            return "Pydantic AI's messages"
        case {"isCreatedByUser": _} if "role" not in message:
            return "a LibreChat export"
        case {"role": _, "blocks": [{"block_type": _}, *_]} if "content" not in message:
            return "LlamaIndex's messages"
        case {"role": "tool", "content": str(text)} if not message.get("tool_call_id"):
            return _KOOG if _holds_calls(text) else None
        case {"finish_reason": "tool_calls", "content": str(text)} if "tool_calls" not in message:
            return _KOOG if _holds_calls(text) else None
        case {"role": _, "toolInvocations": [_, *_]}:
            return _VERCEL
        case {"role": _, "parts": list(parts)} if not message.get("content"):
            return _VERCEL if any(map(_is_vercel_ui_part, parts)) else None
        case {"role": _, "content": list(parts)}:
            return next(filter(None, map(_format_of_part, parts)), None)
    return None


def _holds_calls(text: str) -> bool:
    match parse_if_json(text):
        case [{"type": "function", "id": _, "function": {"name": _, "arguments": _}}, *_]:
            return True
    return False


def _is_vercel_ui_part(part: Any) -> bool:
    match part:
        case {"type": "text" | "reasoning", "text": _}:
            return "content" not in part
        case {"type": "step-start"} | {"toolCallId": _} | {"mediaType": _}:
            return True
    return False


def _format_of_part(part: Any) -> str | None:
    match part:
        case {"type": "tool-call" | "tool-result"}:
            return _VERCEL
        case {"type": "toolCall"}:
            return "the pi agent's messages"
        case {"toolUse": dict()} | {"toolResult": dict()} | {"reasoningContent": dict()}:
            return "Bedrock Converse messages"
    return None
