"""Errors as answers: a status, and a sentence that names the cause."""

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
from memory_core.server.caller import ENTERED

# Python's own names for 413 and 422 differ between its releases.
_CODES = {413: "too_large", 422: "invalid_input", 502: "model_error", 503: "store_error"}
_STATUSES = {InvalidInput: 422, NotAdmitted: 401, ModelError: 502, StoreError: 503}
_OVERSIZE = f"over the limit of {MAX_BYTES >> 20} MB."
_METHODS = ("GET", "POST", "PUT", "DELETE")
_MOST_CHARACTERS = 1000
_MOST_FAULTS = 3

_log = logging.getLogger("memory_core")


class Refused(HTTPException):
    """For a cause that a program must tell from the others of its status."""

    def __init__(self, status: int, sentence: str, code: str) -> None:
        super().__init__(status, sentence)
        self.code = code


def refusal(path: str, status: int, sentence: str, code: str | None = None) -> Response:
    """In OpenAI's shape, which its clients show; or as text, where the answers are text."""
    return _answer(path, status, sentence, {"code": code} if code else {})


def refusal_for(path: str, error: Exception) -> Response:
    """Fit for anybody to read: what only the operator may know goes to the log."""
    if isinstance(error, HTTPException):
        code = error.code if isinstance(error, Refused) else None
        answer = refusal(path, error.status_code, error.detail, code)
        answer.headers.update(error.headers or {})
        return answer
    if isinstance(error, RequestValidationError):
        return refusal(path, 422, " ".join(map(_fault, error.errors()[:_MOST_FAULTS])))
    if isinstance(error, ClientDisconnect):
        return refusal(path, 400, "The request broke off before its end.")
    if isinstance(error, PromptTooLarge):
        numbers = {"needed": error.needed, "limit": error.limit, "unit": error.unit}
        return _answer(path, 422, str(error), {"code": "prompt_too_large", **numbers})
    if isinstance(error, InvalidInput) and str(error).endswith(_OVERSIZE):
        return refusal(path, 413, str(error))
    if isinstance(error, StoreError):
        _log.warning("A request failed. %s", error)
        return refusal(path, 503, _without_address(error))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return refusal(path, status, str(error))
    _log.error("A request failed unexpectedly.", exc_info=error)
    return refusal(path, 500, "The server met a fault of its own; its log has the details.")


def refusal_to(scope: Scope, error: Exception) -> Response:
    """For a caller whom the gate has admitted."""
    _, guest = scope[ENTERED]
    if isinstance(error, StoreError) and guest.is_operator:
        return refusal(scope["path"], 503, str(error))
    return refusal_for(scope["path"], error)


def answer_errors(api: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException) and error.detail in ("Not Found", "Method Not Allowed"):
            error = _no_route(api, request.scope)
        return refusal_to(request.scope, error)

    async def answer_unexpected(request: Request, error: Exception) -> Response:
        answer = refusal_to(request.scope, error)
        # Starlette raises the error again, upon which the server drops the connection.
        answer.headers["Connection"] = "close"
        return answer

    for kind in (HTTPException, RequestValidationError, ClientDisconnect, MemoryCoreError):
        api.add_exception_handler(kind, answer)
    api.add_exception_handler(Exception, answer_unexpected)


def _answer(path: str, status: int, sentence: str, more: Mapping[str, object]) -> Response:
    headers = {"X-Content-Type-Options": "nosniff"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if len(sentence) > _MOST_CHARACTERS:  # It may quote the request.
        sentence = excerpt(sentence, _MOST_CHARACTERS)
    if not path.startswith(("/api/v1", "/watch/")):
        return PlainTextResponse(encodable(sentence), status, headers)
    code = _CODES.get(status) or HTTPStatus(status).name.lower()
    error = {"message": encodable(sentence), "code": code, **more}
    return JSONResponse({"error": error}, status, headers)


def _without_address(error: StoreError) -> str:
    if isinstance(error, NewerDataError):
        return "That was written by a newer release of Memory Lab than this server's."
    return (
        "The store cannot be used now; the server's log has the cause. A write landed whole or "
        "not at all: repeat it with the same Idempotency-Key, or look before you do."
    )


def _fault(error: Mapping[str, Any]) -> str:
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
    said = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{what} is refused: {said[:1].lower()}{said[1:]}."


def _no_route(api: FastAPI, scope: Scope) -> HTTPException:
    """The router's own answer names no cause, and only the methods of one route."""
    path = excerpt(scope["path"], 120)
    allowed = ", ".join(
        method
        for method in _METHODS
        if any(route.matches({**scope, "method": method})[0] is Match.FULL for route in api.routes)
    )
    if not allowed:
        return Refused(404, f"There is no route {path}; /api/docs lists them.", "no_route")
    return HTTPException(405, f"{path} takes {allowed}, not {scope['method']}.", {"Allow": allowed})
