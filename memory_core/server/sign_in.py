"""The page that asks for an access key. It comes before Streamlit, which serves nobody else."""

import html
import re
from importlib.resources import files
from string import Template
from urllib.parse import parse_qs

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Scope

from memory_core.hosting.auth import Authenticator, NotAdmitted

PATH, SIGN_OUT = "/sign-in", "/sign-out"

_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


async def answer(request: Request, door: Authenticator) -> Response | None:
    """None for any request but to sign in or out."""
    path, old_cookie = request.scope["path"], request.cookies.get(door.cookie, "")
    if path == SIGN_OUT:
        door.sign_out(old_cookie)
        gone = cookie(request.scope, door, "") + "; Max-Age=0"
        return RedirectResponse("/", 303, {"Set-Cookie": gone})
    if path != PATH:
        return None
    if request.method != "POST":
        return RedirectResponse("/", 303)
    fields = parse_qs((await request.body())[:16_000].decode("ascii", "replace"))
    key, address = fields.get("key", [""])[0], fields.get("next", [""])[0]
    address = address if _OWN_ADDRESS.fullmatch(address) else "/"
    try:
        signed = cookie(request.scope, door, door.sign_in(key, old_cookie))
    except NotAdmitted as error:
        return _page(address, str(error))
    return RedirectResponse(address, 303, {"Set-Cookie": signed})


def form(request: HTTPConnection) -> Response:
    query = request.scope["query_string"].decode("ascii", "replace")
    return _page(request.scope["path"] + f"?{query}" * bool(query), "")


def cookie(scope: Scope, door: Authenticator, value: str) -> str:
    secure = "; Secure" * (scope["scheme"] == "https")
    return f"{door.cookie}={value}; Path=/; HttpOnly; SameSite=Lax{secure}"


def _page(address: str, error: str) -> Response:
    template = Template((files(__package__) / "sign_in.html").read_text(encoding="utf-8"))
    page = template.substitute(next=html.escape(address), error=html.escape(error))
    return HTMLResponse(page, 401, {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"})
