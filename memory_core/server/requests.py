"""The request bodies under /api/v1/conversations, and a JSON parser stricter than Python's.

Texts have checks of their own, since pydantic's refuse a lone surrogate. Messages, tools and
metadata are left to the engine, which says better what is wrong, and not on the event loop.
"""

import json
import math
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema
from starlette.exceptions import HTTPException

from memory_core.engine import checked_name, checked_time
from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_DEPTH
from memory_core.messages import KINDS, describe_type, excerpt
from memory_core.server.routing import NAME_SCHEMA

_MAX_MESSAGES = 10_000
_MAX_SPEC = 10_000

MESSAGE_SCHEMA: dict[str, Any] = {
    "type": "object",
    "description": "In OpenAI's shape. Unknown fields are kept.",
    "required": ["role"],
    "properties": {
        "role": {"enum": list(KINDS)},
        "content": {"type": ["string", "array", "null"], "items": {"type": "object"}},
    },
}
_TEXT = {"type": "string"}

# The body and its list of messages. The engine then holds each value to the exact limit.
_LEVELS_AROUND = 2
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep."


def _check_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"It must be text, not {describe_type(value)}.")
    return value


def _check_spec(value: object) -> str:
    if len(text := _check_text(value)) > _MAX_SPEC:
        raise ValueError(f"It is longer than {_MAX_SPEC:,} characters.")
    return text


def _check_time(value: object) -> str:
    text = _check_text(value)
    try:
        if datetime.fromisoformat(text).tzinfo:
            checked_time(text)
            return text
    except ValueError:
        pass
    raise ValueError("It must be an ISO 8601 time with a zone, such as 2025-01-31T09:00:00Z.")


Text = Annotated[str, PlainValidator(_check_text), WithJsonSchema(_TEXT)]
Name = Annotated[
    str, PlainValidator(lambda value: checked_name(_check_text(value), "It")), NAME_SCHEMA
]
Spec = Annotated[
    str, PlainValidator(_check_spec), WithJsonSchema({**_TEXT, "maxLength": _MAX_SPEC})
]
Time = Annotated[str, PlainValidator(_check_time), WithJsonSchema({**_TEXT, "format": "date-time"})]
OpenAIMessage = Annotated[Any, WithJsonSchema(MESSAGE_SCHEMA)]
Object = Annotated[Any, WithJsonSchema({"type": "object"})]
Question = Annotated[Any, WithJsonSchema({"anyOf": [_TEXT, MESSAGE_SCHEMA]})]
Context = Annotated[Any, WithJsonSchema({"type": ["string", "array"], "items": _TEXT})]
Role = Annotated[str, PlainValidator(_check_text), WithJsonSchema({"enum": list(KINDS)})]


def _body_config(*examples: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", strict=True, json_schema_extra={"examples": [*examples]})


def _optional(description: str) -> Any:
    return Field(default=None, description=description)


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=100, ge=1, le=1000, description="The most items to give.")
    offset: int = Field(default=0, ge=0, le=10**9, description="How many to pass over.")


class _MessageDetails(BaseModel):
    tools: list[Object] | None = _optional("Definitions, counted in each step.")
    metadata: Object | None = _optional("Goes on every message.")
    created_at: Time | None = _optional("Of every message; by default, now.")


class NewConversation(_MessageDetails):
    model_config = _body_config(
        {
            "id": "klaus",
            "policy": "window:max_tokens=2000",
            "messages": [{"role": "system", "content": "Be brief."}],
        }
    )

    id: Name | None = _optional("By default, an unguessable one.")
    policy: Spec | None = _optional("A policy spec; by default, the server's.")
    title: Name | None = None
    owner: Name | None = _optional("Whose profile it adds to.")
    messages: list[OpenAIMessage] = Field(default=[], max_length=_MAX_MESSAGES)


class NewMessages(_MessageDetails):
    model_config = _body_config(
        {
            "messages": [
                {"role": "user", "content": "Hello, my name is Klaus"},
                {"role": "assistant", "content": "Hello, Klaus."},
            ],
            "metadata": {"channel": "web"},
        }
    )

    messages: list[OpenAIMessage] = Field(min_length=1, max_length=_MAX_MESSAGES)


class NewPolicy(BaseModel):
    model_config = _body_config({"policy": "window:max_messages=10"})

    policy: Spec = Field(description="A policy spec, name:key=value,key=value.")


class Draft(BaseModel):
    model_config = _body_config({"message": "What is my name?"})

    message: Question | None = _optional("A new user message, as text or whole.")
    tools: list[Object] | None = _optional("Definitions, which count as well.")
    context: Context | None = _optional("For this turn only: counted, never held.")


class Sending(Draft):
    model_config = _body_config({"message": "What is my name?", "stream": False})

    metadata: Object | None = _optional("Goes on the message and on its reply.")
    stream: bool = Field(default=False, description="Answer with server-sent events.")


class Search(Paging):
    model_config = _body_config({"text": "klaus", "role": "user"})

    text: Text | None = _optional("Any part of the message, whatever its case.")
    role: Role | None = None
    owner: Name | None = None
    since: Time | None = None
    until: Time | None = _optional("Excluded.")
    metadata: Object | None = _optional("Values that the metadata must have.")


class JsonRoute(APIRoute):
    """A route that takes only `application/json`, with finite numbers and limited nesting."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_strictly


class _JsonRequest(Request):
    async def body(self) -> bytes:
        body = await super().body()
        if body and (given := media_type(self)) != "application/json":
            found = f"not {excerpt(given, 60)}" if given else "which is missing"
            raise HTTPException(415, f"The Content-Type must be application/json, {found}.")
        return body

    async def json(self) -> Any:
        try:
            return await to_thread.run_sync(_parse_json, await self.body())
        except InvalidInput as error:  # FastAPI lets no other kind of error out of here.
            raise HTTPException(400, str(error)) from None


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _parse_json(body: bytes) -> Any:
    try:
        text = body.decode("utf-8-sig")
        value = json.loads(
            text, parse_int=_parse_int, parse_float=_parse_float, parse_constant=_parse_float
        )
    except UnicodeDecodeError as error:
        raise InvalidInput(f"The body is not UTF-8, at byte {error.start:,}.") from None
    except json.JSONDecodeError as error:
        raise InvalidInput(f"The body is not JSON. {error}.") from None
    except RecursionError:
        raise InvalidInput(_TOO_DEEP) from None
    level = [value]
    for _ in range(MAX_DEPTH + _LEVELS_AROUND):
        level = [
            item
            for each in level
            if isinstance(each, dict | list)
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    if any(isinstance(each, dict | list) for each in level):
        raise InvalidInput(_TOO_DEEP)
    return value


def _parse_int(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InvalidInput(f"The body holds a number of {len(text):,} digits, too long.") from None


def _parse_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise InvalidInput(f"The body holds {excerpt(text, 40)}, which is no finite number.")
    return number
