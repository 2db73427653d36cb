"""JSON in and out: stricter than Python's reader, and without losing a lone surrogate."""

import json
import math
from collections.abc import Callable, Coroutine
from typing import Any

from anyio import to_thread
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_DEPTH, to_portable_json
from memory_core.messages import excerpt

# The body and its list of messages. The engine then holds each value to the exact limit.
_LEVELS_AROUND = 2
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep."


class JsonAnswer(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_portable_json(content).encode()


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return strictly


class _JsonRequest(Request):
    async def body(self) -> bytes:
        body = await super().body()
        if body and (given := media_type(self)) != "application/json":
            found = f"not {excerpt(given, 60)}" if given else "which is missing"
            raise HTTPException(415, f"The Content-Type must be application/json, {found}.")
        return body

    async def json(self) -> Any:
        try:
            return await to_thread.run_sync(_parsed, await self.body())
        except InvalidInput as error:  # FastAPI lets no other kind of error out of here.
            raise HTTPException(400, str(error)) from None


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _parsed(body: bytes) -> Any:
    try:
        text = body.decode("utf-8-sig")
        value = json.loads(text, parse_int=_whole, parse_float=_finite, parse_constant=_finite)
    except UnicodeDecodeError as error:
        raise InvalidInput(f"The body is not UTF-8, at byte {error.start:,}.") from None
    except json.JSONDecodeError as error:
        raise InvalidInput(f"The body is not JSON. {error}.") from None
    except RecursionError:
        raise InvalidInput(_TOO_DEEP) from None
    level = [value]
    for _ in range(MAX_DEPTH + _LEVELS_AROUND):
        level = [
            item
            for each in level
            if isinstance(each, dict | list)
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    if any(isinstance(each, dict | list) for each in level):
        raise InvalidInput(_TOO_DEEP)
    return value


def _whole(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InvalidInput(f"The body holds a number of {len(text):,} digits, too long.") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise InvalidInput(f"The body holds {excerpt(text, 40)}, which is no finite number.")
    return number
