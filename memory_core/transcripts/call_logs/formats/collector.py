"""Build a `Call` from each request and response, and put a file's calls in the order made."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import excerpt
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.bodies import read_request
from memory_core.transcripts.call_logs.call import Call, LoggedMessage, MessagePool, prompt_hash
from memory_core.transcripts.call_logs.formats.responses import (
    echoed_request,
    is_unread_envelope,
    read_response,
    standard_response,
)
from memory_core.transcripts.call_logs.rebuild.alignment import last_replies
from memory_core.transcripts.call_logs.rebuild.recording import Recording
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.fields import as_id, as_name, decode_nested, without_none
from memory_core.transcripts.times import is_day_first, micros, spreadsheet_micros

FAILED = "calls that failed"
CUT_SHORT = "calls whose messages were cut short by a limit on attributes"
NO_MESSAGES = "calls without messages, such as for embeddings"

_SPLIT = "Calls that came in one reply were sent back to the model apart, and are shown so."
_EXTENDED = (
    "The application added to some replies before it sent them back, as with a tool's result, and "
    "they are shown so."
)
_REPLY_FIELDS = ("choices", "candidates", "output")
_BODY_START = re.compile(r'\{\s*"(role|messages|contents|model|tools|content|system)"\s*:')

_Link = tuple[str | None, int | None, int]
"""A session, the key of a question, and the key of its reply."""
_DISTINCTIVE_LENGTH = 30


class Origin(NamedTuple):
    """Where a call stands in its file, and its session and times as the row writes them."""

    place: str
    session: Any
    began: Any
    ended: Any = None
    trace: str | None = None
    span: str | None = None
    parent: str | None = None
    """The span that this one is directly inside."""


def is_damaged_body(text: str) -> bool:
    """Tell whether text that is not valid JSON was meant to be a request body."""
    return bool(_BODY_START.search(text[:200]))


def read_call(
    request: Any, response: Any, place: str, pool: MessagePool, notes: Notes
) -> Call | None:
    """Build a call, without its times, from a request and a response.

    Return None, with a note, if it failed or had no messages.
    """
    body = decode_nested(request)
    if isinstance(body, str):
        if is_damaged_body(body):
            notes.left_out("calls whose request is JSON that is cut short or damaged")
            return None
        body = [{"role": "user", "content": body}]
    given = body if isinstance(body, dict) else {}
    if given:
        body = {key: value for key, value in given.items() if key not in _REPLY_FIELDS}
    with shaped_as(f"{place}, the response", "a model's response"):
        response = standard_response(response, notes)
        answer = read_response(response, place, notes)
    if answer.reply and is_unread_envelope(response, answer.reply):
        notes.left_out("responses of an unknown shape")
        answer = answer._replace(reply=None)
    if answer.failed:
        notes.left_out(FAILED)
        return None
    parsed_request = read_request(body, place, notes) if body else None
    if not parsed_request or not parsed_request.messages:
        notes.left_out(NO_MESSAGES)
        return None
    echoed = echoed_request(response)
    # What the request has of its own was read already, and its notes taken.
    unlogged = {key: value for key, value in echoed.items() if not given.get(key)}
    extra = read_request(unlogged | {"messages": []}, f"{place}, the response", notes)
    kept = given.get("conversation")
    conversation = as_id(kept.get("id") if isinstance(kept, dict) else kept)
    prompt = pool.prompt(parsed_request.messages)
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
        tools=pool.tools(parsed_request.tools or extra.tools),
        report=without_none(model=as_name(given.get("model") or given.get("modelId")))
        | answer.report,
        id=conversation or answer.id,
        follows=conversation or as_id((given | unlogged).get("previous_response_id")),
    )
    return with_instructions(call, pool.prompt(extra.messages))


def with_instructions(call: Call, instructions: tuple[LoggedMessage, ...]) -> Call:
    """Put instructions that were logged separately before the prompt, unless it has them."""
    if not instructions:
        return call
    sent = {message.text for message in call.prompt if message.kind == "system"}
    lacking = [message for message in instructions if message.text not in sent]
    return call._replace(prompt=(*lacking, *call.prompt))


class CallCollector:
    """Collects a file's calls, which may come in any order, and rebuilds their conversations."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.pool = MessagePool()
        self.calls: list[tuple[Origin, Call]] = []

    def add(
        self,
        origin: Origin,
        request: Any,
        response: Any,
        report: Json,
        separate: Json | None = None,
    ) -> None:
        """Add a row's call. The bodies override `report`, which is from the row's other columns.

        `separate` is a request body with the instructions and tools that the row records elsewhere.
        """
        if call := read_call(request, response, origin.place, self.pool, self.notes):
            if separate:
                extra = read_request(separate, origin.place, self.notes)
                call = call._replace(tools=call.tools or self.pool.tools(extra.tools))
                call = with_instructions(call, self.pool.prompt(extra.messages))
            self.calls.append((origin, call._replace(report=report | call.report)))

    def messages(self, items: list[Json], place: str) -> tuple[LoggedMessage, ...]:
        return self.pool.prompt(read_request(items, place, self.notes).messages)

    def transcripts(self, sessions_of_traces: Mapping[str | None, Any]) -> Iterator[Transcript]:
        self._drop_wrappers()
        self._split_replies()
        self._extend_replies()
        recording = Recording()
        for call in in_call_order(list(self.dated(sessions_of_traces))):
            recording.add(call)
        return recording.transcripts(self.notes)

    def _drop_wrappers(self) -> None:
        """Drop a framework's own record of a call or a run, if the calls inside it are recorded."""
        parents = {(origin.trace, origin.parent) for origin, _ in self.calls if origin.parent}
        inner = [each for each in self.calls if (each[0].trace, each[0].span) not in parents]
        if inner:
            self.notes.left_out("spans that only wrap a model call", len(self.calls) - len(inner))
            self.calls = inner

    def _split_replies(self) -> None:
        """Cut a reply to its first calls, if its trace sends the others back as later rounds.

        Koog does so. The prompts stay as logged, and the other calls enter the history from them.
        """
        traced = [(origin.trace, call) for origin, call in self.calls if origin.trace]
        sent = {
            (trace, message.ids[0]): message
            for trace, call in traced
            for message in call.prompt
            if message.ids and message.kind == "assistant"
        }
        for at, (origin, call) in enumerate(self.calls):
            ids = call.reply.ids if call.reply else ()
            first = sent.get((origin.trace, ids[0])) if origin.trace and ids else None
            rest = ids[len(first.ids) :] if first and first.ids == ids[: len(first.ids)] else ()
            if origin.trace and rest and (origin.trace, rest[0]) in sent:
                self.calls[at] = origin, call._replace(reply=first)
                self.notes.warn(_SPLIT)

    def _extend_replies(self) -> None:
        """Take a reply as its trace sends it back, if that has more lines after it.

        CrewAI writes a tool's result there, which would otherwise be in no history.
        """
        sent = {
            (origin.trace, prompt_hash(call.prompt[:at])): call.prompt[at]
            for origin, call in self.calls
            for at in (last_replies(call.prompt)[:1] if origin.trace else ())
        }
        for at, (origin, call) in enumerate(self.calls):
            later = sent.get((origin.trace, prompt_hash(call.prompt))) if origin.trace else None
            said = call.reply.text.strip() if call.reply and not call.reply.ids else ""
            if later and said and not later.ids and later.text.strip().startswith(f"{said}\n"):
                self.calls[at] = origin, call._replace(reply=later)
                self.notes.warn(_EXTENDED)

    def dated(self, sessions_of_traces: Mapping[str | None, Any]) -> Iterator[Call]:
        """Yield the calls with their times parsed and their sessions filled in."""
        day_first = is_day_first(origin.began for origin, _ in self.calls)
        for origin, call in self.calls:
            began = _time(origin.began, origin.place, day_first)
            if began is None and origin.began is not None:
                self.notes.warn("Some times could not be read, so the rows' order was used.")
            session = as_id(origin.session) or as_id(sessions_of_traces.get(origin.trace))
            yield call._replace(
                session=session or call.session,
                trace=origin.trace,
                began=began,
                ended=_time(origin.ended, origin.place, day_first),
            )

    def require_calls(self, place: str, advice: str) -> None:
        """Raise `InvalidInput` if no call was usable. `place` is that of any record."""
        if not self.calls:
            file = excerpt(place.rpartition(", ")[0] or place, 200)
            raise InvalidInput(
                f"{file} holds no model call that succeeded and has messages; {advice}."
            )


def in_call_order(calls: list[Call]) -> Iterator[Call]:
    """Sort calls by time, breaking ties by their messages.

    A call without a time stays after the row before it.
    """
    times, last = [], 0
    for call in calls:
        last = call.began or call.ended or last
        times.append(last)
    given: set[_Link | None] = {None}
    by_time = sorted(range(len(calls)), key=times.__getitem__)
    for _, tied in groupby(by_time, times.__getitem__):
        yield from _replies_first([calls[at] for at in tied], given)


def _time(value: Any, place: str, day_first: bool | None) -> int | None:
    return micros(value, place, day_first) or spreadsheet_micros(value)


def _replies_first(calls: list[Call], given: set[_Link | None]) -> Iterator[Call]:
    """Keep the calls' order, except that each waits for the one whose reply it holds."""
    coming = Counter(map(_link_given, calls))
    waiting: dict[_Link | None, list[Call]] = {}
    for call in calls:
        needed = _link_needed(call)
        if needed not in given and coming[needed] > (needed == _link_given(call)):
            waiting.setdefault(needed, []).append(call)
            continue
        ready = [call]
        for each in ready:
            yield each
            given.add(link := _link_given(each))
            ready += waiting.pop(link, ())
    for stuck in waiting.values():
        yield from stuck


def _link_given(call: Call) -> _Link | None:
    return _link(call, call.prompt[-1], call.reply) if call.reply else None


def _link_needed(call: Call) -> _Link | None:
    replies = last_replies(call.prompt)
    return _link(call, call.prompt[replies[0] - 1], call.prompt[replies[0]]) if replies else None


def _link(call: Call, asked: LoggedMessage, reply: LoggedMessage) -> _Link:
    """Identify a reply: a long one by its text, a short one together with its question."""
    return call.session, None if len(reply.text) > _DISTINCTIVE_LENGTH else asked.key, reply.key
