"""The routes of the LangChain4j tutorial, unchanged for its clients."""

from typing import Annotated

from fastapi import APIRouter, Path, Request
from starlette.responses import PlainTextResponse, Response

from memory_core.engine import checked_name
from memory_core.json_data import encodable
from memory_core.server.caller import Caller
from memory_core.server.forms import documented, parameters
from memory_core.server.paths import TUTORIAL, Id
from memory_core.server.replying import Replying
from memory_core.server.requests import Sending
from memory_core.server.writer import Target, Writer, Writing

POLICY = "langchain4j-messages:max_messages=10"

router = APIRouter(
    prefix=TUTORIAL, tags=["LangChain4j tutorial"], default_response_class=PlainTextResponse
)

MemoryId = Annotated[Id, Path(alias="memoryId", description="The conversation's id.")]


@router.post("/chat", openapi_extra=documented(memoryId="1", message="Hello, my name is Klaus"))
async def chat(request: Request, writer: Writing) -> Response:
    """The model's reply to `message`. A new `memoryId` starts a conversation."""
    id, message = await parameters(request, "memoryId", "message")
    asked = Sending(message=message)
    return Replying(writer, _target(writer, id), asked, lambda turn: _text(turn[-1].text, writer))


@router.post("/system-prompt", openapi_extra=documented(memoryId="1", systemPrompt="Be brief."))
async def set_system_prompt(request: Request, writer: Writing) -> Response:
    """Sets or replaces the system message, and answers `系统提示词已设置`."""
    id, text = await parameters(request, "memoryId", "systemPrompt")
    message = {"role": "system", "content": text}
    await writer.write(_target(writer, id), [id, text], lambda chat: chat.add(message))
    return _text("系统提示词已设置", writer)


@router.get("/count/{memoryId}")
def count_messages(id: MemoryId, caller: Caller) -> str:
    """The number of messages in the window; 0 for an unknown id."""
    return str(len(caller.space.memory.conversation(id).window()))


@router.post("/clear/{memoryId}")
async def clear_memory(id: MemoryId, writer: Writing) -> Response:
    """Makes the model forget, and answers `会话历史已清空`. The history stays."""
    await writer.write(_target(writer, id), None, lambda chat: chat.clear())
    return _text("会话历史已清空", writer)


@router.delete("/{memoryId}")
async def delete_memory(id: MemoryId, writer: Writing) -> Response:
    """Erases the conversation, and answers `会话已删除`."""
    await writer.delete(id, must_exist=False)
    return _text("会话已删除", writer)


def _target(writer: Writer, id: str) -> Target:
    policy = writer.caller.host.options.policy or POLICY
    return Target(checked_name(id, "The parameter memoryId"), None, policy)


def _text(text: str, writer: Writer) -> Response:
    headers = {"X-Content-Type-Options": "nosniff", **writer.headers}
    return PlainTextResponse(encodable(text), headers=headers)
