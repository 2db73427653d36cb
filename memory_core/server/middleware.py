"""Access control for every request, be it for a route, a page, an upload or a websocket."""

import asyncio
import re
import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_core.errors import MemoryCoreError
from memory_core.hosting.auth import OUR_SECRETS, Authenticator, Guest, NotAdmitted
from memory_core.hosting.host import Host, current_host
from memory_core.hosting.options import Options, is_loopback
from memory_core.messages import excerpt
from memory_core.server.api import make_api
from memory_core.server.errors import (
    MAX_BODY_BYTES,
    body_too_large,
    error_response,
    exception_response,
)
from memory_core.server.routing import SCOPE_KEY
from memory_core.server.sign_in import SIGN_IN, SIGN_OUT, cookie_header, sign_in_page

# Streamlit's page /watch looks for its files below that address.
_ROUTES = re.compile(r"/api(/|$)|/watch/(?!(_stcore|static|media)/(?!v1(/|$)))[^/]+/")
_DOCUMENTATION = re.compile(r"/api/(docs(/.*)?|openapi\.json)$")
# They hold nobody's data, and a tab whose key was revoked needs its scripts to say so.
_OPEN = re.compile(r"/_stcore/health$|/static/(js|css|media)/[\w-][\w.-]*$")
_FILE = re.compile(r"(?<!/static)/media/(.*?)(\.\w+)?\Z", re.DOTALL)
_UPLOAD = re.compile(r"/_stcore/upload_file/([^/]*)")
_KEYS_SECONDS = 1
_ANONYMOUS = Guest("")


class AccessMiddleware:
    """ASGI middleware that checks each request's origin and credentials, and then dispatches it.

    The API's routes go to FastAPI, and all else to `app`, the dashboard. Without `app`, the routes
    are served alone. An admitted request has its host and guest in its scope, under `SCOPE_KEY`.
    """

    def __init__(self, app: ASGIApp | None = None) -> None:
        self._api = make_api()
        self._pages = app or self._api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._pages(scope, receive, send)
            return
        path = scope["path"]
        is_route = bool(_ROUTES.match(path))
        is_sign_in = scope["type"] == "http" and path in (SIGN_IN, SIGN_OUT)
        try:
            outcome = await _admit(HTTPConnection(scope), is_route, is_sign_in)
        except (MemoryCoreError, HTTPException) as error:
            outcome = exception_response(scope, error)
        if isinstance(outcome, Response):
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
            else:
                await outcome(scope, receive, send)
            return
        host, guest = scope[SCOPE_KEY] = outcome
        if guest.token and guest.token != HTTPConnection(scope).cookies.get(host.auth.cookie):
            send = _with_header(send, "Set-Cookie", cookie_header(scope, host.auth, guest.token))
        if not is_route and _FILE.search(path):
            # Or the browser's cache, or a reverse proxy's, would serve it to the next tenant.
            send = _with_header(send, "Cache-Control", "no-store")
        await (self._api if is_route or is_sign_in else self._pages)(scope, receive, send)


async def _admit(
    request: HTTPConnection, is_route: bool, is_sign_in: bool
) -> Response | tuple[Host, Guest]:
    """Return the host and who is calling, or else the response that turns the request away."""
    scope, path, host = request.scope, request.scope["path"], current_host()
    auth = host.auth
    is_page = not is_route or bool(_DOCUMENTATION.match(path))
    # `streamlit run` and other ASGI servers listen where they are told, without asking us.
    if not is_loopback((scope.get("server") or ("",))[0]):
        auth.is_exposed = True
    may_link = is_page and path != SIGN_OUT
    if why := _cross_site_reason(request.headers, host.options, auth.is_exposed, may_link):
        return error_response(scope, 403, why)
    if _OPEN.match(path) and scope["type"] == "http":
        return host, _ANONYMOUS
    if host.options.demo and path == SIGN_OUT:
        # Dropping the cookie would leave the space open to its token, and lost to its visitor.
        return error_response(scope, 404, "Nobody signs in to a demo, so nobody can sign out.")
    with suppress(TimeoutError):  # A silent store must not hold up a watched call.
        await asyncio.wait_for(asyncio.to_thread(auth.refresh), _KEYS_SECONDS)
    guest = _ANONYMOUS if is_sign_in else _authenticate(request, auth, is_route, is_page)
    if guest is None:
        return sign_in_page(request)
    if is_route or is_sign_in:
        # Starlette's limit would answer a declared length in plain text, without the cause.
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length[:20]) > MAX_BODY_BYTES:
            raise body_too_large()
    elif not _may_access_file(path, auth, guest):
        return error_response(scope, 404, "There is no such file; make it again on its page.")
    return host, guest


def _authenticate(
    request: HTTPConnection, auth: Authenticator, is_route: bool, is_page: bool
) -> Guest | None:
    """Identify the caller by token or cookie. Return None if a person should sign in first."""
    token = _token(request.headers)
    if not is_page or (is_route and token):
        return auth.by_token(token, request.cookies)
    try:
        return auth.by_cookie(request.cookies)
    except NotAdmitted:
        is_program = is_route and "text/html" not in request.headers.get("accept", "")
        return auth.by_token(token, request.cookies) if is_program else None


def _token(headers: Headers) -> str:
    """Return the bearer token or the `x-api-key`. Of two, one of our own goes first."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    given = (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    tokens = [each.strip() for each in given if each.strip()]
    return next(filter(OUR_SECRETS.match, tokens), tokens[0] if tokens else "")


def _may_access_file(path: str, auth: Authenticator, guest: Guest) -> bool:
    """Tell whether the guest may use this path. A download's or an upload's is one tenant's."""
    upload, file = _UPLOAD.search(path), _FILE.search(path)
    if upload and not auth.is_tab_of(upload[1], guest.tenant):
        return False
    return not file or auth.is_file_of(file[1], guest.tenant)


def _with_header(send: Send, name: str, value: str) -> Send:
    async def with_header(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).append(name, value)
        await send(message)

    return with_header


def _cross_site_reason(
    headers: Headers, options: Options, is_exposed: bool, may_link: bool
) -> str | None:
    """Return why a request is refused as another site's, or None if it is not.

    It relies on the headers that a browser sets truthfully. With `may_link`, another site may link
    to the address.
    """
    host = headers.get("host", "")
    if not _is_own_host(_hostname(host), options, is_exposed):
        return (
            f"The Host {excerpt(host, 80)!r} is not this server's. If it is a name of this "
            "machine, start the server with --allow-host NAME."
        )
    origin = headers.get("origin")
    own_origins = (f"http://{host.lower()}", f"https://{host.lower()}")
    if origin is not None and origin.lower() not in own_origins:
        return f"The Origin {excerpt(origin, 80)!r} is another site, whose pages may not call this."
    # An image or a link carries no Origin.
    is_link = may_link and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link:
        return "The request comes from another site's page, which may not call this server."
    return None


def _hostname(host: str) -> str:
    """Return the name in a `Host` header, or "" if the header is malformed."""
    try:
        parts = urlsplit(f"//{host}")
        is_plain = parts.netloc == host and "@" not in host and parts.port != 0
    except ValueError:
        return ""
    return (parts.hostname or "") if is_plain else ""


def _is_own_host(name: str, options: Options, is_exposed: bool) -> bool:
    if is_loopback(name) or name in map(str.lower, options.names):
        return True
    if not is_exposed:
        return False
    try:
        ip_address(name)  # Only a name can be made to point here by its owner.
    except ValueError:
        own = socket.gethostname().lower()
        return name in (options.address.lower(), own, f"{own}.local")
    return True
