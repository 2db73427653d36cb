"""Ids in paths. A server decodes a path whole, after which an id's slash looks like any other."""

from typing import Annotated
from urllib.parse import quote, unquote_to_bytes

from fastapi import Path
from pydantic import PlainValidator, WithJsonSchema
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_core.engine import MAX_NAME, checked_name
from memory_core.json_data import from_bytes

TUTORIAL = "/api/chat-memory"
CONVERSATIONS = "/api/v1/conversations"

NAME_SCHEMA = WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_NAME})


class EncodedPaths:
    """Hands the router each segment still percent-encoded, in one spelling."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith((TUTORIAL, CONVERSATIONS)):
            raw = scope.get("raw_path") or quote(scope["path"]).encode()
            segments = (quote(unquote_to_bytes(each), safe="") for each in raw.split(b"/"))
            scope = {**scope, "path": "/".join(segments)}
        await self._app(scope, receive, send)


def _decoded(segment: str) -> str:
    try:
        return checked_name(from_bytes(unquote_to_bytes(segment)), "An id")
    except UnicodeDecodeError:
        raise ValueError("It is not percent-encoded UTF-8.") from None


Id = Annotated[
    str,
    PlainValidator(_decoded),
    NAME_SCHEMA,
    Path(description="The conversation's id.", openapi_examples={"klaus": {"value": "klaus"}}),
]
Seq = Annotated[int, Path(ge=0, description="A message's position in the history, from 0.")]
