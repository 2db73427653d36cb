"""The routes under /api/v1/conversations that store nothing."""

from collections.abc import Sequence
from typing import Annotated, TypeVar

from fastapi import APIRouter, Body, Query
from starlette.exceptions import HTTPException
from starlette.responses import Response

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine import Conversation, heads_of, listed, snapshot
from memory_core.hosting.tenant import TenantSpace
from memory_core.server import responses
from memory_core.server.bodies import JsonAnswer, JsonRoute
from memory_core.server.caller import Caller
from memory_core.server.conditional_write import head_of, unknown
from memory_core.server.paths import CONVERSATIONS, Id, Seq
from memory_core.server.requests import Draft, Paging, Search
from memory_core.server.writer import apart

router = APIRouter(prefix=CONVERSATIONS, tags=["Conversations"], route_class=JsonRoute)

Paged = Annotated[Paging, Query()]

_T = TypeVar("_T")


@router.get("", response_model=responses.Page[responses.Conversation])
def list_conversations(paging: Paged, caller: Caller) -> Response:
    """The most recently written first."""
    heads = heads_of(caller.space.memory, paging.limit + 1, paging.offset)
    return JsonAnswer(
        responses.page([responses.conversation(listed(head)) for head in heads], paging)
    )


@router.get("/{id}", response_model=responses.Conversation)
def get_conversation(id: Id, caller: Caller) -> Response:
    if (head := head_of(caller.space, id)) is None:
        raise HTTPException(404, "To search, use POST.") if id == "search" else unknown()
    return JsonAnswer(responses.conversation(listed(head)))


@router.post("/{id}/prompt", response_model=responses.Prompt)
async def get_prompt(
    id: Id, caller: Caller, asked: Annotated[Draft, Body(default_factory=Draft)]
) -> Response:
    """What a model would be sent now. It stores nothing, and calls no chat model."""

    def answer() -> Response:
        chat = _stored(caller.space, id)
        prompt = chat.prompt(asked.message, tools=asked.tools, context=asked.context)
        return JsonAnswer(responses.whole_prompt(prompt))

    return await apart(answer)


@router.get("/{id}/history", response_model=responses.Page[responses.Message])
def get_history(id: Id, paging: Paged, caller: Caller) -> Response:
    """Every message ever added, in order. The offset is the first `seq`."""
    found = _stored(caller.space, id).history(paging.offset, paging.offset + paging.limit + 1)
    return JsonAnswer(responses.page([responses.message(each) for each in found], paging))


@router.get("/{id}/window", response_model=responses.Window)
def get_window(id: Id, caller: Caller) -> Response:
    """The messages held now, in the policy's order, masked or cut as they would be sent."""
    return JsonAnswer(responses.window(snapshot(_stored(caller.space, id), last=0)))


@router.get("/{id}/evictions", response_model=responses.Page[responses.Eviction])
def list_evictions(id: Id, paging: Paged, caller: Caller) -> Response:
    """Which message left the window, when and why; the oldest first."""
    found = _part(_stored(caller.space, id).evictions(), paging)
    return JsonAnswer(responses.page([responses.eviction(each) for each in found], paging))


@router.get("/{id}/steps", response_model=responses.Page[responses.Step])
def list_steps(id: Id, paging: Paged, caller: Caller) -> Response:
    """Every model call, the oldest first, without its prompt."""
    found = _part(_moments(caller.space, id), paging)
    return JsonAnswer(responses.page([responses.step(each) for each in found], paging))


@router.get("/{id}/steps/{seq}", response_model=responses.StepWithPrompt)
def get_step(id: Id, seq: Seq, caller: Caller) -> Response:
    """The step that gave the assistant message `seq`, with its prompt as it was then."""
    for moment in _moments(caller.space, id):
        if moment.step.seq == seq:
            prompt = responses.whole_prompt(moment.step.prompt)
            return JsonAnswer({**responses.step(moment), "prompt": prompt})
    raise HTTPException(404, "No step gave a message with this seq.")


@router.post("/search", response_model=responses.Page[responses.Hit])
def search_conversations(asked: Search, caller: Caller) -> Response:
    """The messages that meet all that is given, evicted ones too.

    They come by conversation, the most recently written first, and then by `seq`.
    """
    return _hits(caller.space, asked, None)


@router.post("/{id}/search", response_model=responses.Page[responses.Hit])
def search_conversation(id: Id, asked: Search, caller: Caller) -> Response:
    """The messages of this conversation that meet all that is given, evicted ones too."""
    return _hits(caller.space, asked, _stored(caller.space, id).id)


def _stored(space: TenantSpace, id: str) -> Conversation:
    if head_of(space, id) is None:
        raise unknown()
    return space.memory.conversation(id)


def _moments(space: TenantSpace, id: str) -> list[Moment]:
    return Timeline(snapshot(_stored(space, id))).moments


def _part(items: Sequence[_T], paging: Paging) -> Sequence[_T]:
    return items[paging.offset : paging.offset + paging.limit + 1]


def _hits(space: TenantSpace, asked: Search, id: str | None) -> Response:
    found = space.memory.search(**{**vars(asked), "limit": asked.limit + 1}, conversation=id)
    hits = [
        responses.Hit(conversation=hit.conversation, message=responses.message(hit.message))
        for hit in found
    ]
    return JsonAnswer(responses.page(hits, asked))
