"""The routes under /api/v1/conversations that store something."""

from typing import Annotated

from fastapi import APIRouter, Body
from starlette.responses import Response

from memory_core.errors import InvalidInput
from memory_core.models.embedders import LocalEmbedder
from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.server import responses
from memory_core.server.bodies import JsonAnswer, JsonRoute
from memory_core.server.conditional_write import Guarded
from memory_core.server.paths import CONVERSATIONS, Id, Seq
from memory_core.server.replying import EVENTS, Replying
from memory_core.server.requests import NewConversation, NewMessages, NewPolicy, Sending
from memory_core.server.writer import Target, Writer, Writing, apart

router = APIRouter(prefix=CONVERSATIONS, tags=["Conversations"], route_class=JsonRoute)

_STREAM = {
    "schema": {
        "description": "Each event. Its data is JSON: a piece of text, a Sent, or an Error.",
        "type": "object",
        "required": ["event", "data"],
        "properties": {"event": {"enum": ["delta", "done", "error"]}, "data": {"type": "string"}},
    },
    "example": 'event: delta\ndata: {"text": "Klaus."}\n\n'
    'event: done\ndata: {"message": {"seq": 3, …}, "reply": {"seq": 4, …}}\n\n',
}


@router.post("", status_code=201, response_model=responses.Added)
async def create_conversation(
    writer: Writing, asked: Annotated[NewConversation, Body(default_factory=NewConversation)]
) -> Response:
    """Stores it at once, with its first messages if there are any. A taken id gets 409."""
    policy = asked.policy
    if policy is None:
        policy = writer.caller.host.options.policy or DEFAULT_POLICY

    def create(chat: Guarded) -> None:
        _check_usable(policy, writer)
        details = {"tools": asked.tools, "metadata": asked.metadata, "created_at": asked.created_at}
        chat.create(asked.title, asked.messages, **details)

    chat = await writer.write(Target(asked.id, False, policy, asked.owner), vars(asked), create)
    return await _added(chat, writer)


@router.post("/{id}/messages", status_code=201, response_model=responses.Added)
async def add_messages(id: Id, asked: NewMessages, writer: Writing) -> Response:
    """All land, or none. A simulated step is recorded before each assistant message."""

    def add(chat: Guarded) -> None:
        chat.add(
            asked.messages, tools=asked.tools, metadata=asked.metadata, created_at=asked.created_at
        )

    return await _added(await writer.write(Target(id), vars(asked), add), writer)


@router.post(
    "/{id}/send", response_model=responses.Sent, responses={200: {"content": {EVENTS: _STREAM}}}
)
async def send_message(id: Id, asked: Sending, writer: Writing) -> Response:
    """Calls the server's model, and stores the message with its reply as an observed step.

    Without a message the model goes on from the window, as after tool results. A stream has
    `delta` events and then one `done` or `error`. A failed reply, or hanging up, stores nothing.
    """
    return Replying(writer, Target(id), asked, lambda turn: JsonAnswer(responses.sent(turn)))


@router.put("/{id}/policy", status_code=204)
async def set_policy(id: Id, asked: NewPolicy, writer: Writing) -> Response:
    """Works the window out anew from the history since the last clear. Past steps stay."""

    def change(chat: Guarded) -> None:
        _check_usable(asked.policy, writer)
        chat.set_policy(asked.policy)

    await writer.write(Target(id), vars(asked), change)
    return _done(writer)


@router.put("/{id}/pins/{seq}", status_code=204)
async def pin_message(id: Id, seq: Seq, writer: Writing) -> Response:
    """Keeps the message's whole turn, and brings it back if it had left."""
    await writer.write(Target(id), None, lambda chat: chat.pin(seq))
    return _done(writer)


@router.delete("/{id}/pins/{seq}", status_code=204)
async def unpin_message(id: Id, seq: Seq, writer: Writing) -> Response:
    """Removes the message's pin; or, if it has none, the pins that keep its turn."""
    await writer.write(Target(id), None, lambda chat: chat.unpin(seq))
    return _done(writer)


@router.post("/{id}/clear", status_code=204)
async def clear_conversation(id: Id, writer: Writing) -> Response:
    """Makes the model forget: system message, pins, summary and recall. The history stays."""
    await writer.write(Target(id), None, lambda chat: chat.clear())
    return _done(writer)


@router.delete("/{id}", status_code=204)
async def delete_conversation(id: Id, writer: Writing) -> Response:
    """Erases it, and all that derives from it."""
    await writer.delete(id, must_exist=True)
    return _done(writer)


def _check_usable(policy: str, writer: Writer) -> None:
    """Otherwise the policy would be taken, and every later write would fail."""
    embedder = writer.caller.host.settings.embedder
    needs_one = is_semantic(parse_spec(policy))
    if needs_one and isinstance(embedder, LocalEmbedder) and not embedder.is_ready:
        raise InvalidInput(
            "This server has no embedding model for retriever=semantic. Use retriever=lexical, or "
            "ask its operator to set one up on the Settings page."
        )


async def _added(chat: Guarded, writer: Writer) -> Response:
    def answer() -> Response:
        added: responses.Added = {
            "id": chat.id,
            "messages": [responses.message(m) for m in chat.added()],
        }
        return JsonAnswer(added, 201, writer.headers)

    return await apart(answer)


def _done(writer: Writer) -> Response:
    return Response(status_code=204, headers=writer.headers)
