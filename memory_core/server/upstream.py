"""Forwards a watched call to the operator's endpoint. Only API keys are changed, either way."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote

import anyio
import httpx2
from fastapi import HTTPException, Request

from memory_core.errors import InvalidInput, ModelError
from memory_core.hosting.auth import OUR_SECRETS
from memory_core.hosting.options import is_loopback
from memory_core.hosting.settings import Settings
from memory_core.hosting.watching import CONVERSATION_HEADER
from memory_core.json_data import Json, to_portable_json
from memory_core.models.endpoint import checked_key, credentials_mask, host_of
from memory_core.models.key_masking import KeyMask, StreamMask
from memory_core.server.routing import OPENAI_ROUTES, CallerInfo, is_anthropic_call

Headers = list[tuple[bytes, bytes]]

# These describe one connection, not the call.
_PER_HOP = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"),
    *("proxy-authorization", "proxy-authenticate", "proxy-connection"),
}
_NOT_SENT = {*_PER_HOP, "host", "content-length", CONVERSATION_HEADER.lower()}
_NOT_RETURNED = {*_PER_HOP, "date", "server"}  # The server adds its own.
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_READABLE = ("gzip", "deflate", "identity")
_TIMEOUT = httpx2.Timeout(600, connect=10, pool=None)


class _Api(NamedTuple):
    """How forwarding differs between the providers' APIs."""

    variable: str
    key_headers: tuple[str, ...]
    """Where its clients send a key. The first is for a call that came without one."""
    routes: str
    """Where a tenant may post. Others reach what the provider keeps for the operator's key."""


_OPENAI = _Api("OPENAI_BASE_URL", ("authorization",), OPENAI_ROUTES)
_ANTHROPIC = _Api(
    "ANTHROPIC_BASE_URL", ("x-api-key", "authorization"), "messages|messages/count_tokens"
)


class UpstreamResponse(NamedTuple):
    """An endpoint's response, whose body is still to be read. The reader must call `close`."""

    status: int
    headers: Headers
    chunks: AsyncIterator[bytes]
    close: Callable[[], Awaitable[None]]


async def forward(
    caller: CallerInfo, request: Request, route: str, body: bytes
) -> UpstreamResponse:
    """Send a call to its API's endpoint, and return the response with the operator's key masked."""
    settings = caller.host.settings
    api = _ANTHROPIC if is_anthropic_call(request.scope) else _OPENAI
    is_allowed = re.fullmatch(
        rf"POST ({api.routes})/?|GET models(/.*)?", f"{request.method} {route}"
    )
    if not (caller.guest.is_operator or is_allowed):
        listed = api.routes.replace("|", ", ")
        raise HTTPException(403, f"An access key reaches only {listed} and models.")
    if api is _ANTHROPIC:
        endpoint, key = settings.anthropic.host, checked_key(settings.anthropic.key)
        base_url = settings.anthropic.routes_url
    else:
        endpoint, key, base_url = settings.endpoint.host, settings.key, settings.base_url
    withheld = KeyMask(_keys_of_other_hosts(settings, endpoint, key))
    outgoing = httpx2.Request(
        request.method,
        _upstream_url(base_url, route, request.scope["query_string"], withheld),
        headers=_request_headers(request.headers.items(), api, key, withheld),
        content=body or None,
        extensions={"timeout": _TIMEOUT.as_dict()},
    )
    if _is_this_server(outgoing.url, request):
        raise HTTPException(
            502,
            "Memory Lab's own endpoint is its watch proxy, so the call would go round for ever; "
            f"start it with {api.variable} set to the real endpoint, or not set.",
            {"X-Should-Retry": "false"},
        )
    try:
        response = await _client(request).send(outgoing, stream=True)
        try:
            mask = credentials_mask(key, base_url)
            return await _masked_response(response, mask, endpoint)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await response.aclose()
            raise
    except httpx2.ReadTimeout:
        raise HTTPException(504, f"{endpoint} was silent for ten minutes.") from None
    except httpx2.HTTPError:
        raise ModelError(f"{endpoint} could not be reached, or gave no answer.") from None


def keys_of_call(caller: CallerInfo, request: Request) -> list[str]:
    """List the keys that a call may hold: the application's own, and the operator's."""
    keys = [request.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
    return [*keys, caller.host.settings.key, caller.host.settings.anthropic.key]


def _keys_of_other_hosts(settings: Settings, host: str, own_key: str) -> Iterator[str]:
    """Yield the operator's key for the other API, unless it was given for this host too."""
    for each in (settings, settings.anthropic):
        is_for_this_host = False
        with suppress(InvalidInput):
            is_for_this_host = host_of(each.base_url) == host
        if each.key != own_key and not is_for_this_host:
            yield each.key


def _is_this_server(url: httpx2.URL, request: Request) -> bool:
    """Detect a loop, as when one shell's base URL has reached the application and us."""
    address, port = request.scope["server"]
    is_here = url.host in (address, request.url.hostname) or is_loopback(url.host)
    return is_here and url.port == port


def _client(request: Request) -> httpx2.AsyncClient:
    """Return the shared client. It follows no redirect, and adds no header or cookie of its own."""
    state = request.app.state
    if not hasattr(state, "upstream"):
        state.upstream = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None))
    client: httpx2.AsyncClient = state.upstream
    return client


def _upstream_url(base_url: str, route: str, query: bytes, withheld: KeyMask) -> httpx2.URL:
    parts = re.split(r"[/\\]", unquote(route).rstrip("/"))
    if not route.isprintable() or any(part.partition(";")[0] in ("", ".", "..") for part in parts):
        raise InvalidInput("A route below /v1 cannot have an empty part, a dot or two dots.")
    base = httpx2.URL(base_url)
    forwarded = [pair for pair in query.split(b"&") if not _is_secret(unquote(pair), withheld)]
    query = b"&".join(filter(None, [base.query, *forwarded]))
    suffix = b"?" + query if query else b""
    path = f"{base.raw_path.partition(b'?')[0].decode().rstrip('/')}/{quote(route, '/:@')}"
    try:
        return base.copy_with(raw_path=path.encode() + suffix)
    except (httpx2.InvalidURL, UnicodeDecodeError):
        raise InvalidInput(
            "The address is too long, or its query has a character that must be percent-encoded."
        ) from None


def _is_secret(text: str, withheld: KeyMask) -> bool:
    return bool(OUR_SECRETS.search(text)) or withheld.text(text) != text


def _request_headers(
    given: Iterable[tuple[str, str]], api: _Api, operators_key: str, withheld: KeyMask
) -> Headers:
    """Filter headers. An application's own key passes; ours, or none, becomes the operator's.

    So does a `withheld` key, which was given for another endpoint.
    """
    headers: dict[str, str] = {}
    held_ours: list[str] = []
    for name, value in given:
        if name == "cookie":
            cookies = map(str.strip, value.split(";"))
            value = "; ".join(each for each in cookies if not each.startswith("memory_lab"))
        elif name == "accept-encoding":
            known = (e for e in value.split(",") if e.partition(";")[0].strip() in _READABLE)
            value = ",".join(known).strip()
        if _is_secret(value, withheld):
            held_ours.append(name)
        elif name not in _NOT_SENT and (value or name not in ("cookie", "accept-encoding")):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    if operators_key and (held_ours or not any(name in headers for name in _KEY_HEADERS)):
        name = next((each for each in api.key_headers if each in held_ours), api.key_headers[0])
        headers[name] = f"Bearer {operators_key}" if name == "authorization" else operators_key
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]


async def _masked_response(
    response: httpx2.Response, mask: KeyMask, endpoint: str
) -> UpstreamResponse:
    """Relay an answer without the operator's key, which an endpoint may repeat anywhere in it."""
    chunks: AsyncIterator[bytes] = response.aiter_raw()
    dropped = _NOT_RETURNED
    if mask:
        listed = response.headers.get_list("content-encoding", split_commas=True)
        encodings = {each.strip().lower() for each in listed} - {"", "identity"}
        if not encodings.issubset(_READABLE):
            raise ModelError(
                f"{endpoint} answered in a Content-Encoding other than gzip or deflate, so the "
                "answer cannot be checked for the operator's key, and is not passed on."
            )
        is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        is_unchanged = False
        if encodings and not is_stream:
            compressed = b"".join([chunk async for chunk in chunks])
            plain = httpx2.Response(200, headers=response.headers, content=compressed).content
            masked = b"".join([chunk async for chunk in _masked_body(_once(plain), mask)])
            is_unchanged = masked == plain and mask.data(compressed) == compressed
            chunks = _once(compressed if is_unchanged else masked)
        else:
            chunks = _masked_body(response.aiter_bytes(), mask)
        if not is_unchanged:
            dropped = {*dropped, "content-encoding", "content-length"}
    named = ((mask.data(name).lower(), mask.data(value)) for name, value in response.headers.raw)
    headers = [(name, value) for name, value in named if name.decode() not in dropped]
    return UpstreamResponse(response.status_code, headers, chunks, response.aclose)


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body


async def _masked_body(chunks: AsyncIterator[bytes], mask: KeyMask) -> AsyncIterator[bytes]:
    """Mask the key in a body, line by line, even where events split it between them.

    Lines without a key pass byte for byte, which rules out an event-stream parser.
    """
    events, held = StreamMask(mask), list[tuple[bytes, Json | None]]()

    def release() -> bytes:
        lines = [_rewritten(line, event) if events.has_masked else line for line, event in held]
        held.clear()
        return mask.data(b"".join(lines))

    async for lines in _whole_lines(chunks):
        ready = []
        for line in lines:
            held.append((line, event := _event_in(line)))
            if event:
                events.add(event)
            if not events.is_waiting:
                ready.append(release())
        if ready:
            yield b"".join(ready)
    if held:
        yield release()


async def _whole_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """Yield the lines that each chunk completes, and at the end whatever is left."""
    rest = bytearray()
    async for chunk in chunks:
        if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
            yield (bytes(rest) + chunk[:end]).splitlines(keepends=True)
            rest.clear()
        rest += chunk[end:]
    if rest:
        yield [bytes(rest)]


def _event_in(line: bytes) -> Json | None:
    if line.startswith(b"data:"):
        with suppress(ValueError, RecursionError):
            event = json.loads(line[5:])
            return event if isinstance(event, dict) else None
    return None


def _rewritten(line: bytes, event: Json | None) -> bytes:
    if event == _event_in(line):
        return line
    return b"data: " + to_portable_json(event).encode() + line[len(line.rstrip(b"\r\n")) :]
