"""The routes of the LangChain4j tutorial, unchanged for its clients."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

from anyio import to_thread
from fastapi import APIRouter, Path, Request
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from memory_core.engine import checked_name
from memory_core.json_data import encodable, from_bytes
from memory_core.server.requests import Sending, media_type
from memory_core.server.routing import TUTORIAL, Caller, Id
from memory_core.server.streaming import ReplyResponse
from memory_core.server.writes import IdempotentWriter, Target, Writer

POLICY = "langchain4j-messages:max_messages=10"

router = APIRouter(
    prefix=TUTORIAL, tags=["LangChain4j tutorial"], default_response_class=PlainTextResponse
)

MemoryId = Annotated[Id, Path(alias="memoryId", description="The conversation's id.")]

_URLENCODED, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_MAX_FIELDS = 1000


def _documented(**examples: str) -> dict[str, Any]:
    """Build a route's `openapi_extra`. It lists no form, which the docs page would also send."""
    common = {
        "in": "query",
        "required": True,
        "description": "Or in a form, urlencoded or multipart.",
        "schema": {"type": "string", "minLength": 1},
    }
    return {"parameters": [{"name": k, "example": v, **common} for k, v in examples.items()]}


@router.post("/chat", openapi_extra=_documented(memoryId="1", message="Hello, my name is Klaus"))
async def chat(request: Request, writer: Writer) -> Response:
    """The model's reply to `message`. A new `memoryId` starts a conversation."""
    id, message = await _parameters(request, "memoryId", "message")
    target, sending = _target(writer, id), Sending(message=message)
    return ReplyResponse(writer, target, sending, lambda turn: _text(turn[-1].text, writer))


@router.post("/system-prompt", openapi_extra=_documented(memoryId="1", systemPrompt="Be brief."))
async def set_system_prompt(request: Request, writer: Writer) -> Response:
    """Sets or replaces the system message, and answers `系统提示词已设置`."""
    id, text = await _parameters(request, "memoryId", "systemPrompt")
    message = {"role": "system", "content": text}
    await writer.write(_target(writer, id), [id, text], lambda chat: chat.add(message))
    return _text("系统提示词已设置", writer)


@router.get("/count/{memoryId}")
def count_messages(id: MemoryId, caller: Caller) -> str:
    """The number of messages in the window; 0 for an unknown id."""
    return str(len(caller.space.memory.conversation(id).window()))


@router.post("/clear/{memoryId}")
async def clear_memory(id: MemoryId, writer: Writer) -> Response:
    """Makes the model forget, and answers `会话历史已清空`. The history stays."""
    await writer.write(_target(writer, id), None, lambda chat: chat.clear())
    return _text("会话历史已清空", writer)


@router.delete("/{memoryId}")
async def delete_memory(id: MemoryId, writer: Writer) -> Response:
    """Erases the conversation, and answers `会话已删除`."""
    await writer.delete(id, must_exist=False)
    return _text("会话已删除", writer)


def _target(writer: IdempotentWriter, id: str) -> Target:
    policy = writer.caller.host.options.policy or POLICY
    return Target(checked_name(id, "The parameter memoryId"), None, policy)


def _text(text: str, writer: IdempotentWriter) -> Response:
    headers = {"X-Content-Type-Options": "nosniff", **writer.headers}
    return PlainTextResponse(encodable(text), headers=headers)


async def _parameters(request: Request, *names: str) -> list[str]:
    """Read the named parameters from the query or a form, as a servlet does, ignoring others."""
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


def _pairs(encoded: bytes) -> list[tuple[str, str]]:
    """Parse a query. Starlette's parser garbles the raw UTF-8 of `curl -d`, and so merges ids."""
    return parse_qsl(from_bytes(encoded), errors="surrogatepass", max_num_fields=_MAX_FIELDS)


def _value(name: str, pairs: list[tuple[str, str]], is_unread: bool) -> str:
    values = {value for key, value in pairs if key == name and value}
    if len(values) > 1:
        raise HTTPException(400, f"The parameter {name} is given twice, with different values.")
    if values:
        return values.pop()
    if is_unread:
        raise HTTPException(415, f"The parameter {name} must be in the query or in a form.")
    raise HTTPException(400, f"The parameter {name} is missing or empty.")
