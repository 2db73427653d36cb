"""Gathering a file's calls, which may come in any order."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import excerpt
from memory_core.transcripts.bodies import read_request
from memory_core.transcripts.call_logs.call import Call, Pool, Said
from memory_core.transcripts.call_logs.fields import label, structured
from memory_core.transcripts.call_logs.ordering import in_order
from memory_core.transcripts.call_logs.recording import Recording
from memory_core.transcripts.call_logs.replies import read_response
from memory_core.transcripts.call_logs.traced_responses import (
    echoed_request,
    is_unread_envelope,
    standard_response,
)
from memory_core.transcripts.call_logs.usage import known, name
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.times import micros, order_of_dates, spreadsheet_micros
from memory_core.transcripts.transcript import Transcript

FAILED = "calls that failed"
NO_MESSAGES = "calls without messages, such as for embeddings"

_REPLIES = ("choices", "candidates", "output")
_OF_A_BODY = re.compile(r'\{\s*"(role|messages|contents|model|tools|content|system)"\s*:')


def is_damaged_body(text: str) -> bool:
    """Whether text that gave no messages was meant to."""
    return bool(_OF_A_BODY.search(text[:200]))


def read_call(request: Any, response: Any, place: str, pool: Pool, notes: Notes) -> Call | None:
    """A call without its session and times. None, with a note, if it failed or had no messages."""
    body = structured(request)
    if isinstance(body, str):
        if is_damaged_body(body):
            notes.left_out("calls whose request is JSON that is cut short or damaged")
            return None
        body = [{"role": "user", "content": body}]
    given = body if isinstance(body, dict) else {}
    if given:
        body = {key: value for key, value in given.items() if key not in _REPLIES}
    with shaped_as(f"{place}, the response", "a model's response"):
        response = standard_response(response, notes)
        answer = read_response(response, place, notes)
    if answer.reply and is_unread_envelope(response, answer.reply):
        notes.left_out("responses of an unknown shape")
        answer = answer._replace(reply=None)
    if answer.failed:
        notes.left_out(FAILED)
        return None
    asked = read_request(body, place, notes) if body else None
    if not asked or not asked.messages:
        notes.left_out(NO_MESSAGES)
        return None
    echoed = echoed_request(response)
    # What the request has of its own was read already, and its notes taken.
    unlogged = {key: value for key, value in echoed.items() if not given.get(key)}
    extra = read_request(unlogged | {"messages": []}, f"{place}, the response", notes)
    kept = given.get("conversation")
    conversation = label(kept.get("id") if isinstance(kept, dict) else kept)
    prompt = pool.prompt(asked.messages)
    reply = pool.message(answer.reply) if answer.reply else None
    # A logger that is handed the application's own list sees the reply in it too.
    if reply and len(prompt) > 1 and prompt[-1].key == reply.key:
        prompt = prompt[:-1]
    call = Call(
        session=conversation,
        began=None,
        ended=None,
        prompt=prompt,
        reply=reply,
        tools=pool.tools(asked.tools or extra.tools),
        report=known(model=name(given.get("model"))) | answer.report,
        id=conversation or answer.id,
        follows=conversation or label((given | unlogged).get("previous_response_id")),
    )
    return instructed(call, pool.prompt(extra.messages))


def instructed(call: Call, instructions: tuple[Said, ...]) -> Call:
    """Put instructions that were recorded apart before the prompt, unless it has them already."""
    if not instructions:
        return call
    sent = {said.text for said in call.prompt if said.kind == "system"}
    lacking = [said for said in instructions if said.text not in sent]
    return call._replace(prompt=(*lacking, *call.prompt))


class Origin(NamedTuple):
    """What a row says about its call, as the row spells it."""

    place: str
    session: Any
    began: Any
    ended: Any = None
    trace: str | None = None


def _time(value: Any, place: str, day_first: bool | None) -> int | None:
    return micros(value, place, day_first) or spreadsheet_micros(value)


class Log:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.pool = Pool()
        self.calls: list[tuple[Origin, Call]] = []

    def add(
        self, origin: Origin, request: Any, response: Any, report: Json, apart: Json | None = None
    ) -> None:
        """Add a row's call. `report` is what the row tells beside the bodies, which know better.

        `apart` is a request body with the instructions and tools that the row records elsewhere.
        """
        if call := read_call(request, response, origin.place, self.pool, self.notes):
            if apart:
                extra = read_request(apart, origin.place, self.notes)
                call = call._replace(tools=call.tools or self.pool.tools(extra.tools))
                call = instructed(call, self.pool.prompt(extra.messages))
            self.calls.append((origin, call._replace(report=report | call.report)))

    def transcripts(self, sessions_of_traces: Mapping[str | None, Any]) -> Iterator[Transcript]:
        recording = Recording()
        for call in in_order(list(self.dated(sessions_of_traces))):
            recording.add(call)
        return recording.transcripts(self.notes)

    def dated(self, sessions_of_traces: Mapping[str | None, Any]) -> Iterator[Call]:
        day_first = order_of_dates(origin.began for origin, _ in self.calls)
        for origin, call in self.calls:
            began = _time(origin.began, origin.place, day_first)
            if began is None and origin.began is not None:
                self.notes.warn("Some times could not be read, so the rows' order was used.")
            session = label(origin.session) or label(sessions_of_traces.get(origin.trace))
            yield call._replace(
                session=session or call.session,
                began=began,
                ended=_time(origin.ended, origin.place, day_first),
            )

    def require_calls(self, place: str, advice: str) -> None:
        """`place` is that of any record."""
        if not self.calls:
            file = excerpt(place.rpartition(", ")[0] or place, 200)
            raise InvalidInput(
                f"{file} holds no model call that succeeded and has messages; {advice}."
            )
