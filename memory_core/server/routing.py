"""What the routes share: path prefixes, the authenticated caller, and ids in paths."""

import re
from typing import Annotated, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from fastapi import Depends, Path, Request
from pydantic import PlainValidator, WithJsonSchema
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_core.engine import MAX_NAME, checked_name
from memory_core.hosting.auth import Guest
from memory_core.hosting.host import Host
from memory_core.hosting.tenant import TenantSpace
from memory_core.json_data import from_bytes

SCOPE_KEY = "memory_lab"
"""Where the middleware leaves the host and the guest in a request's scope."""

TUTORIAL = "/api/chat-memory"
CONVERSATIONS = "/api/v1/conversations"
ALL_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]

OPENAI_ROUTES = "chat/completions|responses|completions|embeddings|moderations"

_WATCHED = re.compile(r"/watch/[^/]+/(?:v1/)*(.*)", re.DOTALL)

NAME_SCHEMA = WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_NAME})


class CallerInfo(NamedTuple):
    """Who is calling a route. The middleware has already authenticated them."""

    host: Host
    guest: Guest
    space: TenantSpace
    """The caller's tenant space, which is a route's only way to a conversation."""


def _current_caller(request: Request) -> CallerInfo:
    host, guest = request.scope[SCOPE_KEY]
    return CallerInfo(host, guest, host.space(guest.tenant))


Caller = Annotated[CallerInfo, Depends(_current_caller)]


class EncodedPaths:
    """ASGI middleware that hands the router each segment percent-encoded, in one spelling.

    A server decodes a path whole, after which a slash in an id would look like any other.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith((TUTORIAL, CONVERSATIONS)):
            raw = scope.get("raw_path") or quote(scope["path"]).encode()
            segments = (quote(unquote_to_bytes(each), safe="") for each in raw.split(b"/"))
            scope = {**scope, "path": "/".join(segments)}
        await self._app(scope, receive, send)


def is_anthropic_call(scope: Scope) -> bool:
    """Tell a watched call of Anthropic's API. Where both APIs have a route, its header decides."""
    watched = _WATCHED.match(scope["path"])
    if not watched or re.match(rf"({OPENAI_ROUTES})(/|$)", watched[1]):
        return False
    has_version = any(name == b"anthropic-version" for name, _ in scope["headers"])
    return has_version or watched[1].partition("/")[0] == "messages"


async def wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _decode_id(segment: str) -> str:
    try:
        return checked_name(from_bytes(unquote_to_bytes(segment)), "An id")
    except UnicodeDecodeError:
        raise ValueError("It is not percent-encoded UTF-8.") from None


Id = Annotated[
    str,
    PlainValidator(_decode_id),
    NAME_SCHEMA,
    Path(description="The conversation's id.", openapi_examples={"klaus": {"value": "klaus"}}),
]
Seq = Annotated[int, Path(ge=0, description="A message's position in the history, from 0.")]
