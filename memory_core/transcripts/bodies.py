"""Read a request body or a bare list of messages, in any dialect, with its tool definitions."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json, checked_copy
from memory_core.messages import describe_type, excerpt
from memory_core.transcripts.base import Notes, Record, Transcript
from memory_core.transcripts.draft import Dialect, Draft, shaped_as
from memory_core.transcripts.fields import parse_if_json
from memory_core.transcripts.readers import (
    anthropic,
    autogen,
    bedrock,
    gemini,
    langchain,
    langchain4j,
    llamaindex,
    openai_chat,
    otel_parts,
    pydantic_ai,
    responses,
    sharegpt,
    vercel,
)
from memory_core.transcripts.times import DateOrder, micros
from memory_core.transcripts.unsupported import check_message
from memory_core.transcripts.usage import usage_of_reply

# Each message goes to the first that recognises it, so it reads alike in whatever list it stands.
_READERS = (
    *(
        autogen,
        langchain,
        langchain4j,
        sharegpt,
        pydantic_ai,
        llamaindex,
        gemini,
        vercel,
        otel_parts,
    ),
    *(bedrock, anthropic, responses, openai_chat),
)
DIALECTS = tuple(reader.DIALECT for reader in _READERS)

_LISTS = ("contents", "conversations", "conversation", "input", "items", "data", "history")
_SYSTEMS = ("system", "instructions", "systemInstruction", "system_instruction")
# No provider's, but data sets and logs have them, sometimes as a copy of the first message.
_LOGGED_SYSTEMS = ("system_prompt", "systemPrompt")
_TIMES = ("created_at", "timestamp", "createdAt", "create_time", "time")
_TITLES = ("title", "id", "conversation_id", "session_id")
_NAMES_AN_ID = re.compile(r"(?:id|user|customer)$", re.IGNORECASE)

_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parametersJsonSchema", "parameters_json_schema"),
)


def read_request(
    value: Any, place: str, notes: Notes, dates: DateOrder | None = None
) -> Transcript:
    """Convert a body, with its system message first and any logged reply last.

    The result may have no messages. `dates` is as for `add_messages`.
    """
    body = {"messages": value} if isinstance(value, list) else value
    if not isinstance(body, dict):
        raise InvalidInput(f"{place} holds {describe_type(value)}, not a conversation.")
    if isinstance(body.get("config"), dict):  # Where Gemini's SDK has the system and the tools.
        body = body["config"] | body
    items = [Record(f"{place}, message {n}", item) for n, item in enumerate(_items(body, place), 1)]
    draft = Draft(notes)
    _add_system(body, [item for _, item in items], place, draft)
    is_responses = list_key(body) == "input"
    add_messages(items, draft, is_responses, dates)
    replies = [reply for reply in _replies(body) if not items or reply != items[-1].value]
    add_messages([Record(f"{place}, the reply", reply) for reply in replies], draft, is_responses)
    title = next((body[key] for key in _TITLES if body.get(key)), None)
    return draft.transcript(title, read_tools(body, place, notes), _source_ids(body))


def add_messages(
    items: list[Record], draft: Draft, is_responses: bool = False, dates: DateOrder | None = None
) -> None:
    """Add each item in its own dialect. `is_responses` says that they are that API's input.

    With a file's `dates`, a time such as 01/02/2024 is asked about. Without, it is left out.
    """
    for place, item in items:
        check_message(item, place)
    dialects = [dialect_of(item) for _, item in items]
    is_responses = is_responses or responses.DIALECT in dialects
    written = [_written_time(item) for _, item in items]
    order = dates or DateOrder()
    for (place, _), time in zip(items, written, strict=True):
        order.see(time, place)
    if dates and (question := dates.question()):
        raise question
    day_first = order.day_first
    for (place, item), known, time in zip(items, dialects, written, strict=True):
        if not isinstance(item, dict):
            raise InvalidInput(f"{place} holds {describe_type(item)}, not a message.")
        is_newer_item = is_responses and responses.may_be_item(item)
        dialect = known or (responses.DIALECT if is_newer_item else openai_chat.DIALECT)
        draft.set_origin(place, None if time is None else _micros(time, day_first, draft.notes))
        with shaped_as(place, dialect.name):
            dialect.add(item, place, draft)
        if dialect.reads_usage:
            continue
        if "role" not in item or (len(item) > 2 and item["role"] not in ("user", "tool", "system")):
            draft.add_usage(usage_of_reply(item))


def dialect_of(item: Any) -> Dialect | None:
    if not isinstance(item, dict):
        return None
    if len(item) == 2 and "role" in item and type(item.get("content")) is str:
        return openai_chat.DIALECT
    return next((dialect for dialect in DIALECTS if dialect.recognises(item)), None)


def dialects_in(value: Any) -> Iterator[Dialect]:
    """Yield the dialects in a message, a list of messages or a body; none for any other value."""
    items: Iterable[Any] = value if isinstance(value, list) else [value]
    if isinstance(value, dict) and (key := list_key(value)):
        try:
            items = _items(value, "")
        except InvalidInput:
            items = ()
        if key == "input":
            yield responses.DIALECT
        elif key in ("messages", "traj"):
            yield anthropic.DIALECT if value.get("system") else openai_chat.DIALECT
    yield from filter(None, map(dialect_of, items))


def list_key(body: Json) -> str | None:
    """Return the key under which a request body has its messages."""
    if "messages" in body or "traj" in body:
        return "messages" if "messages" in body else "traj"
    if dialect_of(body):
        return None
    for key in _LISTS:
        listed = body.get(key)
        if key == "contents" and listed and "model" in body:
            listed = gemini.as_contents(listed)
        if isinstance(listed, list) and (not listed or any(map(dialect_of, listed))):
            return key
        if key in ("input", "contents") and isinstance(listed, str) and "model" in body:
            return key
    return None


def read_tools(body: Json, place: str, notes: Notes) -> list[Json] | None:
    """Convert a body's tool definitions, of any provider, to OpenAI's chat shape."""
    key = "tools" if body.get("tools") else "functions"
    given = parse_if_json(body.get(key)) or bedrock.tools_in(body)
    if isinstance(given, dict) and _declarations(given):
        given = [given]
    if not _are_objects(given) or not all(_are_objects(_declarations(tool)) for tool in given):
        raise InvalidInput(f'{place} has "{key}" that is not a list of definitions.')
    tools = [_converted_tool(each) for tool in given for each in _declarations(tool) or [tool]]
    notes.left_out("definitions of a provider's built-in tools", tools.count(None))
    return checked_copy([tool for tool in tools if tool], f'{place}, "{key}"') or None


def _source_ids(body: Json) -> list[Any]:
    """List what tells a conversation from another of the same words, such as its `ticket_id`."""
    fields = body | body["metadata"] if isinstance(body.get("metadata"), dict) else body
    return [fields[key] for key in sorted(filter(_NAMES_AN_ID.search, fields))]


def _items(body: Json, place: str) -> list[Any]:
    key = list_key(body) or next((key for key in ("input", "contents") if key in body), None)
    if key is None:
        keys = excerpt(", ".join(body), 80) or "none"
        raise InvalidInput(f'{place} has no "messages" list (its keys: {keys}).')
    listed = body[key]
    if key in ("input", "contents") and isinstance(listed, str):
        return [{"role": "user", "content": listed}]
    listed = parse_if_json(listed)
    if key == "contents":
        listed = gemini.as_contents(listed)
    if not isinstance(listed, list):
        raise InvalidInput(f'{place} has {describe_type(listed)} as "{key}", not a list.')
    return listed


def _add_system(body: Json, items: list[Any], place: str, draft: Draft) -> None:
    has_own = any(isinstance(item, dict) and item.get("role") == "system" for item in items)
    for key in _SYSTEMS if has_own else (*_SYSTEMS, *_LOGGED_SYSTEMS):
        if not (system := body.get(key)):
            continue
        where = f'{place}, "{key}"'
        draft.set_origin(where)
        with shaped_as(where, "a system message"):
            blocks = system.get("parts", system) if isinstance(system, dict) else system
            blocks = blocks if isinstance(blocks, list) else [blocks]
            if all(isinstance(block, dict) and "role" in block for block in blocks):
                add_messages([Record(where, block) for block in blocks], draft)
            elif parts := anthropic.parts_of(blocks, draft.notes):
                draft.add_content("system", parts)


def _replies(body: Json) -> list[Any]:
    match body:
        case {"choices": [{"message": reply}, *_]} | {"candidates": [{"content": reply}, *_]}:
            return [reply]
        case {"input": _, "output": list(items)}:
            return items
        case {"input": _, "output": {"role": _} as reply}:
            return [reply]
        case {"input": _, "output": str(text)}:
            return [{"role": "assistant", "content": text}]
    return []


def _micros(written: Any, day_first: bool | None, notes: Notes) -> int | None:
    """Parse a message's time. No provider defines the field, so a bad one is only noted."""
    try:
        time = micros(written, day_first=day_first)
    except InvalidInput:
        notes.left_out("times such as 01/02/2024, in which the day or the month may be first")
        return None
    notes.left_out("times that are not a date", time is None)
    return time


def _written_time(item: Any) -> Any:
    if isinstance(item, dict) and len(item) > 2:
        return next((item[key] for key in _TIMES if item.get(key)), None)
    return None


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _declarations(tool: Json) -> Any:
    return tool.get("functionDeclarations") or tool.get("function_declarations") or []


def _converted_tool(tool: Json) -> Json | None:
    if "function" in tool or "custom" in tool:
        return tool
    schema = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key) is not None), None)
    if "name" not in tool or (
        schema is None and tool.get("type") not in (None, "function", "custom")
    ):
        return None
    fields = {key: tool.get(key) for key in ("name", "description")}
    fields |= {"parameters": schema, "strict": tool.get("strict")}
    return {"type": "function", "function": {k: v for k, v in fields.items() if v is not None}}
