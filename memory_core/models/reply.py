"""Calls a model, and makes one assistant message of whatever form it answers in."""

import inspect
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput, ModelError
from memory_core.json_data import Json, from_sdk
from memory_core.messages import calls_of, checked_message, excerpt, text_of
from memory_core.models.openai_model import OpenAIModel

Model = Callable[[list[Any]], Any]
"""From a prompt's messages to text, a message, a completion, or chunks of text or of the SDK."""

# These arrive whole, and some servers repeat them in every chunk.
_WHOLE_FIELDS = ("role", "id", "type", "name")


class Reply(NamedTuple):
    message: Json
    report: Json


def ask(model: Model, messages: list[Any], tools: list[Any] | None) -> Generator[str, None, Reply]:
    """Yields the text as it comes, and returns the whole reply."""
    started = time.perf_counter()
    answer = from_sdk(model(messages, tools) if isinstance(model, OpenAIModel) else model(messages))
    if inspect.iscoroutine(answer):
        answer.close()
        raise ModelError("The model is an async function; pass one that returns its reply.")
    if isinstance(answer, Mapping) and "choices" not in answer:
        answer = {"choices": [{"message": answer}]}
    chunks = [answer] if isinstance(answer, str | Mapping) else answer
    if not isinstance(chunks, Iterable):
        raise ModelError(f"The model returned {answer!r}, not text, a message or chunks.")
    message: Json = {"role": "assistant", "content": None}
    report: Json = {}
    try:
        for chunk in chunks:
            piece = _take(from_sdk(chunk), message, report)
            if "first_token_seconds" not in report and _says_something(message):
                report["first_token_seconds"] = round(time.perf_counter() - started, 4)
            if piece:
                yield piece
    finally:
        if hasattr(chunks, "close"):
            chunks.close()
    return Reply(_finished(message, report), report)


def _take(chunk: Any, message: Json, report: Json) -> str:
    """Fold one chunk into the message and the report; returns the text that it adds."""
    try:
        delta: Json = {"content": chunk} if isinstance(chunk, str) else {**chunk}
        if "choices" in delta or set(delta) == {"usage"}:
            choice = (delta.get("choices") or [{}])[0]
            _note(report, delta, choice)
            if choice.get("message"):
                return _take_whole(choice["message"], message)
            delta = {**(choice.get("delta") or {})}
        if delta.get("role") not in (None, "assistant"):
            message["role"] = delta["role"]
        for call in delta.pop("tool_calls", None) or ():
            _merge_call(message.setdefault("tool_calls", []), call)
        _merge(message, delta)
        return text_of(delta)
    except (AttributeError, LookupError, TypeError):
        found = excerpt(repr(chunk), 60)
        raise ModelError(f"The model returned {found}, which is no part of a reply.") from None


def _take_whole(whole: Mapping[str, Any], message: Json) -> str:
    message.update(_checked({"role": "assistant", **whole}))
    return text_of(message)


def _note(report: Json, chunk: Mapping[str, Any], choice: Json) -> None:
    usage = chunk.get("usage") or {}
    counts = {
        "input_tokens": usage.get("prompt_tokens"),
        "output_tokens": usage.get("completion_tokens"),
        "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
    }
    names = {"model": chunk.get("model"), "finish_reason": choice.get("finish_reason")}
    report.update({key: count for key, count in counts.items() if type(count) is int})
    report.update({key: name for key, name in names.items() if name and type(name) is str})


def _merge(into: Json, delta: Mapping[str, Any]) -> None:
    for key, value in delta.items():
        old = into.get(key)
        if value is None or (key in _WHOLE_FIELDS and old):
            continue
        if isinstance(value, Mapping):
            _merge(into.setdefault(key, {}), value)
        elif key == "content" and old and type(old) is not type(value):
            raise TypeError("Text and parts cannot be joined.")
        elif isinstance(value, str | list) and type(old) is type(value):
            into[key] = into[key] + value
        else:
            into[key] = value


def _merge_call(calls: list[Json], delta: Json) -> None:
    """A piece with a new id starts a call, since some servers give no index, or always 0."""
    matching = [
        call
        for call in calls
        if delta.get("index") in (None, call.get("index"))
        and (not delta.get("id") or delta["id"] == call.get("id"))
    ]
    if not matching:
        calls.append({})
    call = matching[-1] if matching else calls[-1]
    _merge(call, delta)


def _says_something(message: Json) -> bool:
    return any(value for key, value in message.items() if key != "role")


def _finished(message: Json, report: Json) -> Json:
    for call in message.get("tool_calls") or ():
        call.pop("index", None)
    message = _checked(message)
    if message["role"] != "assistant":
        raise ModelError(f"The model returned a {message['role']} message, not an assistant's.")
    if report.get("finish_reason") == "error":
        raise ModelError("The model ended its reply with an error; try again.")
    if not (message["content"] or calls_of(message) or message.get("refusal")):
        reason = report.get("finish_reason")
        detail = f" (it stopped for the reason {reason})" if reason not in (None, "stop") else ""
        raise ModelError(f"The model's reply was empty{detail}; try again.")
    return message


def _checked(message: Json) -> Json:
    try:
        return checked_message(message, "The model's reply")
    except InvalidInput as error:
        raise ModelError(str(error)) from None
