"""Langfuse's exports of observations and traces: from its pages, its API or blob storage."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.fields import fields_of, first, label, structured
from memory_core.transcripts.call_logs.langfuse_bodies import in_metadata, message_in, request_in
from memory_core.transcripts.call_logs.log import FAILED, Log, Origin
from memory_core.transcripts.call_logs.ordering import in_order
from memory_core.transcripts.call_logs.usage import known, name, usage_in
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.format import Format, Placed
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.transcript import Transcript

_NAME = "Langfuse export"
_TYPES = {"GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"}
_TYPES |= {"EMBEDDING", "GUARDRAIL"}
_OF_TRACES = ("bookmarked", "htmlpath", "observations", "release")


def _recognises(record: Any) -> bool:
    row = fields_of(record) if isinstance(record, dict) else {}
    inner = [row.get("trace"), *_objects(row.get("traces"))[:1]]
    return any(_is_observation(each) or _is_trace(each) for each in (row, *map(fields_of, inner)))


def _is_observation(row: Json) -> bool:
    return "traceid" in row and "starttime" in row and _type(row) in _TYPES


def _type(row: Json) -> str:
    return str(row.get("type")).strip().upper()


def _is_trace(row: Json) -> bool:
    return "id" in row and "timestamp" in row and any(key in row for key in _OF_TRACES)


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _rows(place: str, record: Any) -> Iterator[tuple[str, Json]]:
    """The download of one trace or session holds its rows inside it."""
    row = fields_of(record)
    trace = fields_of(row.get("trace"))
    traces = _objects(row.get("traces"))
    if not traces:
        yield place, trace or row
    for number, each in enumerate(traces, 1):
        yield from _rows(f"{place}, trace {number}", {"sessionId": row.get("id")} | each)
    inside = _objects(row.get("observations")) or _objects(trace.get("observations"))
    for number, each in enumerate(inside, 1):
        yield f"{place}, observation {number}", fields_of(each)


def _read(records: Iterable[Placed], notes: Notes) -> Iterator[Transcript]:
    log, traces, place = Log(notes), Log(Notes()), ""
    sessions: dict[str | None, Any] = {}
    seen: set[str | None] = set()
    for place, row in (row for each in records for row in _rows(*each)):
        trace = label(first(row, "traceid", "id"))
        if trace and (session := first(row, "sessionid")) is not None:
            sessions[trace] = session
        with shaped_as(place, f"a {_NAME}"):
            if _is_trace(row) and not log.calls:
                _add(traces, Origin(place, None, row["timestamp"], None, trace), row)
            elif _type(row) != "GENERATION":
                notes.left_out("observations that are not model calls", not _is_trace(row))
            elif (id := label(row.get("id"))) and id in seen:
                notes.left_out("rows that repeat an observation")
            elif str(row.get("level")).upper() == "ERROR":
                notes.left_out(FAILED)
            else:
                seen.add(id)
                began, ended = first(row, "starttime"), first(row, "endtime")
                _add(log, Origin(place, None, began, ended, trace), row)
    if traces.calls and not log.calls:
        notes.warn(
            "This export has traces but no generations, so it does not show what the model was "
            "sent; export the observations to see that."
        )
        return _from_traces(traces, sessions)
    log.require_calls(place, "export the observations of type GENERATION, with input and output")
    return log.transcripts(sessions)


def _add(log: Log, origin: Origin, row: Json) -> None:
    usage = usage_in(row.get("usage")) | usage_in(structured(row.get("usagedetails")))
    model = name(first(row, "model", "providedmodelname"))
    output = message_in(first(row, "output"))
    request, report = request_in(first(row, "input")), known(model=model) | usage
    log.add(origin, request, output, report, in_metadata(row.get("metadata"), log.notes))


def _from_traces(traces: Log, sessions: dict[str | None, Any]) -> Iterator[Transcript]:
    """A trace holds what the application was asked and what it answered, and no prompt."""
    groups: dict[str | int, list[Call]] = {}
    for number, call in enumerate(in_order(list(traces.dated(sessions)))):
        groups.setdefault(call.session or number, []).append(call)
    for calls in groups.values():
        told = [(said, calls[0].began) for said in calls[0].prompt[:-1]]
        told += [(said, c.began) for c in calls for said in (c.prompt[-1], c.reply) if said]
        messages = [said.data for said, _ in told]
        yield Transcript(calls[0].session or "", messages, None, [time for _, time in told])


FORMAT = Format(_NAME, _recognises, _read)
