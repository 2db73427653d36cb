"""Parameters that may come in the query or in a form, as a servlet's do."""

from typing import Any
from urllib.parse import parse_qsl

from anyio import to_thread
from fastapi import Request
from starlette.exceptions import HTTPException

from memory_core.json_data import from_bytes
from memory_core.server.bodies import media_type

_URLENCODED, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_MOST_FIELDS = 1000


async def parameters(request: Request, *names: str) -> list[str]:
    """The value of each. Others are passed over, since the tutorial's clients may send any."""
    body, kind = await request.body(), media_type(request)
    try:
        pairs = _pairs(request.scope["query_string"])
        if kind == _URLENCODED:
            pairs += await to_thread.run_sync(_pairs, body)
        elif kind == _MULTIPART and body:
            from_bytes(body)  # Starlette would fall back on Latin-1.
            async with request.form(max_files=0, max_part_size=len(body)) as form:
                pairs += [(name, str(value)) for name, value in form.multi_items()]
    except UnicodeDecodeError:
        raise HTTPException(400, "The parameters are not UTF-8.") from None
    except ValueError:
        raise HTTPException(400, "The form is malformed, or has too many fields.") from None
    is_unread = bool(body) and kind not in (_URLENCODED, _MULTIPART)
    return [_value(name, pairs, is_unread) for name in names]


def documented(**examples: str) -> dict[str, Any]:
    """For a route's `openapi_extra`. A documented form is one that the page would also send."""
    common = {
        "in": "query",
        "required": True,
        "description": "Or in a form, urlencoded or multipart.",
        "schema": {"type": "string", "minLength": 1},
    }
    return {"parameters": [{"name": k, "example": v, **common} for k, v in examples.items()]}


def _pairs(encoded: bytes) -> list[tuple[str, str]]:
    """Starlette's reader garbles the unescaped UTF-8 of `curl -d`, and merges distinct ids."""
    return parse_qsl(from_bytes(encoded), errors="surrogatepass", max_num_fields=_MOST_FIELDS)


def _value(name: str, pairs: list[tuple[str, str]], is_unread: bool) -> str:
    values = {value for key, value in pairs if key == name and value}
    if len(values) > 1:
        raise HTTPException(400, f"The parameter {name} is given twice, with different values.")
    if values:
        return values.pop()
    if is_unread:
        raise HTTPException(415, f"The parameter {name} must be in the query or in a form.")
    raise HTTPException(400, f"The parameter {name} is missing or empty.")
