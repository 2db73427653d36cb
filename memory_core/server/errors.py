"""Turns errors into HTTP responses: a status, and a message that names the cause."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Match
from starlette.types import Scope

from memory_core.errors import (
    InvalidInput,
    MemoryCoreError,
    ModelError,
    NewerDataError,
    PromptTooLarge,
    StoreError,
)
from memory_core.hosting.auth import NotAdmitted
from memory_core.json_data import MAX_BYTES, encodable
from memory_core.messages import excerpt
from memory_core.server.routing import SCOPE_KEY, is_anthropic_call

MAX_BODY_BYTES = 32 * 1024 * 1024
"""The limit on a request's body, on every route."""

# Python's own names for 413 and 422 differ between its releases.
_CODES = {413: "too_large", 422: "invalid_input", 502: "model_error", 503: "store_error"}
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    504: "timeout_error",
}
_STATUSES = {InvalidInput: 422, NotAdmitted: 401, ModelError: 502, StoreError: 503}
_OVERSIZE = f"over the limit of {MAX_BYTES >> 20} MB."
_METHODS = ("GET", "POST", "PUT", "DELETE")
_MAX_CHARACTERS = 1000
_MAX_FAULTS = 3

_log = logging.getLogger("memory_core")


class ApiError(HTTPException):
    """An HTTP error with a `code`, by which a program can tell it from others of its status."""

    def __init__(self, status: int, message: str, code: str) -> None:
        super().__init__(status, message)
        self.code = code


def error_response(
    scope: Scope, status: int, message: str, code: str | None = None, **more: object
) -> Response:
    """Build an error in the shape that the caller's client shows; or as text, on routes of text."""
    headers = {"X-Content-Type-Options": "nosniff"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if len(message) > _MAX_CHARACTERS:  # It may quote the request.
        message = excerpt(message, _MAX_CHARACTERS)
    if is_anthropic_call(scope):
        status = 400 if status == 422 else status
        kind = _ANTHROPIC_TYPES.get(
            status, "invalid_request_error" if status < 500 else "api_error"
        )
        body = {"type": "error", "error": {"type": kind, "message": encodable(message)}}
        return JSONResponse(body, status, headers)
    if not scope["path"].startswith(("/api/v1", "/watch/")):
        return PlainTextResponse(encodable(message), status, headers)
    code = code or _CODES.get(status) or HTTPStatus(status).name.lower()
    error = {"message": encodable(message), "code": code, **more}
    return JSONResponse({"error": error}, status, headers)


def exception_response(scope: Scope, error: Exception) -> Response:
    """Build the response to an exception. What only the operator may know goes to the log."""
    if isinstance(error, HTTPException):
        code = error.code if isinstance(error, ApiError) else None
        response = error_response(scope, error.status_code, error.detail, code)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        faults = map(_describe_invalid, error.errors()[:_MAX_FAULTS])
        return error_response(scope, 422, " ".join(faults))
    if isinstance(error, ClientDisconnect):
        return error_response(scope, 400, "The request broke off before its end.")
    if isinstance(error, PromptTooLarge):
        numbers = {"needed": error.needed, "limit": error.limit, "unit": error.unit}
        return error_response(scope, 422, str(error), "prompt_too_large", **numbers)
    if isinstance(error, InvalidInput) and str(error).endswith(_OVERSIZE):
        return error_response(scope, 413, str(error))
    if isinstance(error, StoreError):
        _log.warning("A request failed. %s", error)
        return error_response(scope, 503, _without_address(error))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return error_response(scope, status, str(error))
    _log.error("A request failed unexpectedly.", exc_info=error)
    return error_response(scope, 500, "The server met a fault of its own; its log has the details.")


def response_for_caller(scope: Scope, error: Exception) -> Response:
    """Like `exception_response`, but show the operator a store's error in full."""
    _, guest = scope[SCOPE_KEY]
    if isinstance(error, StoreError) and guest.is_operator:
        return error_response(scope, 503, str(error))
    return exception_response(scope, error)


def body_too_large() -> HTTPException:
    message = f"The body is over the limit of {MAX_BODY_BYTES >> 20} MB; send less at a time."
    return HTTPException(413, message, {"Connection": "close"})


def add_error_handlers(api: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException) and error.detail in ("Not Found", "Method Not Allowed"):
            error = _no_route(api, request.scope)
        elif isinstance(error, HTTPException) and error.status_code == 413:
            error = body_too_large()  # Starlette's own error does not name the limit.
        return response_for_caller(request.scope, error)

    async def handle_unexpected(request: Request, error: Exception) -> Response:
        response = response_for_caller(request.scope, error)
        # Starlette raises the error again, upon which the server drops the connection.
        response.headers["Connection"] = "close"
        return response

    for kind in (HTTPException, RequestValidationError, ClientDisconnect, MemoryCoreError):
        api.add_exception_handler(kind, handle)
    api.add_exception_handler(Exception, handle_unexpected)


def _without_address(error: StoreError) -> str:
    if isinstance(error, NewerDataError):
        return "That was written by a newer release of Memory Lab than this server's."
    return (
        "The store cannot be used now; the server's log has the cause. A write landed whole or "
        "not at all: repeat it with the same Idempotency-Key, or look before you do."
    )


def _describe_invalid(error: Mapping[str, Any]) -> str:
    """Put one of pydantic's validation errors into a sentence."""
    source, *place = error["loc"]
    name = excerpt(".".join(map(str, place)), 80)
    noun = "field" if source == "body" else "header" if source == "header" else "parameter"
    what = f"The {noun} {name}" if place else f"The {source}"
    if error["type"] == "missing":
        return f"{what} is missing."
    if error["type"] == "extra_forbidden":
        return f"There is no {noun} {name!r}; /api/docs lists those of each route."
    if error["type"] == "string_unicode":
        return f"{what} has an unknown field, with a lone surrogate in its name."
    if error["type"] in ("model_attributes_type", "model_type"):
        return f"{what} must be a JSON object."
    reason = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{what} is refused: {reason[:1].lower()}{reason[1:]}."


def _no_route(api: FastAPI, scope: Scope) -> HTTPException:
    """Build a 404 or 405. The router's own names no cause, and only the methods of one route."""
    path = excerpt(scope["path"], 120)
    allowed = ", ".join(
        method
        for method in _METHODS
        if any(route.matches({**scope, "method": method})[0] is Match.FULL for route in api.routes)
    )
    if not allowed:
        return ApiError(404, f"There is no route {path}; /api/docs lists them.", "no_route")
    return HTTPException(405, f"{path} takes {allowed}, not {scope['method']}.", {"Allow": allowed})
