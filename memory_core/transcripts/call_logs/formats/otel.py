"""Read OpenTelemetry's spans, GenAI's or OpenInference's, with their events and log records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.call_logs.call import Call, LoggedMessage
from memory_core.transcripts.call_logs.formats import genai_attributes as genai
from memory_core.transcripts.call_logs.formats import openinference
from memory_core.transcripts.call_logs.formats.collector import (
    CUT_SHORT,
    FAILED,
    CallCollector,
    Origin,
    read_call,
    with_instructions,
)
from memory_core.transcripts.call_logs.formats.langfuse_bodies import (
    langfuse_request,
    langfuse_response,
)
from memory_core.transcripts.call_logs.formats.traced_messages import (
    pair_tool_results,
)
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.fields import (
    as_count,
    as_id,
    as_name,
    decode_nested,
    fields_of,
    first_field,
    without_none,
)
from memory_core.transcripts.usage import usage_in

_SESSIONS = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "gen_ai.thread.id"),
    *("traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
)
_CHATS = (None, "chat", "generate_content", "text_completion", "completion", "generation", "LLM")
_IF_CUT = (
    "the JSON of its messages is cut short or damaged, so raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
)
_IF_UNRECORDED = (
    "have the instrumentation record content, as with "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, and export its log records too"
)
_KINDS = (
    *("gen_ai.operation.name", "llm.request.type", "langfuse.observation.type"),
    "openinference.span.kind",
)

_OWN_COLUMNS = ("gen_ai.", "attributes.gen_ai.", "attributes.llm.", "attributes.openinference.")
_BATCHES = ("resourcespans", "batches", "resourcelogs")


@dataclass(slots=True)
class _Span:
    """What is known of a span so far. Its signals may stand far apart in the file."""

    origin: Origin
    call: Call | None = None
    events: list[LoggedMessage] = field(default_factory=list)
    instructions: tuple[LoggedMessage, ...] = ()
    reply: LoggedMessage | None = None
    report: Json = field(default_factory=dict)
    failed: bool = False
    is_other: bool = False
    is_cut: bool = False


class _Signal(NamedTuple):
    """A span, or one of its events or log records, from any of OpenTelemetry's JSON encodings."""

    trace: str | None
    span: str | None
    event: str | None
    """The event's name; None for the span itself."""
    attributes: Json
    body: Any
    began: Any
    ended: Any
    failed: bool
    parent: str | None = None


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    collector, place = CallCollector(notes), ""
    spans: dict[tuple[str | None, str | int], _Span] = {}
    sessions: dict[str | None, Any] = {}
    for place, record in records:
        with shaped_as(place, "OpenTelemetry data"):
            for signal in _signals_in(record):
                # A record without ids is whole in itself, or else follows the one it belongs to.
                is_part = signal.event and not genai.prompt_in(signal.attributes)
                key = signal.trace, signal.span or len(spans) - _joins_last(spans, bool(is_part))
                origin = Origin(place, None, signal.began, None, signal.trace)
                span = spans.setdefault(key, _Span(origin))
                _add_signal(span, signal, place, collector)
                if signal.trace and span.origin.session is not None:
                    sessions[signal.trace] = span.origin.session
    for span in spans.values():
        _collect_span(span, collector)
    is_cut = any(span.is_cut for span in spans.values())
    collector.require_calls(place, _IF_CUT if is_cut else _IF_UNRECORDED)
    return collector.transcripts(sessions)


def _joins_last(spans: dict[tuple[str | None, str | int], _Span], is_part: bool) -> bool:
    return is_part and bool(spans) and next(reversed(spans.values())).reply is None


def _add_signal(span: _Span, signal: _Signal, place: str, collector: CallCollector) -> None:
    attributes = signal.attributes
    if signal.event is None:
        span.origin = span.origin._replace(
            began=signal.began, ended=signal.ended, span=signal.span, parent=signal.parent
        )
    if (session := first_field(attributes, *_SESSIONS)) is not None:
        span.origin = span.origin._replace(session=session)
    span.failed |= signal.failed
    span.is_other |= first_field(attributes, *_KINDS) not in _CHATS
    if span.is_other or span.failed:
        return
    span.report |= _report(attributes)
    if message := genai.message_in_event(signal.event or "", signal.body):
        messages = collector.messages([message], place)
        if signal.event != "gen_ai.choice":
            span.events += messages
        elif span.reply is None and messages:
            span.reply = messages[-1]
        return
    try:
        request, response = _bodies(attributes)
        instructions = genai.instructions_in(attributes)
    except genai.CutShort:
        span.is_cut = True
        return
    if openinference.has_messages(attributes):
        separate = openinference.separate_in(attributes)
        instructions = instructions or separate["messages"]
        if isinstance(request, dict) and not request.get("tools") and "config" not in request:
            request = request | {"tools": separate["tools"]}
    if instructions:
        span.instructions = collector.messages(instructions, place)
    if request:
        span.call = read_call(request, response, place, collector.pool, collector.notes)
    elif response and (replies := genai.replies_in(attributes)):
        messages = collector.messages(replies[:1], place)
        span.reply = next(iter(messages), None)


def _bodies(attributes: Json) -> tuple[Any, Any]:
    if given := attributes.get("langfuse.observation.input"):
        output = attributes.get("langfuse.observation.output")
        return langfuse_request(given), langfuse_response(output)
    is_llm = attributes.get("openinference.span.kind") == "LLM" and not genai.prompt_in(attributes)
    if is_llm or openinference.has_messages(attributes):
        given, output = attributes.get("input.value"), attributes.get("output.value")
        return openinference.bodies_in(attributes, given, output)
    prompt = pair_tool_results(genai.prompt_in(attributes))
    choices = [{"message": reply} for reply in genai.replies_in(attributes)]
    request = {"messages": prompt, "tools": genai.tools_in(attributes)} if prompt else None
    return request, {"choices": choices} if choices else None


def _report(attributes: Json) -> Json:
    def tokens(*names: str) -> int | None:
        return as_count(first_field(attributes, *(f"gen_ai.usage.{each}" for each in names)))

    models = ("gen_ai.response.model", "gen_ai.request.model", "langfuse.observation.model.name")
    report = openinference.report_in(attributes)
    report |= usage_in(attributes.get("langfuse.observation.usage_details"))
    return report | without_none(
        model=as_name(first_field(attributes, *models)),
        input_tokens=tokens("input_tokens", "prompt_tokens"),
        output_tokens=tokens("output_tokens", "completion_tokens"),
        cached_tokens=tokens("cache_read.input_tokens", "cache_read_input_tokens"),
        finish_reason=as_name(genai.finish_reason_in(attributes)),
    )


def _collect_span(span: _Span, collector: CallCollector) -> None:
    """Add a finished span's call to the collector, or note why it has none."""
    call = span.call
    if call is None and span.events:
        call = Call(None, None, None, tuple(span.events), None, None, {})
    if span.is_other or not (call or span.report or span.failed or span.is_cut):
        collector.notes.left_out("spans that are not model calls")
    elif span.failed:
        collector.notes.left_out(FAILED)
    elif span.is_cut:
        collector.notes.left_out(CUT_SHORT)
    elif call is None:
        collector.notes.left_out("calls that were recorded without their messages")
    else:
        # An event may give its choice any role, but a step ends in the assistant's message.
        reply = span.reply if span.reply and span.reply.kind == "assistant" else None
        whole = call._replace(reply=call.reply or reply, report=span.report | call.report)
        collector.calls.append((span.origin, with_instructions(whole, span.instructions)))


def _recognises(record: Any) -> bool:
    row = fields_of(record) if isinstance(record, dict) else {}
    if any(isinstance(row.get(key), list) for key in ("resourcespans", "resourcelogs")):
        return True
    if isinstance(batches := row.get("batches"), list):
        return any("scopespans" in fields_of(batch) for batch in batches[:1])
    has_id = "spanid" in row or "spanid" in fields_of(first_field(row, "context", "spancontext"))
    if any(key in row for key in ("request", "response", "messages")):
        return False
    return (has_id and ("attributes" in row or "spanattributes" in row)) or any(
        str(key).startswith(_OWN_COLUMNS) for key in row and record
    )


def _signals_in(record: Any) -> Iterator[_Signal]:
    row = fields_of(record)
    if not any(key in row for key in _BATCHES):
        yield from _signals(record)
    for resource in (each for key in _BATCHES for each in row.get(key) or ()):
        for scope in first_field(fields_of(resource), "scopespans", "scopelogs") or ():
            for item in first_field(fields_of(scope), "spans", "logrecords") or ():
                yield from _signals(item)


def _signals(record: Json) -> Iterator[_Signal]:
    row = fields_of(record)
    ids = fields_of(first_field(row, "context", "spancontext")) | row
    trace = _id(first_field(ids, "traceid", "contexttraceid"))
    span = _id(first_field(ids, "spanid", "contextspanid", "id"))
    written = first_field(row, "attributes", "spanattributes") or _attribute_columns(record)
    attributes = openinference.with_dotted_keys(_attributes(written))
    event = first_field(row, "eventname") or attributes.get("event.name")
    if event is None and "body" in row:
        event = ""
    began = first_field(row, "starttimeunixnano", "starttime", "timeunixnano", "timestamp")
    if began is None:
        began = first_field(row, "observedtimeunixnano", "observedtimestamp")
    ended = first_field(row, "endtimeunixnano", "endtime")
    status = first_field(fields_of(row.get("status")) or row, "statuscode", "code")
    failed = "error.type" in attributes or status in (2, "2") or "ERROR" in str(status).upper()
    parent = _id(first_field(row, "parentspanid", "parentid"))
    yield _Signal(
        trace, span, event, attributes, _value(row.get("body")), began, ended, failed, parent
    )
    for each in map(fields_of, decode_nested(row.get("events")) or ()):
        fields = _attributes(each.get("attributes"))
        body = decode_nested(fields.get("gen_ai.event.content")) or fields
        yield _Signal(trace, span, str(each.get("name")), fields, body, None, None, False)


def _id(value: Any) -> str | None:
    found = (as_id(value) or "").removeprefix("0x")
    return found if found.strip("0") else None


def _attribute_columns(record: Json) -> Json:
    """Return the attributes of a table's row, which has a column for each."""
    return {key.removeprefix("attributes."): v for key, v in record.items() if "." in key and v}


def _attributes(given: Any) -> Json:
    found = decode_nested(given)
    if isinstance(found, list):
        return {each["key"]: _value(each.get("value")) for each in found}
    return dict(found or {})


def _value(value: Any) -> Any:
    """Unwrap an OTLP value from the object that names its type."""
    if not isinstance(value, dict) or len(value) > 1:
        return value
    match fields_of(value):
        case {"arrayvalue": array}:
            return [_value(each) for each in array.get("values", ())]
        case {"kvlistvalue": pairs}:
            return _attributes(pairs.get("values", []))
        case {"intvalue": str(number)}:
            return int(number)
        case {"stringvalue": x} | {"boolvalue": x} | {"intvalue": x} | {"doublevalue": x}:
            return x
        case {"bytesvalue": x}:
            return x
    return value or None


FORMAT = Format("OpenTelemetry spans", _recognises, _read)
