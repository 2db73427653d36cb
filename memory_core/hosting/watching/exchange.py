"""A request and its answer as they passed through the proxy, read as a model call."""

import json
import zlib
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.hosting.watching.anthropic_calls import read_anthropic_call
from memory_core.models.anthropic_events import merge_events
from memory_core.models.key_masking import KeyMask, masked_events
from memory_core.transcripts.base import Notes
from memory_core.transcripts.call_logs import (
    FINAL_EVENTS,
    Call,
    MessagePool,
    read_call,
    stream_events,
)

MAX_ANSWER_BYTES = 32 * 1024 * 1024
"""The size of the largest answer that is recorded."""

FAILED = "calls that failed"
BROKE_OFF = "replies that broke off"
TOO_LARGE = "calls that are too large to record"
UNREADABLE = "calls that could not be read"


class Unrecorded(Exception):
    """A call cannot be recorded. The argument is the reason, such as `FAILED`."""


class Exchange(NamedTuple):
    """The raw bodies and the timing of one call through the proxy."""

    session: str | None
    request: bytes
    answer: bytes
    encodings: tuple[str, str]
    """The `Content-Encoding` of the request and of the answer."""
    is_stream: bool
    began: int
    """In microseconds since 1970, like `ended`."""
    ended: int
    first_byte_seconds: float
    is_anthropic: bool = False
    mask: KeyMask | None = None
    """For keys that a stream splits between its events, which show only once it is parsed."""

    @property
    def size(self) -> int:
        return len(self.request) + len(self.answer)


def without_keys(exchange: Exchange, mask: KeyMask) -> Exchange | str:
    """Decompress both bodies and mask their API keys. If that fails, return the reason."""
    if not mask:
        return exchange
    try:
        request, answer = map(_decompress, (exchange.request, exchange.answer), exchange.encodings)
    except zlib.error:
        return UNREADABLE
    except Unrecorded as reason:
        return str(reason)
    return exchange._replace(
        request=mask.data(request), answer=mask.data(answer), encodings=("", ""), mask=mask
    )


def call_in(exchange: Exchange, pool: MessagePool, notes: Notes) -> Call:
    """Parse an exchange as a model call, or raise `Unrecorded`."""
    try:
        request = json.loads(_decompress(exchange.request, exchange.encodings[0]))
        text = _decompress(exchange.answer, exchange.encodings[1]).decode("utf-8-sig")
        answer = _parse_stream(text, exchange) if exchange.is_stream else json.loads(text)
        if not isinstance(request, dict) or not isinstance(answer, dict | list):
            raise Unrecorded(UNREADABLE)
        read = read_anthropic_call if exchange.is_anthropic else read_call
        call = read(request, answer, "A watched call", pool, notes)
    except InvalidInput as error:
        notes.warn(str(error))
        raise Unrecorded(UNREADABLE) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error):
        raise Unrecorded(UNREADABLE) from None
    if call is None:
        raise Unrecorded(FAILED)
    report = dict(call.report)
    if exchange.is_stream:
        report["first_token_seconds"] = round(exchange.first_byte_seconds, 4)
    if call.id and "input" in request:
        report["response_id"] = call.id  # A later call may name it, even after a restart.
    session = exchange.session or call.session
    return call._replace(session=session, began=exchange.began, ended=exchange.ended, report=report)


def _decompress(body: bytes, encoding: str) -> bytes:
    if encoding.lower() in ("", "identity"):
        return body
    plain = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_ANSWER_BYTES + 1)
    if len(plain) > MAX_ANSWER_BYTES:
        raise Unrecorded(TOO_LARGE)
    return plain


def _parse_stream(text: str, exchange: Exchange) -> Any:
    """Return the chunks of a chat completion, or the response that the events add up to."""
    events = stream_events(text)
    if exchange.mask:
        events = list(masked_events(events, exchange.mask))
    if any(e.get("error") or e.get("type") in ("error", "response.failed") for e in events):
        raise Unrecorded(FAILED)
    if exchange.is_anthropic:
        if (message := merge_events(events)) is None:
            raise Unrecorded(BROKE_OFF)
        return message
    for event in reversed(events):
        if event.get("type") in FINAL_EVENTS:
            return event["response"]
    # Not every server names its chunks, or gives each of them choices.
    chunks = [
        {**e, "object": "chat.completion.chunk", "choices": e.get("choices") or []} for e in events
    ]
    has_finished = any(choice.get("finish_reason") for x in chunks for choice in x["choices"])
    if not (has_finished or (chunks and "[DONE]" in text[-20:])):
        raise Unrecorded(BROKE_OFF)
    return chunks
