"""What a request under /api/v1/conversations may hold.

Texts have checks of their own, since pydantic's refuse a lone surrogate. Messages, tools and
metadata are left to the engine, which says better what is wrong, and not on the event loop.
"""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from memory_core.engine import checked_name, checked_time
from memory_core.messages import KINDS, describe_type
from memory_core.server.paths import NAME_SCHEMA

_MOST_MESSAGES = 10_000
_MOST_SPEC = 10_000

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


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"It must be text, not {describe_type(value)}.")
    return value


def _spec(value: object) -> str:
    if len(text := _text(value)) > _MOST_SPEC:
        raise ValueError(f"It is longer than {_MOST_SPEC:,} characters.")
    return text


def _time(value: object) -> str:
    text = _text(value)
    try:
        if datetime.fromisoformat(text).tzinfo:
            checked_time(text)
            return text
    except ValueError:
        pass
    raise ValueError("It must be an ISO 8601 time with a zone, such as 2025-01-31T09:00:00Z.")


Text = Annotated[str, PlainValidator(_text), WithJsonSchema(_TEXT)]
Name = Annotated[str, PlainValidator(lambda value: checked_name(_text(value), "It")), NAME_SCHEMA]
Spec = Annotated[str, PlainValidator(_spec), WithJsonSchema({**_TEXT, "maxLength": _MOST_SPEC})]
Time = Annotated[str, PlainValidator(_time), WithJsonSchema({**_TEXT, "format": "date-time"})]
OpenAIMessage = Annotated[Any, WithJsonSchema(MESSAGE_SCHEMA)]
Object = Annotated[Any, WithJsonSchema({"type": "object"})]
Question = Annotated[Any, WithJsonSchema({"anyOf": [_TEXT, MESSAGE_SCHEMA]})]
Context = Annotated[Any, WithJsonSchema({"type": ["string", "array"], "items": _TEXT})]
Role = Annotated[str, PlainValidator(_text), WithJsonSchema({"enum": list(KINDS)})]


def _body(*examples: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", strict=True, json_schema_extra={"examples": [*examples]})


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=100, ge=1, le=1000, description="The most items to give.")
    offset: int = Field(default=0, ge=0, le=10**9, description="How many to pass over.")


class _Adding(BaseModel):
    tools: list[Object] | None = Field(
        default=None, description="Definitions, counted in each step."
    )
    metadata: Object | None = Field(default=None, description="Goes on every message.")
    created_at: Time | None = Field(default=None, description="Of every message; by default, now.")


class NewConversation(_Adding):
    model_config = _body(
        {
            "id": "klaus",
            "policy": "window:max_tokens=2000",
            "messages": [{"role": "system", "content": "Be brief."}],
        }
    )

    id: Name | None = Field(default=None, description="By default, an unguessable one.")
    policy: Spec | None = Field(
        default=None, description="A policy spec; by default, the server's."
    )
    title: Name | None = None
    owner: Name | None = Field(default=None, description="Whose profile it adds to.")
    messages: list[OpenAIMessage] = Field(default=[], max_length=_MOST_MESSAGES)


class NewMessages(_Adding):
    model_config = _body(
        {
            "messages": [
                {"role": "user", "content": "Hello, my name is Klaus"},
                {"role": "assistant", "content": "Hello, Klaus."},
            ],
            "metadata": {"channel": "web"},
        }
    )

    messages: list[OpenAIMessage] = Field(min_length=1, max_length=_MOST_MESSAGES)


class NewPolicy(BaseModel):
    model_config = _body({"policy": "window:max_messages=10"})

    policy: Spec = Field(description="A policy spec, name:key=value,key=value.")


class Draft(BaseModel):
    model_config = _body({"message": "What is my name?"})

    message: Question | None = Field(
        default=None, description="A new user message, as text or whole."
    )
    tools: list[Object] | None = Field(
        default=None, description="Definitions, which count as well."
    )
    context: Context | None = Field(
        default=None, description="For this turn only: counted, never held."
    )


class Sending(Draft):
    model_config = _body({"message": "What is my name?", "stream": False})

    metadata: Object | None = Field(
        default=None, description="Goes on the message and on its reply."
    )
    stream: bool = Field(default=False, description="Answer with server-sent events.")


class Search(Paging):
    model_config = _body({"text": "klaus", "role": "user"})

    text: Text | None = Field(
        default=None, description="Any part of the message, whatever its case."
    )
    role: Role | None = None
    owner: Name | None = None
    since: Time | None = None
    until: Time | None = Field(default=None, description="Excluded.")
    metadata: Object | None = Field(default=None, description="Values that the metadata must have.")
