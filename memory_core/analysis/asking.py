"""Send the prompt of a past or simulated step to a chat model. Nothing is stored."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine import Step
from memory_core.errors import InvalidInput, ModelError
from memory_core.json_data import Json, clone, to_bytes, to_json
from memory_core.models.openai_model import OpenAIModel
from memory_core.models.reply import Model, ask

OnText = Callable[[str], object]
"""Is given each piece of a reply's text, or "" at any other sign of life. It may raise to stop."""


@dataclass(frozen=True)
class Request:
    """All that one step sends. Two are equal if their messages, tools and `sample` are."""

    digest: str
    messages: list[Any] = field(compare=False, repr=False)
    tools: list[Any] | None = field(compare=False, repr=False)
    tokens: int = field(compare=False)
    sample: int = 0
    """Tells apart the requests that ask for further replies to one prompt, on purpose."""


class Answer(NamedTuple):
    """A model's reply to a request, or the reason why there is none."""

    message: Json | None
    report: Json
    """What the call told, as in `Step.report`."""
    error: ModelError | None = None


def moment_at(timeline: Timeline, seq: int) -> Moment | None:
    """Return the step whose reply is the message `seq`, if the timeline has it."""
    return next((moment for moment in timeline.moments if moment.step.seq == seq), None)


def why_unsendable(step: Step) -> str | None:
    """Say why a step has no prompt to send. A merely invalid one is for the endpoint to judge."""
    if step.damaged:
        return "Part of this prompt could not be read from the store."
    if error := step.too_large:
        return (
            f"The prompt could not fit. It needs {error.needed:,} {error.unit}, "
            f"and the limit is {error.limit:,}."
        )
    return None


def request_of(step: Step) -> Request:
    """Return a step's exact prompt. Raises `InvalidInput` if it has none to send."""
    if reason := why_unsendable(step):
        raise InvalidInput(reason)
    messages, tools = step.prompt.messages, step.prompt.tools or None
    digest = hashlib.sha256(to_bytes(to_json([messages, tools]))).hexdigest()
    return Request(digest, messages, tools, step.prompt.tokens)


class Asker:
    """Asks one model, and keeps its answers in memory so that no prompt is paid for twice.

    A failure is an answer too, and costs only its own request.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.answers: dict[Request, Answer] = {}

    def unanswered(self, requests: Iterable[Request]) -> list[Request]:
        """Return, once each and in order, the requests that `ask` would really send."""
        return [request for request in dict.fromkeys(requests) if not self._has_reply(request)]

    def ask(self, request: Request, on_text: OnText = lambda _: None) -> Answer:
        """Return the model's answer. Only a request that is new, or that failed, is sent."""
        if not self._has_reply(request):
            try:
                self.answers[request] = self._send(request, on_text)
            except ModelError as error:
                self.answers[request] = Answer(None, {}, error)
        return self.answers[request]

    def _has_reply(self, request: Request) -> bool:
        answer = self.answers.get(request)
        return answer is not None and answer.error is None

    def _send(self, request: Request, on_text: OnText) -> Answer:
        def call(messages: list[Any]) -> Any:
            if isinstance(self.model, OpenAIModel):
                return _reporting(self.model(messages, request.tools), on_text)
            return self.model(messages)

        # A copy, since a model may change its list, and the step's prompt is shared.
        pieces = ask(call, clone(request.messages), None)
        try:
            while True:
                on_text(next(pieces))
        except StopIteration as end:
            return Answer(*end.value)
        finally:
            pieces.close()


def _reporting(chunks: Iterator[Json], on_text: OnText) -> Iterator[Json]:
    """Report every chunk, so that a reply of only tool calls or reasoning can be stopped too."""
    try:
        for chunk in chunks:
            on_text("")
            yield chunk
    finally:
        if hasattr(chunks, "close"):
            chunks.close()
