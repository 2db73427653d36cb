"""The response bodies under /api/v1/conversations. They are plain dicts, so any text survives."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field
from starlette.responses import JSONResponse
from typing_extensions import TypedDict  # pydantic reads typing's only from Python 3.12 on.

from memory_core import engine, messages
from memory_core.analysis.timeline import Moment
from memory_core.engine import Listed
from memory_core.json_data import to_portable_json
from memory_core.server.requests import OpenAIMessage, Paging

_T = TypeVar("_T")

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Seq = Annotated[int, Field(description="A message's position in the history, from 0.")]


class JsonResponse(JSONResponse):
    """A JSON response that keeps lone surrogates."""

    def render(self, content: Any) -> bytes:
        return to_portable_json(content).encode()


class Page(TypedDict, Generic[_T]):
    items: list[_T]
    next_offset: Annotated[int | None, Field(description="Null on the last page.")]


class Conversation(TypedDict):
    id: str
    title: str | None
    owner: str | None
    policy: str
    updated_at: Time
    message_count: int
    turn_count: int
    tokens: Annotated[int, Field(description="Of the whole history.")]
    trouble: Annotated[str | None, Field(description="Why the figures are missing, if they are.")]


class Message(TypedDict):
    seq: Seq
    turn: int
    role: str
    text: str
    tokens: int
    created_at: Time
    metadata: dict[str, Any]
    openai: OpenAIMessage


class Added(TypedDict):
    id: Annotated[str, Field(description="The conversation's.")]
    messages: list[Message]


class Sent(TypedDict):
    message: Annotated[Message | None, Field(description="The user's, if there was one.")]
    reply: Message


class Prompt(TypedDict):
    messages: list[OpenAIMessage]
    tools: list[dict[str, Any]] | None
    tokens: Annotated[int, Field(description="Of all that is sent.")]


class Window(TypedDict):
    messages: list[Message]
    tokens: Annotated[int, Field(description="What it would cost as a prompt.")]
    pins: list[Seq]


class Eviction(TypedDict):
    seq: Seq
    turn: Annotated[int, Field(description="At which the message left.")]
    reason: Annotated[str, Field(description="A short code, such as max_tokens.")]
    explanation: str
    returned_at: Annotated[int | None, Field(description="The turn at which it came back.")]


class Shortening(TypedDict):
    seq: Seq
    turn: int
    tokens_before: int
    tokens: int
    explanation: str


class Step(TypedDict):
    seq: Annotated[int, Field(description="Of the assistant message that it gave.")]
    turn: int
    label: str
    policy: str
    observed: Annotated[bool, Field(description="True if really sent; false if simulated.")]
    tokens: Annotated[int, Field(description="Of its prompt.")]
    too_large: Annotated[bool, Field(description="True if the prompt could not fit.")]
    damaged: bool
    problems: Annotated[list[str], Field(description="The prompt checker's codes.")]
    report: Annotated[dict[str, Any], Field(description="What the model call told of itself.")]


class StepWithPrompt(Step):
    prompt: Prompt


class Hit(TypedDict):
    conversation: Annotated[str, Field(description="Its id.")]
    message: Message


def page(items: Iterable[_T], body_of: Callable[[_T], object], paging: Paging) -> JsonResponse:
    """Answer with a `Page`. `items` start at the offset, and pass the limit if there are more."""
    bodies = list(map(body_of, items))
    next_offset = paging.offset + paging.limit if len(bodies) > paging.limit else None
    return JsonResponse(Page(items=bodies[: paging.limit], next_offset=next_offset))


def conversation(listed: Listed) -> Conversation:
    return {
        "id": listed.id,
        "title": listed.title,
        "owner": listed.owner,
        "policy": listed.policy,
        "updated_at": listed.updated_at.isoformat(),
        "message_count": listed.messages,
        "turn_count": listed.turns,
        "tokens": listed.tokens,
        "trouble": listed.trouble or None,
    }


def message(stored: messages.Message) -> Message:
    return {
        "seq": stored.seq,
        "turn": stored.turn,
        "role": stored.role,
        "text": stored.text,
        "tokens": stored.tokens,
        "created_at": stored.created_at.isoformat(),
        "metadata": stored.metadata,
        "openai": stored.to_openai(),
    }


def hit(value: engine.Hit) -> Hit:
    return {"conversation": value.conversation, "message": message(value.message)}


def sent(turn: Sequence[messages.Message]) -> Sent:
    return {"message": message(turn[0]) if len(turn) > 1 else None, "reply": message(turn[-1])}


def prompt(value: engine.Prompt) -> Prompt:
    return {"messages": value.messages, "tools": value.tools, "tokens": value.tokens}


def window(snapshot: engine.Snapshot) -> Window:
    return {
        "messages": [message(held) for held in snapshot.state.window.held],
        "tokens": snapshot.window_tokens,
        "pins": sorted(seq for seq, _ in snapshot.state.pins),
    }


def shortening(value: engine.Shortening) -> Shortening:
    return {
        "seq": value.seq,
        "turn": value.turn,
        "tokens_before": value.tokens_before,
        "tokens": value.tokens,
        "explanation": value.explanation,
    }


def eviction(value: engine.Eviction) -> Eviction:
    return {
        "seq": value.seq,
        "turn": value.turn,
        "reason": value.reason,
        "explanation": value.explanation,
        "returned_at": value.returned_at,
    }


def step(moment: Moment) -> Step:
    value = moment.step
    return {
        "seq": value.seq,
        "turn": value.turn,
        "label": value.label,
        "policy": value.policy,
        "observed": value.observed,
        "tokens": value.prompt.tokens,
        "too_large": value.too_large is not None,
        "damaged": value.damaged,
        "problems": [problem.code for problem in moment.problems],
        "report": value.report,
    }
