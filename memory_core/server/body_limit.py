"""Refusing a body that is too large, before it has been read whole."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

MOST_BYTES = 32 * 1024 * 1024
"""Of a request's body, on any route."""


def check_length(headers: Headers) -> None:
    length = headers.get("content-length", "")
    if length.isdecimal() and int(length[:20]) > MOST_BYTES:
        raise _too_large()


def limited(receive: Receive) -> Receive:
    """For a body that does not say how long it is."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MOST_BYTES:
            raise _too_large()
        return message

    return counting


def _too_large() -> HTTPException:
    sentence = f"The body is over the limit of {MOST_BYTES >> 20} MB; send less at a time."
    return HTTPException(413, sentence, {"Connection": "close"})
