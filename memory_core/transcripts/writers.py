"""Write conversations as OpenAI's JSON Lines, LangChain4j's JSON, Markdown and CSV."""

import csv
import io
import mimetypes
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote

from memory_core.json_data import Json, encodable, to_bytes, to_portable_json
from memory_core.messages import KINDS, Message, calls_of, counted, data_of, excerpt, readable
from memory_core.reasoning import FIELDS, has_sealed_reasoning, reasoning_of
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.fields import without_none


def to_line(transcript: Transcript) -> str:
    """Write one line of OpenAI's JSON Lines, as for fine-tuning."""
    tools = {"tools": transcript.tools} if transcript.tools else {}
    return to_portable_json({"messages": transcript.messages, **tools})


def to_timed_line(transcript: Transcript) -> str:
    """Like `to_line`, with the title and each message's "timestamp", which are read back."""
    times = transcript.times or [None] * len(transcript.messages)
    messages = [
        message | without_none(timestamp=micros)
        for message, micros in zip(transcript.messages, times, strict=True)
    ]
    body = without_none(title=transcript.title, messages=messages, tools=transcript.tools)
    return to_portable_json(body)


Cell = str | int | float | None

# Without it, Excel takes the file for the system's own code page.
BYTE_ORDER_MARK = "\ufeff"

# Where a semicolon or a tab is the separator, a cell also starts after one, quoted or not.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]{0,256}[=+\-@＝＋－＠])|^(?=[\t\r])")


def csv_rows(rows: Iterable[Iterable[Cell]]) -> str:
    """Write CSV that Excel opens rightly, and in which no cell is a formula."""
    text = io.StringIO(newline="")
    csv.writer(text).writerows(map(_without_formula, row) for row in rows)
    return text.getvalue()


def _without_formula(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    return _FORMULA.sub("'", encodable(cell).replace("\0", "␀"))


# Control characters would act on a terminal, so their pictures stand in.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}


def markdown(
    title: str,
    facts: Mapping[str, str],
    messages: Iterable[Message],
    remarks: Mapping[int, Sequence[str]],
) -> str:
    """Write Markdown for people. A conversation's own text stands in code, so it is never markup.

    The keys of `facts` are written as they are, so they must be our own. `remarks` are by seq.
    """
    blocks = [f"# {_span(title)}", "\n".join(f"- {k}: {_span(v)}" for k, v in facts.items())]
    for message in messages:
        data = data_of(message)
        name = f" {_span(data['name'])}" if data.get("name") else ""
        figures = f"{message.created_at:%Y-%m-%d %H:%M:%S} UTC · {counted(message.tokens, 'token')}"
        about = "damaged" if message.damaged else f"{message.role}{name} · {figures}"
        blocks.append(f"## {message.seq} · turn {message.turn} · {about}")
        if reasoning := reasoning_of(data):
            blocks.append(f"Reasoning:\n\n{_fenced(reasoning)}\n\nReply:")
        blocks.append(_fenced(readable(message)))
        blocks += (f"> {_sentence(remark)}" for remark in remarks.get(message.seq, ()))
    return "\n\n".join(blocks) + "\n"


def _shown(text: str) -> str:
    return str(encodable(text)).replace("\r\n", "\n").translate(_PICTURES)


def _ticks(text: str, least: int) -> str:
    """Return a run of backticks longer than any in the text, which therefore cannot close it."""
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)


def _fenced(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}text\n{_shown(text)}\n{fence}"


def _span(text: str) -> str:
    line = _shown(" ".join(text.split()))
    ticks = _ticks(line, 1)
    pad = " " if "`" in line or not line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def _sentence(text: str) -> str:
    """Leave a plain sentence as it is. Put any other in code: it may hold a plugin's words."""
    is_plain = re.fullmatch(r"[A-Z](?:[A-Za-z0-9 ,;()'-]|\.(?![A-Za-z])|: |(?<=\w)_(?=\w))*", text)
    return text if is_plain else _span(text)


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
    "assistant": {"role", "content", "tool_calls", "function_call", "attributes", *FIELDS},
    "tool": {"role", "content", "tool_call_id", "name", "is_error", "attributes"},
}


def langchain4j_line(transcript: Transcript, notes: Notes) -> str:
    """Write LangChain4j's current JSON, as its `ChatMessageSerializer.messagesToJson` does."""
    notes.left_out("tool definitions", len(transcript.tools or ()))
    # Ids repeat within a conversation, so a result takes the name of the nearest call before it.
    tool_names: dict[str | None, str] = {}
    messages = [_message(data, tool_names, notes) for data in transcript.messages]
    kept = [x for x in messages if x["type"] != "SYSTEM" or not _BLANK.fullmatch(x["text"])]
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
        thinking = reasoning_of(data) or None
        notes.left_out("signatures and encrypted parts of reasoning", has_sealed_reasoning(data))
        message = {"text": text, "thinking": thinking, "toolExecutionRequests": requests}
        message |= {"attributes": attributes, "type": "AI"}
    for key, value in unused.items():
        notes.left_out(f"{excerpt(key, 40)!r} fields of {kind} messages", bool(value))
    return without_none(**message)


def _taken(fields: Json, key: str) -> str | None:
    return str(fields.pop(key)) if isinstance(fields.get(key), str) else None


def _requests(data: Json) -> Iterator[Json]:
    ids = [*(call.get("id") for call in data.get("tool_calls") or ()), None]
    for id, (name, arguments) in zip(ids, calls_of(data), strict=False):
        yield without_none(id=id, name=name, arguments=arguments)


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
            declared = source.get("mimeType") or part["file"].get("format")
            mime = str(declared or mimetypes.guess_type(url)[0])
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
