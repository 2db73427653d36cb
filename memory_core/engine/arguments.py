"""Checks the ids, messages, times and metadata that callers pass in."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json, checked_copy, from_sdk
from memory_core.messages import EPOCH, checked_message

MAX_NAME = 256


def new_id() -> str:
    """Make an unguessable conversation id, in hex so that it never reads as a command's flag."""
    return secrets.token_hex(12)


def checked_name(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be text, not {value!r}.")
    if not 1 <= len(value) <= MAX_NAME:
        raise InvalidInput(f"{what} must have 1 to {MAX_NAME} characters, not {len(value):,}.")
    return value


def checked_messages(values: tuple[Any, ...]) -> list[Json]:
    if len(values) == 1:
        if not isinstance(values[0], (list, tuple)):
            return [_checked(values[0])]
        values = tuple(values[0])
    try:
        return list(map(_checked, values))
    except InvalidInput:  # Again, to say which it is, and any other provider's shape first.
        for number, value in enumerate(values, 1):
            _refuse_foreign(value, f"Message {number}")
        return [checked_message(value, f"Message {n}") for n, value in enumerate(values, 1)]


def _checked(value: Any) -> Json:
    is_plain = type(value) is dict and len(value) == 2 and type(value.get("content")) is str
    if not (is_plain and "role" in value):
        _refuse_foreign(value, "The message")
    return checked_message(value)


def _refuse_foreign(value: Any, what: str) -> None:
    if shape := foreign_shape(value):
        raise InvalidInput(
            f"{what} is in {shape}, and only the shape of OpenAI's chat completions is taken here. "
            "Convert it first; for a file, `memory-lab convert` reads most formats."
        )


def checked_question(value: Any) -> Json | None:
    """Check the new user message of a prompt, which is given as text or whole."""
    if value is None:
        return None
    data = _checked({"role": "user", "content": value} if isinstance(value, str) else value)
    if data["role"] != "user":
        raise InvalidInput(
            f"The new message must be a user message, not {data['role']}; add others with add()."
        )
    return data


def checked_metadata(value: Mapping[str, Any] | None) -> Json | None:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise InvalidInput(f"metadata must be a dict, not {type(value).__name__}.")
    return checked_copy(value, "The metadata") or None


def all_times(times: Sequence[int | None], otherwise: int) -> list[int]:
    """Fill in missing times: each is that of the message before, or else the first there is."""
    latest = next((micros for micros in times if micros is not None), otherwise)
    return [latest := latest if micros is None else micros for micros in times]


def checked_time(value: datetime | str | float) -> int:
    """Return microseconds since 1970. A time without a zone is local, as elsewhere in Python."""
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        moment = value if isinstance(value, datetime) else EPOCH + timedelta(seconds=value)
        return (moment.astimezone(UTC) - EPOCH) // timedelta(microseconds=1)
    except (TypeError, ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"created_at takes a datetime, ISO 8601 text or seconds since 1970, not {value!r}."
        ) from None


_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")
_BY_PART_TYPE = {
    "tool-call": "the Vercel AI SDK's",
    "tool-result": "the Vercel AI SDK's",
    "tool_call": "LangChain's",
}


def foreign_shape(message: Any) -> str | None:
    """Return words such as "Anthropic's shape (a tool_use block)", or None for any other.

    Taken for OpenAI's shape, such a message's calls and results would go unseen, and a policy could
    part them.
    """
    if type(message).__module__.startswith("langchain"):
        return "LangChain's shape"
    match from_sdk(message):
        case {"role": "tool", "tool_call_id": _}:
            return None
        case {"role": "tool", "tool_name": _}:
            return "Ollama's shape (a result without tool_call_id)"
        case {"role": "tool", "tool_call_ids": _}:
            return "SWE-agent's shape (a result with tool_call_ids)"
        case {"role": _, "content": list(parts)}:
            return next(filter(None, map(_foreign_part, parts)), None)
        case {"role": _, "content": _} | {"role": "assistant", "tool_calls": _}:
            return None
        case {"kind": "request" | "response", "parts": _}:
            return "Pydantic AI's shape"
        case {"parts": [{"type": _}, *_]}:
            return "the Vercel AI SDK's shape (it has parts)"
        case {"parts": list()}:
            return "Gemini's shape (it has parts)"
        case {"role": _}:
            return None
        case {"type": str(kind)} if kind in _LANGCHAIN_TYPES:
            return "LangChain's shape"
        case {"type": "reasoning" | "compaction" as kind} | {"type": str(kind), "call_id": _}:
            return f"the shape of OpenAI's Responses API (a {kind[:40]} item)"
    return None


def _foreign_part(part: Any) -> str | None:
    match from_sdk(part):
        case {"type": str(kind)} if kind.endswith(("tool_use", "tool_result")):
            return f"Anthropic's shape (a {kind[:40]} block)"
        case {"type": str(kind)} if kind in _BY_PART_TYPE:
            return f"{_BY_PART_TYPE[kind]} shape (a {kind} block)"
        case {"toolUse": _} | {"toolResult": _}:
            return "Bedrock Converse's shape"
    return None
