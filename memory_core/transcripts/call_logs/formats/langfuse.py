"""Read Langfuse's exports of observations and traces: from its pages, its API or blob storage."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.formats import openinference
from memory_core.transcripts.call_logs.formats.collector import (
    CUT_SHORT,
    FAILED,
    CallCollector,
    Origin,
    in_call_order,
)
from memory_core.transcripts.call_logs.formats.genai_attributes import (
    CutShort,
)
from memory_core.transcripts.call_logs.formats.langfuse_bodies import (
    langfuse_attributes,
    langfuse_metadata,
    langfuse_request,
    langfuse_response,
)
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.fields import (
    as_id,
    as_name,
    decode_nested,
    fields_of,
    first_field,
    without_none,
)
from memory_core.transcripts.usage import usage_in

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
    """Yield a record's rows. The download of one trace or session has them nested inside it."""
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


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    collector, traces, place = CallCollector(notes), CallCollector(Notes()), ""
    sessions: dict[str | None, Any] = {}
    seen: set[str | None] = set()
    for place, row in (row for each in records for row in _rows(*each)):
        trace = as_id(first_field(row, "traceid", "id"))
        if trace and (session := first_field(row, "sessionid")) is not None:
            sessions[trace] = session
        with shaped_as(place, f"a {_NAME}"):
            if _is_trace(row) and not collector.calls:
                _add(traces, Origin(place, None, row["timestamp"], None, trace), row)
            elif _type(row) != "GENERATION":
                notes.left_out("observations that are not model calls", not _is_trace(row))
            elif (id := as_id(row.get("id"))) and id in seen:
                notes.left_out("rows that repeat an observation")
            elif str(row.get("level")).upper() == "ERROR":
                notes.left_out(FAILED)
            else:
                seen.add(id)
                began, ended = first_field(row, "starttime"), first_field(row, "endtime")
                parent = as_id(first_field(row, "parentobservationid"))
                _add(collector, Origin(place, None, began, ended, trace, id, parent), row)
    if traces.calls and not collector.calls:
        notes.warn(
            "This export has traces but no generations, so it does not show what the model was "
            "sent; export the observations to see that."
        )
        return _from_traces(traces, sessions)
    advice = "export the observations of type GENERATION, with input and output"
    collector.require_calls(place, advice)
    return collector.transcripts(sessions)


def _add(collector: CallCollector, origin: Origin, row: Json) -> None:
    usage = usage_in(row.get("usage")) | usage_in(decode_nested(row.get("usagedetails")))
    model = as_name(first_field(row, "model", "providedmodelname"))
    given, output = first_field(row, "input"), first_field(row, "output")
    separate = langfuse_metadata(row.get("metadata"), collector.notes)
    attributes = openinference.with_listed(langfuse_attributes(row.get("metadata")), given, output)
    if not openinference.has_messages(attributes):
        request, response = langfuse_request(given), langfuse_response(output)
    else:
        try:
            request, response = openinference.bodies_in(attributes, given, output)
            separate = openinference.separate_in(attributes)
        except CutShort:
            collector.notes.left_out(CUT_SHORT)
            return
    collector.add(origin, request, response, without_none(model=model) | usage, separate)


def _from_traces(traces: CallCollector, sessions: dict[str | None, Any]) -> Iterator[Transcript]:
    """Build transcripts from traces alone, which hold a question and an answer but no prompt."""
    groups: dict[str | int, list[Call]] = {}
    for number, call in enumerate(in_call_order(list(traces.dated(sessions)))):
        groups.setdefault(call.session or number, []).append(call)
    for calls in groups.values():
        timed = [(message, calls[0].began) for message in calls[0].prompt[:-1]]
        timed += [(each, c.began) for c in calls for each in (c.prompt[-1], c.reply) if each]
        messages = [message.data for message, _ in timed]
        yield Transcript(calls[0].session or "", messages, None, [time for _, time in timed])


FORMAT = Format(_NAME, _recognises, _read)
