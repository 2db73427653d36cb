"""The routes under /api/v1/conversations. Their docstrings are shown in the OpenAPI spec."""

from collections.abc import Sequence
from typing import Annotated, TypeVar

from fastapi import APIRouter, Body, Query
from starlette.exceptions import HTTPException
from starlette.responses import Response

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine import Conversation, heads_of, listed, refuse_without_future, snapshot
from memory_core.errors import InvalidInput
from memory_core.hosting.tenant import TenantSpace
from memory_core.models.embedders import LocalEmbedder
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.server import responses
from memory_core.server.requests import (
    Draft,
    JsonRoute,
    NewConversation,
    NewMessages,
    NewPolicy,
    Paging,
    Search,
    Sending,
)
from memory_core.server.responses import JsonResponse
from memory_core.server.routing import CONVERSATIONS, Caller, Id, Seq
from memory_core.server.streaming import EVENTS, ReplyResponse
from memory_core.server.writes import (
    ConditionalConversation,
    IdempotentWriter,
    Target,
    Writer,
    head_of,
    in_write_thread,
    no_such_conversation,
)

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

Paged = Annotated[Paging, Query()]

_T = TypeVar("_T")


@router.post("", status_code=201, response_model=responses.Added)
async def create_conversation(
    writer: Writer, body: Annotated[NewConversation, Body(default_factory=NewConversation)]
) -> Response:
    """Stores it at once, with its first messages if there are any. A taken id gets 409."""
    policy = body.policy
    if policy is None:
        policy = writer.caller.host.options.policy or DEFAULT_POLICY

    def create(chat: ConditionalConversation) -> None:
        _check_usable(policy, writer)
        details = {"tools": body.tools, "metadata": body.metadata, "created_at": body.created_at}
        chat.create(body.title, body.messages, **details)

    chat = await writer.write(Target(body.id, False, policy, body.owner), vars(body), create)
    return await _added_response(chat, writer)


@router.post("/{id}/messages", status_code=201, response_model=responses.Added)
async def add_messages(id: Id, body: NewMessages, writer: Writer) -> Response:
    """All land, or none. A simulated step is recorded before each assistant message."""

    def add(chat: ConditionalConversation) -> None:
        chat.add(
            body.messages, tools=body.tools, metadata=body.metadata, created_at=body.created_at
        )

    return await _added_response(await writer.write(Target(id), vars(body), add), writer)


@router.post(
    "/{id}/send", response_model=responses.Sent, responses={200: {"content": {EVENTS: _STREAM}}}
)
async def send_message(id: Id, body: Sending, writer: Writer) -> Response:
    """Calls the server's model, and stores the message with its reply as an observed step.

    Without a message the model goes on from the window, as after tool results. A stream has
    `delta` events and then one `done` or `error`. A failed reply, or hanging up, stores nothing.
    """
    return ReplyResponse(writer, Target(id), body, lambda turn: JsonResponse(responses.sent(turn)))


@router.put("/{id}/policy", status_code=204)
async def set_policy(id: Id, body: NewPolicy, writer: Writer) -> Response:
    """Works the window out anew from the history since the last clear. Past steps stay."""

    def change(chat: ConditionalConversation) -> None:
        _check_usable(body.policy, writer)
        chat.set_policy(body.policy)

    await writer.write(Target(id), vars(body), change)
    return _no_content(writer)


@router.put("/{id}/pins/{seq}", status_code=204)
async def pin_message(id: Id, seq: Seq, writer: Writer) -> Response:
    """Keeps the message's whole turn, and brings it back if it had left."""
    await writer.write(Target(id), None, lambda chat: chat.pin(seq))
    return _no_content(writer)


@router.delete("/{id}/pins/{seq}", status_code=204)
async def unpin_message(id: Id, seq: Seq, writer: Writer) -> Response:
    """Removes the message's pin; or, if it has none, the pins that keep its turn."""
    await writer.write(Target(id), None, lambda chat: chat.unpin(seq))
    return _no_content(writer)


@router.post("/{id}/clear", status_code=204)
async def clear_conversation(id: Id, writer: Writer) -> Response:
    """Makes the model forget: system message, pins, summary and recall. The history stays."""
    await writer.write(Target(id), None, lambda chat: chat.clear())
    return _no_content(writer)


@router.delete("/{id}", status_code=204)
async def delete_conversation(id: Id, writer: Writer) -> Response:
    """Erases it, and all that derives from it."""
    await writer.delete(id, must_exist=True)
    return _no_content(writer)


@router.get("", response_model=responses.Page[responses.Conversation])
def list_conversations(paging: Paged, caller: Caller) -> Response:
    """The most recently written first."""
    heads = heads_of(caller.space.memory, paging.limit + 1, paging.offset)
    return responses.page(map(listed, heads), responses.conversation, paging)


@router.get("/{id}", response_model=responses.Conversation)
def get_conversation(id: Id, caller: Caller) -> Response:
    if (head := head_of(caller.space, id)) is None:
        raise (
            HTTPException(404, "To search, use POST.") if id == "search" else no_such_conversation()
        )
    return JsonResponse(responses.conversation(listed(head)))


@router.post("/{id}/prompt", response_model=responses.Prompt)
async def get_prompt(
    id: Id, caller: Caller, body: Annotated[Draft, Body(default_factory=Draft)]
) -> Response:
    """What a model would be sent now. It stores nothing, and calls no chat model."""

    def answer() -> Response:
        chat = _existing(caller.space, id)
        prompt = chat.prompt(body.message, tools=body.tools, context=body.context)
        return JsonResponse(responses.prompt(prompt))

    return await in_write_thread(answer)


@router.get("/{id}/history", response_model=responses.Page[responses.Message])
def get_history(id: Id, paging: Paged, caller: Caller) -> Response:
    """Every message ever added, in order. The offset is the first `seq`."""
    found = _existing(caller.space, id).history(paging.offset, paging.offset + paging.limit + 1)
    return responses.page(found, responses.message, paging)


@router.get("/{id}/window", response_model=responses.Window)
def get_window(id: Id, caller: Caller) -> Response:
    """The messages held now, in the policy's order, masked or cut as they would be sent."""
    return JsonResponse(responses.window(snapshot(_existing(caller.space, id), last=0)))


@router.get("/{id}/evictions", response_model=responses.Page[responses.Eviction])
def list_evictions(id: Id, paging: Paged, caller: Caller) -> Response:
    """Which message left the window, when and why; the oldest first."""
    found = _page_of(_existing(caller.space, id).evictions(), paging)
    return responses.page(found, responses.eviction, paging)


@router.get("/{id}/shortenings", response_model=responses.Page[responses.Shortening])
def list_shortenings(id: Id, paging: Paged, caller: Caller) -> Response:
    """Which message the policy shortened, when and why; the oldest first."""
    found = _page_of(_existing(caller.space, id).shortenings(), paging)
    return responses.page(found, responses.shortening, paging)


@router.get("/{id}/steps", response_model=responses.Page[responses.Step])
def list_steps(id: Id, paging: Paged, caller: Caller) -> Response:
    """Every model call, the oldest first, without its prompt."""
    found = _page_of(_moments(caller.space, id), paging)
    return responses.page(found, responses.step, paging)


@router.get("/{id}/steps/{seq}", response_model=responses.StepWithPrompt)
def get_step(id: Id, seq: Seq, caller: Caller) -> Response:
    """The step that gave the assistant message `seq`, with its prompt as it was then."""
    for moment in _moments(caller.space, id):
        if moment.step.seq == seq:
            prompt = responses.prompt(moment.step.prompt)
            return JsonResponse({**responses.step(moment), "prompt": prompt})
    raise HTTPException(404, "No step gave a message with this seq.")


@router.post("/search", response_model=responses.Page[responses.Hit])
def search_conversations(body: Search, caller: Caller) -> Response:
    """The messages that meet all that is given, evicted ones too.

    They come by conversation, the most recently written first, and then by `seq`.
    """
    return _search(caller.space, body, None)


@router.post("/{id}/search", response_model=responses.Page[responses.Hit])
def search_conversation(id: Id, body: Search, caller: Caller) -> Response:
    """The messages of this conversation that meet all that is given, evicted ones too."""
    return _search(caller.space, body, _existing(caller.space, id).id)


def _check_usable(policy: str, writer: IdempotentWriter) -> None:
    """Refuse a policy that this server cannot run, or every later write would fail."""
    refuse_without_future(parse_spec(policy))
    embedder = writer.caller.host.settings.embedder
    needs_one = parse_spec(policy).needs_embedder
    if needs_one and isinstance(embedder, LocalEmbedder) and not embedder.is_ready:
        raise InvalidInput(
            "This server has no embedding model for retriever=semantic. Use retriever=lexical, or "
            "ask its operator to set one up on the Settings page."
        )


async def _added_response(chat: ConditionalConversation, writer: IdempotentWriter) -> Response:
    def answer() -> Response:
        messages = [responses.message(each) for each in chat.added()]
        return JsonResponse(responses.Added(id=chat.id, messages=messages), 201, writer.headers)

    return await in_write_thread(answer)


def _no_content(writer: IdempotentWriter) -> Response:
    return Response(status_code=204, headers=writer.headers)


def _existing(space: TenantSpace, id: str) -> Conversation:
    if head_of(space, id) is None:
        raise no_such_conversation()
    return space.memory.conversation(id)


def _moments(space: TenantSpace, id: str) -> list[Moment]:
    return Timeline(snapshot(_existing(space, id))).moments


def _page_of(items: Sequence[_T], paging: Paging) -> Sequence[_T]:
    """Slice out a page and one item more, which shows whether another page follows."""
    return items[paging.offset : paging.offset + paging.limit + 1]


def _search(space: TenantSpace, body: Search, id: str | None) -> Response:
    found = space.memory.search(**{**vars(body), "limit": body.limit + 1}, conversation=id)
    return responses.page(found, responses.hit, body)
