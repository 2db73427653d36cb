"""The OpenAPI spec, and a Swagger page for it that loads nothing from any other address."""

from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, RedirectResponse, Response

from memory_core.server.routing import CONVERSATIONS, TUTORIAL

SPEC, PAGE = "/api/openapi.json", "/api/docs"

DESCRIPTION = """\
Chat memory over HTTP. To begin, try **Create conversation**, then **Add messages** and
**Send message**: their examples work as they are.

Once the server has access keys, every route needs one as a bearer token (**Authorize**), and sees
only that tenant's conversations. An id is any text of 1 to 256 characters, percent-encoded in a
path. A refused request stores nothing.
"""

router = APIRouter(include_in_schema=False)

_FILES = {
    "swagger-ui-bundle.js": "text/javascript",
    "swagger-ui.css": "text/css",
    "favicon.png": "image/png",
}
_CONTENT_POLICY = "default-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
_ERRORS = {
    400: "The body or the form cannot be read, or a parameter is missing.",
    401: "The access key is missing, unknown or revoked.",
    403: "The Host or the Origin is foreign.",
    404: "There is no such thing, or it is another tenant's.",
    409: "The id is taken (`id_taken`), or the same request is under way (`in_progress`).",
    410: "The conversation was deleted during the request, or since it was first made.",
    413: "The body is over 32 MB, or a message over 8 MB.",
    415: "The Content-Type is not one that the route takes.",
    422: "A value is refused (`invalid_input`), the prompt cannot fit (`prompt_too_large`), or the "
    "Idempotency-Key was used for another request (`key_reused`).",
    502: "The chat model or the embedding model failed.",
    503: "The store cannot be used.",
}
_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["message", "code"],
            "properties": {
                "message": {"type": "string", "description": "The cause, for a person."},
                "code": {"type": "string", "description": "The cause, for a program."},
                "needed": {"type": "integer", "description": "With prompt_too_large."},
                "limit": {"type": "integer", "description": "With prompt_too_large."},
                "unit": {"enum": ["tokens", "messages"], "description": "Of those two."},
            },
        }
    },
    "examples": [{"error": {"message": "A sentence that names the cause.", "code": "a_code"}}],
}
_REPLAYED = {
    "description": "`true` if the request had landed before, and this is its answer again.",
    "schema": {"type": "string"},
}


@router.get("/")
async def home() -> Response:
    """Redirect to the docs. Reached only where the routes are served without the dashboard."""
    return RedirectResponse(PAGE)


@router.get(PAGE)
async def page() -> Response:
    response = get_swagger_ui_html(
        openapi_url=SPEC,
        title="Memory Lab routes",
        swagger_js_url=f"{PAGE}/swagger-ui-bundle.js",
        swagger_css_url=f"{PAGE}/swagger-ui.css",
        swagger_favicon_url=f"{PAGE}/favicon.png",
        swagger_ui_parameters={
            "validatorUrl": None,
            "tryItOutEnabled": True,
            "defaultModelsExpandDepth": -1,
        },
    )
    response.headers["Content-Security-Policy"] = _CONTENT_POLICY
    return response


@router.get(PAGE + "/{name}")
async def page_file(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "The OpenAPI page has no such file.")
    return FileResponse(str(files("fastapi_offline") / "static" / name), media_type=_FILES[name])


def describe(api: FastAPI) -> None:
    """Add to the spec what FastAPI cannot see: access keys, and our errors in place of its own."""
    generate = api.openapi
    api.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]


def _completed(spec: dict[str, Any]) -> dict[str, Any]:
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            operation["summary"] = operation["summary"].capitalize()
            _add_error_responses(path, method, operation)
    schemas = spec["components"]["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    schemas["Error"] = _ERROR
    described = "An access key from `memory-lab keys add TENANT`. Not needed until one exists."
    bearer = {"type": "http", "scheme": "bearer", "description": described}
    spec["components"]["securitySchemes"] = {"bearer": bearer}
    spec["security"] = [{"bearer": []}, {}]
    return spec


def _add_error_responses(path: str, method: str, operation: dict[str, Any]) -> None:
    responses, statuses = operation["responses"], {401, 403, 422, 503}
    if "{" in path:
        statuses |= {404}
    if "requestBody" in operation or (path.startswith(TUTORIAL) and "{" not in path):
        statuses |= {400, 413, 415}
    if method != "get" and path.startswith((TUTORIAL, CONVERSATIONS)) and "search" not in path:
        statuses |= {502}
    if any(each["name"] == "Idempotency-Key" for each in operation.get("parameters", ())):
        statuses |= {409, 410}
        responses[min(responses)]["headers"] = {"Idempotent-Replayed": _REPLAYED}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    if path.startswith(TUTORIAL):
        content = {"text/plain": {"schema": {"type": "string"}}}
    for status in sorted(statuses):
        responses[str(status)] = {"description": _ERRORS[status], "content": content}
