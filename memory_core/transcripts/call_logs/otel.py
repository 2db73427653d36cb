"""OpenTelemetry's GenAI spans, with their messages in attributes, span events or log records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.bodies import read_request
from memory_core.transcripts.call_logs import otel_messages
from memory_core.transcripts.call_logs.call import Call, Said
from memory_core.transcripts.call_logs.fields import first
from memory_core.transcripts.call_logs.langfuse_bodies import message_in, request_in, with_rounds
from memory_core.transcripts.call_logs.log import FAILED, Log, Origin, instructed, read_call
from memory_core.transcripts.call_logs.otel_records import Signal, is_telemetry, signals_in
from memory_core.transcripts.call_logs.usage import count, known, name, usage_in
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.format import Format, Placed
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.transcript import Transcript
from memory_core.transcripts.unsupported import UnsupportedFormat

_SESSIONS = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "gen_ai.thread.id"),
    *("traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
)
_CHATS = (None, "chat", "generate_content", "text_completion", "completion", "generation")
_OPENINFERENCE = "OpenInference spans"
_IF_CUT = (
    "the JSON of its messages is cut short or damaged, so raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
)
_IF_UNRECORDED = (
    "have the instrumentation record content, as with "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, and export its log records too"
)
_KINDS = ("gen_ai.operation.name", "llm.request.type", "langfuse.observation.type")


@dataclass(slots=True)
class _Span:
    """What its signals have told so far. They may stand far apart in the file."""

    origin: Origin
    call: Call | None = None
    events: list[Said] = field(default_factory=list)
    instructions: tuple[Said, ...] = ()
    reply: Said | None = None
    report: Json = field(default_factory=dict)
    failed: bool = False
    is_other: bool = False
    is_cut: bool = False
    is_openinference: bool = False


def _read(records: Iterable[Placed], notes: Notes) -> Iterator[Transcript]:
    log, place = Log(notes), ""
    spans: dict[tuple[str | None, str | int], _Span] = {}
    sessions: dict[str | None, Any] = {}
    for place, record in records:
        with shaped_as(place, "OpenTelemetry data"):
            for signal in signals_in(record):
                # A record without ids is whole in itself, or else follows the one it belongs to.
                is_part = signal.event and not otel_messages.prompt_in(signal.attributes)
                key = signal.trace, signal.span or len(spans) - _joins_last(spans, bool(is_part))
                origin = Origin(place, None, signal.began, None, signal.trace)
                span = spans.setdefault(key, _Span(origin))
                _take(span, signal, place, log)
                if signal.trace and span.origin.session is not None:
                    sessions[signal.trace] = span.origin.session
    for span in spans.values():
        _finish(span, log)
    if not log.calls and (unread := [span for span in spans.values() if span.is_openinference]):
        raise UnsupportedFormat(unread[0].origin.place, _OPENINFERENCE)
    is_cut = any(span.is_cut for span in spans.values())
    log.require_calls(place, _IF_CUT if is_cut else _IF_UNRECORDED)
    return log.transcripts(sessions)


def _joins_last(spans: dict[tuple[str | None, str | int], _Span], is_part: bool) -> bool:
    return is_part and bool(spans) and next(reversed(spans.values())).reply is None


def _take(span: _Span, signal: Signal, place: str, log: Log) -> None:
    attributes = signal.attributes
    if signal.event is None:
        span.origin = span.origin._replace(began=signal.began, ended=signal.ended)
    if (session := first(attributes, *_SESSIONS)) is not None:
        span.origin = span.origin._replace(session=session)
    span.failed |= signal.failed
    span.is_openinference |= any(str(key).startswith("llm.input_messages") for key in attributes)
    span.is_other |= first(attributes, *_KINDS) not in _CHATS
    if span.is_other or span.failed:
        return
    span.report |= _report(attributes)
    if message := otel_messages.message_in_event(signal.event or "", signal.body):
        said = log.pool.prompt(read_request([message], place, log.notes).messages)
        if signal.event != "gen_ai.choice":
            span.events += said
        elif span.reply is None and said:
            span.reply = said[-1]
        return
    try:
        request, response = _bodies(attributes)
        instructions = otel_messages.instructions_in(attributes)
    except otel_messages.CutShort:
        span.is_cut = True
        return
    if instructions:
        span.instructions = log.pool.prompt(read_request(instructions, place, log.notes).messages)
    if request:
        span.call = read_call(request, response, place, log.pool, log.notes)
    elif response and (replies := otel_messages.replies_in(attributes)):
        said = log.pool.prompt(read_request(replies[:1], place, log.notes).messages)
        span.reply = next(iter(said), None)


def _bodies(attributes: Json) -> tuple[Any, Any]:
    if given := attributes.get("langfuse.observation.input"):
        return request_in(given), message_in(attributes.get("langfuse.observation.output"))
    prompt = with_rounds(otel_messages.prompt_in(attributes))
    choices = [{"message": reply} for reply in otel_messages.replies_in(attributes)]
    request = {"messages": prompt, "tools": otel_messages.tools_in(attributes)} if prompt else None
    return request, {"choices": choices} if choices else None


def _report(attributes: Json) -> Json:
    def tokens(*names: str) -> int | None:
        return count(first(attributes, *(f"gen_ai.usage.{each}" for each in names)))

    models = ("gen_ai.response.model", "gen_ai.request.model", "langfuse.observation.model.name")
    return usage_in(attributes.get("langfuse.observation.usage_details")) | known(
        model=name(first(attributes, *models)),
        input_tokens=tokens("input_tokens", "prompt_tokens"),
        output_tokens=tokens("output_tokens", "completion_tokens"),
        cached_tokens=tokens("cache_read.input_tokens", "cache_read_input_tokens"),
        finish_reason=name(otel_messages.finish_reason_in(attributes)),
    )


def _finish(span: _Span, log: Log) -> None:
    call = span.call
    if call is None and span.events:
        call = Call(None, None, None, tuple(span.events), None, None, {})
    if span.is_openinference and not call:
        log.notes.left_out(f"{_OPENINFERENCE}, a format that is not read")
    elif span.is_other or not (call or span.report or span.failed or span.is_cut):
        log.notes.left_out("spans that are not model calls")
    elif span.failed:
        log.notes.left_out(FAILED)
    elif span.is_cut:
        log.notes.left_out("calls whose messages were cut short by a limit on attributes")
    elif call is None:
        log.notes.left_out("calls that were recorded without their messages")
    else:
        whole = call._replace(reply=call.reply or span.reply, report=span.report | call.report)
        log.calls.append((span.origin, instructed(whole, span.instructions)))


FORMAT = Format("OpenTelemetry spans", is_telemetry, _read)
