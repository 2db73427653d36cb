"""Signing in to the dashboard with an access key, and out. Streamlit serves nobody before that."""

import re
from importlib.resources import files
from urllib.parse import parse_qs

from fastapi import APIRouter
from jinja2 import Template
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Scope

from memory_core.hosting.auth import Authenticator, NotAdmitted
from memory_core.server.routing import ALL_METHODS, SCOPE_KEY

SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"

_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")
_PAGE = Template((files(__package__) / "sign_in.html").read_text(encoding="utf-8"), autoescape=True)

router = APIRouter(include_in_schema=False)


@router.api_route(SIGN_IN, methods=ALL_METHODS)
async def sign_in(request: Request) -> Response:
    """Open a session for the form's key, and go on to the page that was asked for."""
    if request.method != "POST":
        return RedirectResponse("/", 303)
    host, _ = request.scope[SCOPE_KEY]
    fields = parse_qs((await request.body())[:16_000].decode("ascii", "replace"))
    key, address = fields.get("key", [""])[0], fields.get("next", [""])[0]
    address = address if _OWN_ADDRESS.fullmatch(address) else "/"
    try:
        session = host.auth.sign_in(key, request.cookies.get(host.auth.cookie, ""))
    except NotAdmitted as error:
        return _page(address, str(error))
    cookie = cookie_header(request.scope, host.auth, session)
    return RedirectResponse(address, 303, {"Set-Cookie": cookie})


@router.api_route(SIGN_OUT, methods=ALL_METHODS)
async def sign_out(request: Request) -> Response:
    host, _ = request.scope[SCOPE_KEY]
    host.auth.sign_out(request.cookies.get(host.auth.cookie, ""))
    expired = cookie_header(request.scope, host.auth, "") + "; Max-Age=0"
    return RedirectResponse("/", 303, {"Set-Cookie": expired})


def sign_in_page(request: HTTPConnection) -> Response:
    """Ask for an access key, in place of the page that the request was for."""
    path, query = request.scope["path"], request.scope["query_string"].decode("ascii", "replace")
    return _page(f"{path}?{query}" if query else path, "")


def cookie_header(scope: Scope, auth: Authenticator, value: str) -> str:
    secure = "; Secure" if scope["scheme"] == "https" else ""
    return f"{auth.cookie}={value}; Path=/; HttpOnly; SameSite=Lax{secure}"


def _page(address: str, error: str) -> Response:
    page = _PAGE.render(next=address, error=error)
    return HTMLResponse(page, 401, {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"})
