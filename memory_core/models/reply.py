"""Call a model, and make one assistant message of whatever form it answers in."""

import inspect
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput, ModelError
from memory_core.json_data import Json, clone, from_sdk
from memory_core.messages import calls_of, checked_message, excerpt
from memory_core.models.chunks import delta_in, merge_chunks, text_in
from memory_core.models.openai_model import OpenAIModel

Model = Callable[[list[Any]], Any]
"""Takes a prompt's messages. Returns text, a message, a completion, or chunks of a stream."""


class Reply(NamedTuple):
    """A model's validated message, and a report of its tokens, timing and finish reason."""

    message: Json
    report: Json


def ask(model: Model, messages: list[Any], tools: list[Any] | None) -> Generator[str, None, Reply]:
    """Call the model, yield its text as it comes, and return the whole reply."""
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
    received: list[Json] = []
    timing: Json = {}
    try:
        for given in map(from_sdk, chunks):
            with _refusing_bad_shapes(given):
                received.append(chunk := _as_chunk(given))
                piece = text_in(chunk)
                if not timing and any(v for key, v in delta_in(chunk).items() if key != "role"):
                    timing["first_token_seconds"] = round(time.perf_counter() - started, 4)
            if piece:
                yield piece
    finally:
        if hasattr(chunks, "close"):
            chunks.close()
    with _refusing_bad_shapes(received):
        completion = merge_chunks(received)
        report = _report(completion) | timing
    return Reply(_finished(completion["choices"][0]["message"], report), report)


@contextmanager
def _refusing_bad_shapes(given: Any) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, RecursionError):
        found = excerpt(repr(given), 60)
        raise ModelError(f"The model returned {found}, which is no part of a reply.") from None


def _as_chunk(given: Any) -> Json:
    """Put text, a bare delta or a whole completion into the shape of a streamed chunk."""
    chunk: Json = {"content": given} if isinstance(given, str) else clone({**given})
    if "choices" not in chunk and set(chunk) != {"usage"}:
        return {"choices": [{"delta": chunk}]}
    for choice in chunk.get("choices") or ():
        if choice.get("message"):
            choice["message"] = _checked({"role": "assistant", **choice["message"]})
    return chunk


def _report(completion: Json) -> Json:
    usage, reason = completion["usage"], completion["choices"][0]["finish_reason"]
    counts = {
        "input_tokens": usage.get("prompt_tokens"),
        "output_tokens": usage.get("completion_tokens"),
        "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
    }
    names = {"model": completion.get("model"), "finish_reason": reason}
    report: Json = {key: count for key, count in counts.items() if type(count) is int}
    return report | {key: name for key, name in names.items() if name and type(name) is str}


def _finished(message: Json, report: Json) -> Json:
    message = _checked(message)
    if message["role"] != "assistant":
        raise ModelError(f"The model returned a {message['role']} message, not an assistant's.")
    if report.get("finish_reason") == "error":
        raise ModelError("The model ended its reply with an error; try again.")
    if not (_has_content(message) or calls_of(message) or message.get("refusal")):
        reason = report.get("finish_reason")
        detail = f" (it stopped for the reason {reason})" if reason not in (None, "stop") else ""
        raise ModelError(f"The model's reply was empty{detail}; try again.")
    return message


def _has_content(message: Json) -> bool:
    """Tell whether the message has any content but thinking."""
    content = message["content"]
    if isinstance(content, list):
        return any(part["type"] != "thinking" for part in content)
    return bool(content)


def _checked(message: Json) -> Json:
    try:
        return checked_message(message, "The model's reply")
    except InvalidInput as error:
        raise ModelError(str(error)) from None
