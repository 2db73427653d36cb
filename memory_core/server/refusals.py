"""Errors as answers: a status, and a sentence that names the cause."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse, Response

from memory_core.errors import InvalidInput, MemoryCoreError, ModelError, PromptTooLarge, StoreError
from memory_core.hosting.door import NotAdmitted
from memory_core.json_data import encodable

_STATUSES = {
    InvalidInput: 422,
    PromptTooLarge: 422,
    NotAdmitted: 401,
    ModelError: 502,
    StoreError: 503,
}

_log = logging.getLogger("memory_core")


def refusal(path: str, status: int, sentence: str, code: str | None = None) -> Response:
    """In OpenAI's shape, which its clients show; or as text, where the answers are text."""
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    if path.startswith(("/api/v1", "/watch/")):
        error = {"message": encodable(sentence), "code": code or HTTPStatus(status).name.lower()}
        return JSONResponse({"error": error}, status, headers)
    return PlainTextResponse(encodable(sentence), status, headers)


def refusal_for(path: str, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        answer = refusal(path, error.status_code, error.detail)
        answer.headers.update(error.headers or {})
        return answer
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
    return refusal(path, status, str(error))


def answer_errors(api: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        return refusal_for(request.scope["path"], error)

    for kind in (HTTPException, MemoryCoreError):
        api.add_exception_handler(kind, answer)
