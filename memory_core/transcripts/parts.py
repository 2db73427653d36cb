"""Make and convert the parts of a message's content, in OpenAI's shape."""

import json
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import describe_type, excerpt
from memory_core.transcripts.base import Notes
from memory_core.transcripts.fields import fields_of, first_field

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


def attachment(mime: str | None, source: Any) -> Json:
    """Like `media_part`, for a field that may hold base64 data, a data URL or an address."""
    if not isinstance(source, str):
        return media_part(mime, None)
    if source.startswith("data:"):
        header, _, data = source.partition(",")
        if header.endswith(";base64"):
            return media_part(header[5:].partition(";")[0] or mime, data)
    return media_part(mime, None, source) if ":" in source[:12] else media_part(mime, source)


def function_call(name: Any, arguments: Any, id: Any) -> Json:
    """Make an entry of `tool_calls`."""
    function = {"name": name, "arguments": as_text(arguments) or "{}"}
    return {"id": id, "type": "function", "function": function}


def standard_call(call: Json) -> Json:
    """Convert an entry of `tool_calls` with its name and arguments at the top, however spelt."""
    fields = fields_of(call)
    name = first_field(fields, "name", "toolname")
    if "function" in call or name is None:
        return call
    arguments = first_field(fields, "arguments", "args", "input")
    return function_call(name, arguments, first_field(fields, "toolcallid", "tooluseid", "id"))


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
