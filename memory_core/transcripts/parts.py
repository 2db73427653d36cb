"""Make and convert the parts of a message's content, in OpenAI's shape."""

import json
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import describe_type, excerpt
from memory_core.transcripts.base import Notes

Content = str | list[Json]


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def image_part(url: str, detail: str | None = None) -> Json:
    image = {"url": url, "detail": detail} if detail else {"url": url}
    return {"type": "image_url", "image_url": image}


def media_part(mime: str | None, data: str | None, url: str | None = None) -> Json:
    """Make an attachment from base64 `data` or an address. `mime` may be a bare kind: "audio"."""
    inline = f"data:{mime or 'application/octet-stream'};base64,{data}"
    if mime and mime.startswith("image"):
        return image_part(inline if data else url or "")
    if data:
        return {"type": "file", "file": {"file_data": inline}}
    # OpenAI's shape has no place for the type of a file that is not inline; this is LiteLLM's.
    typed = {"format": mime} if mime and "/" in mime else {}
    return {"type": "file", "file": {"file_id": url or "", **typed}}


def function_call(name: Any, arguments: Any, id: Any) -> Json:
    """Make an entry of `tool_calls`."""
    function = {"name": name, "arguments": as_text(arguments) or "{}"}
    return {"id": id, "type": "function", "function": function}


def leave_out_part(part: Any, notes: Notes) -> None:
    """Count a part that has no form in OpenAI's messages, by its type or else its first key."""
    kind = part.get("type") or next(iter(part), "") if isinstance(part, dict) else ""
    notes.left_out(f"parts of the type {excerpt(str(kind), 40)!r}" if kind else "untyped parts")


def content_of(content: Content) -> Content:
    """Join parts that are all text as `Message.text` does. Return any other content as it is."""
    if isinstance(content, list) and all(part.get("type") == "text" for part in content):
        return "\n".join(part["text"] for part in content if part["text"])
    return content


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def message_text(value: Any, place: str) -> str:
    """Return a message's text. Unlike a tool's data, a list or an object is refused."""
    if isinstance(value, dict | list):
        raise InvalidInput(f"{place} has {describe_type(value)} where the message's text belongs.")
    return as_text(value)
