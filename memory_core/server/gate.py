"""What every request passes, be it for a route, a page, an upload or a websocket."""

import asyncio
import re
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_core.errors import MemoryCoreError
from memory_core.hosting.auth import Authenticator, Guest, NotAdmitted
from memory_core.hosting.host import Host, current_host
from memory_core.hosting.options import is_loopback
from memory_core.server import sign_in
from memory_core.server.api import make_api
from memory_core.server.body_limit import check_length, limited
from memory_core.server.caller import ENTERED
from memory_core.server.errors import refusal, refusal_for
from memory_core.server.origins import foreign

# Streamlit's page /watch looks for its files below that address.
_ROUTES = re.compile(r"/api(/|$)|/watch/(?!(_stcore|static|media)/(?!v1(/|$)))[^/]+/")
_DOCUMENTATION = re.compile(r"/api/(docs(/.*)?|openapi\.json)$")
# They hold nobody's data, and a tab whose key was revoked needs its scripts to say so.
_OPEN = re.compile(r"/_stcore/health$|/static/(js|css|media)/[\w-][\w.-]*$")
_FILE = re.compile(r"(?<!/static)/media/(.*?)(\.\w+)?\Z", re.DOTALL)
_UPLOAD = re.compile(r"/_stcore/upload_file/([^/]*)")
_KEYS_SECONDS = 1


class Gate:
    """`app` has the pages. Without it, the routes are served alone."""

    def __init__(self, app: ASGIApp | None = None) -> None:
        self._api = make_api()
        self._pages = app or self._api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._pages(scope, receive, send)
            return
        path = scope["path"]
        is_route = bool(_ROUTES.match(path))
        is_page = not is_route or bool(_DOCUMENTATION.match(path))
        if scope["type"] == "http" and (is_route or path == sign_in.PATH):
            receive = limited(receive)
        try:
            outcome = await self._admit(scope, receive, is_route, is_page)
        except (MemoryCoreError, HTTPException) as error:
            outcome = refusal_for(path, error)
        if isinstance(outcome, Response):
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
            else:
                await outcome(scope, receive, send)
            return
        host, guest = outcome
        scope[ENTERED] = outcome
        if guest.token and guest.token != HTTPConnection(scope).cookies.get(host.door.cookie):
            cookie = sign_in.cookie(scope, host.door, guest.token)
            send = _with_header(send, "Set-Cookie", cookie)
        if not is_route and _FILE.search(path):
            # Or the browser's cache, or a reverse proxy's, would serve it to the next tenant.
            send = _with_header(send, "Cache-Control", "no-store")
        await (self._api if is_route else self._pages)(scope, receive, send)

    async def _admit(
        self, scope: Scope, receive: Receive, is_route: bool, is_page: bool
    ) -> Response | tuple[Host, Guest]:
        request, path, host = HTTPConnection(scope), scope["path"], current_host()
        door = host.door
        # `streamlit run` and other ASGI servers listen where they are told, without asking us.
        if not is_loopback((scope.get("server") or ("",))[0]):
            door.is_exposed = True
        may_link = is_page and path != sign_in.SIGN_OUT
        if why := foreign(request.headers, host.options, door.is_exposed, may_link):
            return refusal(path, 403, why)
        if _OPEN.match(path) and scope["type"] == "http":
            return host, Guest("")
        if host.options.demo and path == sign_in.SIGN_OUT:
            # Dropping the cookie would leave the space open to its token, and lost to its visitor.
            return refusal(path, 404, "Nobody signs in to a demo, so nobody can sign out.")
        with suppress(TimeoutError):  # A silent store must not hold up a watched call.
            await asyncio.wait_for(asyncio.to_thread(door.refresh), _KEYS_SECONDS)
        if scope["type"] == "http" and (
            answer := await sign_in.answer(Request(scope, receive), door)
        ):
            return answer
        guest = _guest(request, door, is_route, is_page)
        if guest is None:
            return sign_in.form(request)
        if is_route:
            check_length(request.headers)
        elif not _is_own(path, door, guest):
            return refusal(path, 404, "There is no such file; make it again on its page.")
        return host, guest


def _guest(
    request: HTTPConnection, door: Authenticator, is_route: bool, is_page: bool
) -> Guest | None:
    """None if a person should be asked for a key."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    token = token.strip() * (scheme.lower() == "bearer")
    if not is_page or (is_route and token):
        return door.by_token(token, request.cookies)
    try:
        return door.by_cookie(request.cookies)
    except NotAdmitted:
        is_program = is_route and "text/html" not in request.headers.get("accept", "")
        return door.by_token(token, request.cookies) if is_program else None


def _is_own(path: str, door: Authenticator, guest: Guest) -> bool:
    """Tell whether the guest may use this address. A download's or an upload's is one tenant's."""
    upload, file = _UPLOAD.search(path), _FILE.search(path)
    if upload and not door.is_tab_of(upload[1], guest.tenant):
        return False
    return not file or door.is_file_of(file[1], guest.tenant)


def _with_header(send: Send, name: str, value: str) -> Send:
    async def with_header(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).append(name, value)
        await send(message)

    return with_header
