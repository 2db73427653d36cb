"""LangChain4j's current JSON, as its `ChatMessageSerializer.messagesToJson` writes it."""

import mimetypes
import re
from collections.abc import Iterator
from urllib.parse import quote

from memory_core import reasoning
from memory_core.json_data import Json, to_bytes, to_portable_json
from memory_core.messages import KINDS, calls_of, excerpt
from memory_core.transcripts.base import Transcript
from memory_core.transcripts.notes import Notes

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)
_NOT_IN_A_URI = re.compile(r"%(?![0-9A-Fa-f]{2})|[^\w%#!$&'()*+,./:;=?@~-]", re.ASCII)
# What java.net.URI takes: a scheme with something after it, or a relative path.
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:(?!//(?:#|$))[^#].*|(?!//(?:#|$))[^:/?#]*(?:[/?#].*)?")
_IPV6_HOST = re.compile(r"https?://\[[0-9A-Fa-f:]+\](?::\d{1,5})?(?=[/?#]|$)", re.ASCII)
# Java trims control characters as well as spaces.
_BLANK = re.compile(r"[\0- \s]*")
_DETAILS = ("LOW", "HIGH", "AUTO")
_CARRIED = {
    "system": {"role", "content"},
    "user": {"role", "content", "name", "attributes"},
    "assistant": {
        "role",
        "content",
        "tool_calls",
        "function_call",
        "attributes",
        *reasoning.FIELDS,
    },
    "tool": {"role", "content", "tool_call_id", "name", "is_error", "attributes"},
}


def langchain4j_line(transcript: Transcript, notes: Notes) -> str:
    notes.left_out("tool definitions", len(transcript.tools or ()))
    # Ids repeat within a conversation, so a result takes the name of the nearest call before it.
    tool_names: dict[str | None, str] = {}
    messages = [_message(data, tool_names, notes) for data in transcript.messages]
    kept = [
        each for each in messages if each["type"] != "SYSTEM" or not _BLANK.fullmatch(each["text"])
    ]
    notes.left_out("blank system messages, which LangChain4j refuses", len(messages) - len(kept))
    return to_portable_json(kept)


def _message(data: Json, tool_names: dict[str | None, str], notes: Notes) -> Json:
    kind = KINDS[data["role"]]
    unused = {key: value for key, value in data.items() if key not in _CARRIED[kind]}
    attributes = data.get("attributes") or {}
    if not isinstance(attributes, dict):
        unused["attributes"], attributes = attributes, {}
    message: Json
    if kind == "system":
        message = {"text": _text(data, notes), "type": "SYSTEM"}
    elif kind == "user":
        message = {"name": data.get("name"), "contents": _contents(data, notes)}
        message |= {"attributes": attributes or None, "type": "USER"}
    elif kind == "tool":
        id = data.get("tool_call_id")
        message = {"id": id, "toolName": data.get("name") or tool_names.get(id)}
        message |= {"contents": _contents(data, notes), "isError": data.get("is_error")}
        message |= {"attributes": attributes, "type": "TOOL_EXECUTION_RESULT"}
    else:
        requests = list(_requests(data))
        tool_names.update((request.get("id"), request["name"]) for request in requests)
        text = _text(data, notes) or _taken(unused, "refusal") or (None if requests else "")
        thinking = reasoning.reasoning_of(data) or None
        notes.left_out(
            "signatures and encrypted parts of reasoning", reasoning.has_sealed_reasoning(data)
        )
        message = {"text": text, "thinking": thinking, "toolExecutionRequests": requests}
        message |= {"attributes": attributes, "type": "AI"}
    for key, value in unused.items():
        notes.left_out(f"{excerpt(key, 40)!r} fields of {kind} messages", bool(value))
    return _without_nulls(message)


def _taken(fields: Json, key: str) -> str | None:
    return str(fields.pop(key)) if isinstance(fields.get(key), str) else None


def _requests(data: Json) -> Iterator[Json]:
    ids = [*(call.get("id") for call in data.get("tool_calls") or ()), None]
    for id, (name, arguments) in zip(ids, calls_of(data), strict=False):
        yield _without_nulls({"id": id, "name": name, "arguments": arguments})


def _parts(data: Json) -> list[Json]:
    content = data.get("content")
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def _text(data: Json, notes: Notes) -> str:
    texts = []
    for part in _parts(data):
        if isinstance(part.get("text"), str):
            texts.append(part["text"])
        else:
            _leave_out(part, notes)
    return "\n".join(texts)


def _contents(data: Json, notes: Notes) -> list[Json]:
    contents = []
    for part in _parts(data):
        if content := _content(part):
            contents.append(content)
        else:
            _leave_out(part, notes)
    return contents or [{"text": "", "type": "TEXT"}]


def _content(part: Json) -> Json | None:
    match part:
        case {"text": str(text)}:
            return {"text": text, "type": "TEXT"}
        case {"image_url": {"url": str(url), **rest}} if source := _source(url):
            detail = str(rest.get("detail")).upper()
            level = detail if detail in _DETAILS else "AUTO"
            return {"image": source, "detailLevel": level, "type": "IMAGE"}
        case {"image_url": str(url)} if source := _source(url):
            return {"image": source, "detailLevel": "AUTO", "type": "IMAGE"}
        case {"input_audio": {"data": str(audio), "format": str(format)}}:
            return {"audio": {"base64Data": audio, "mimeType": f"audio/{format}"}, "type": "AUDIO"}
        case {"file": {"file_data": str(url)} | {"file_id": str(url)}} if ":" in url and (
            source := _source(url)
        ):
            mime = str(
                source.get("mimeType") or part["file"].get("format") or mimetypes.guess_type(url)[0]
            )
            if mime == "application/pdf":
                return {"pdfFile": source, "type": "PDF"}
            if (kind := mime.partition("/")[0]) in ("audio", "video"):
                return {kind: source, "type": kind.upper()}
    return None


def _source(url: str) -> Json | None:
    """Give the data or the address. None for an address that Java cannot take as a URI."""
    if inline := _DATA_URL.fullmatch(url):
        return {"base64Data": inline[2], "mimeType": inline[1]}
    host = found[0] if (found := _IPV6_HOST.match(url)) else ""
    rest = _NOT_IN_A_URI.sub(lambda sign: quote(to_bytes(sign[0])), url.strip().removeprefix(host))
    address, mark, fragment = rest.partition("#")
    escaped = host + address + mark + fragment.replace("#", "%23")
    return {"url": escaped} if escaped and _URI.fullmatch(escaped) else None


def _leave_out(part: Json, notes: Notes) -> None:
    notes.left_out(f"content parts of the type {excerpt(part['type'], 40)!r}")


def _without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
