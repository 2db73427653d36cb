"""Read an application's own log: a row a call, with its session, time, request and response."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import excerpt
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.bodies import dialect_of, dialects_in
from memory_core.transcripts.call_logs.formats.collector import (
    FAILED,
    NO_MESSAGES,
    CallCollector,
    Origin,
    is_damaged_body,
)
from memory_core.transcripts.fields import (
    as_count,
    as_name,
    decode_nested,
    fields_of,
    first_field,
    without_none,
)
from memory_core.transcripts.readers import bedrock
from memory_core.transcripts.usage import usage_in

_SESSIONS = ("sessionid", "conversationid", "threadid", "chatid", "memoryid", "session", "thread")
_BEGAN = (
    *("starttime", "startedat", "requesttime", "timestamp", "createdat", "time", "ts"),
    *("datetime", "created", "date"),
)
_ENDED = ("endtime", "endedat", "finishedat", "responsetime")
_REQUESTS = ("request", "requestbody", "req", "input", "inputs", "prompt")
_LISTS = ("messages", "contents")
_RESPONSES = ("response", "responsebody", "resp", "res", "output", "outputs", "completion", "reply")
_BODY = ("system", "instructions", "systeminstruction", "tools", "functions", "model")
_PLAIN_TEXT = (
    "Some requests are plain text, which was taken for the whole prompt, so no earlier message "
    "counts as sent in those steps; log the list of messages to see what the model was sent."
)


def _recognises(record: Any) -> bool:
    if not isinstance(record, dict) or dialect_of(record):
        return False
    row = fields_of(record)
    is_placed = any(key in row for key in (*_SESSIONS, *_BEGAN, "metadata"))
    has_response = any(key in row for key in (*_RESPONSES, "choices", "candidates"))
    if not (has_response or "request" in row or (is_placed and _has_failed(row))):
        return False
    if "request" in row and "response" in row and is_placed:
        return True
    request = _request(row)
    if request is None or _plain_text(row) is not None:
        # Prompts and responses with no session or time are a data set.
        is_logged = any(key in row for key in (*_SESSIONS, *_BEGAN)) and "role" not in row
        if is_logged and has_response and any(key in row for key in _REQUESTS):
            return True
        if _request_key(row) != "input":
            return False
    if isinstance(request, str) or not any(dialects_in(request)):
        return False
    return is_placed or "request" in row or not _is_whole(row, request)


def _is_whole(row: Json, request: Any) -> bool:
    """Tell whether a row is a data set's whole conversation, with an output or label beside it."""
    match request:
        case {"messages": [*_, {"role": "assistant"}]}:
            return True
    return "input" in row


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    collector, place = CallCollector(notes), ""
    for place, record in records:
        row = fields_of(record)
        request = _request(row)
        if request is None and not any(key in row for key in (*_REQUESTS, *_LISTS)):
            if not row or any(key in row for key in _RESPONSES):
                keys = (
                    excerpt(", ".join(record), 80) if row and isinstance(record, dict) else "none"
                )
                raise InvalidInput(f'{place} has no "request" (its keys: {keys}).')
            notes.left_out("rows that are not model calls")
        elif _has_failed(row):
            notes.left_out(FAILED)
        elif _is_other_endpoint(request, _response(row, record)):
            notes.left_out(NO_MESSAGES)
        else:
            if _plain_text(row) is not None and not _is_responses_call(row):
                notes.warn(_PLAIN_TEXT)
            began, ended = first_field(row, *_BEGAN), first_field(row, *_ENDED)
            origin = Origin(place, _session(row, request), began, ended)
            collector.add(origin, request, _response(row, record), _report(row))
    collector.require_calls(place, "a row needs a request with messages, and a response")
    return collector.transcripts({})


def _request_key(row: Json) -> str | None:
    keys = (*_REQUESTS[:3], *_LISTS, *_REQUESTS[3:])
    return next((key for key in keys if first_field(row, key)), None)


def _plain_text(row: Json) -> str | None:
    """Return the request if it is a user's bare words, which may look like JSON: "[1, 2]"."""
    key = _request_key(row)
    if key is None or not isinstance(given := row[key], str):
        return None
    found = _unwrapped(given)
    if isinstance(found, str):
        return None if is_damaged_body(found) else found
    has_no_objects = isinstance(found, list) and not any(isinstance(x, dict) for x in found)
    is_text = found and (has_no_objects or key in ("prompt", "input"))
    is_text = is_text and not any(dialects_in(found))
    return given if is_text and not is_damaged_body(given) else None


def _is_responses_call(row: Json) -> bool:
    """Tell a Responses API call, in which text is a whole request: the provider adds the past."""
    return "previousresponseid" in row or isinstance(row.get("output"), list)


def _request(row: Json) -> Any:
    """Return the request body, whether it is in one field of the row or spread over several."""
    key = _request_key(row)
    request = _unwrapped(row[key]) if key else None
    if (text := _plain_text(row)) is not None:
        request = text if key == "input" else [{"role": "user", "content": text}]
    elif isinstance(request, str) or (not isinstance(request, list) and key != "contents"):
        return request
    if isinstance(request, dict):
        return request
    body = {field: decode_nested(row[field]) for field in _BODY if first_field(row, field)}
    body["systemInstruction"] = body.pop("systeminstruction", None)
    body["toolConfig"] = decode_nested(row.get("toolconfig"))
    body["system_prompt"] = first_field(row, "systemprompt", "systemmessage")
    body["previous_response_id"] = row.get("previousresponseid")
    return body | {"input" if isinstance(request, str) else "messages": request}


def _unwrapped(value: Any) -> Any:
    """Take the body out of a gateway's or batch file's envelope of address and headers."""
    found = decode_nested(value)
    return decode_nested(found["body"]) if isinstance(found, dict) and "body" in found else found


def _response(row: Json, record: Any) -> Any:
    if "choices" in row or "candidates" in row:
        return {key: decode_nested(value) for key, value in decode_nested(record).items()}
    if isinstance(row.get("output"), list) and "id" in row:
        return {"id": row["id"], "output": row["output"]}
    given = first_field(row, *_RESPONSES)
    found = decode_nested(given)
    is_envelope = isinstance(found, dict) and any(key.startswith("status") for key in found)
    return _unwrapped(found) if is_envelope else given


def _has_failed(row: Json) -> bool:
    response = fields_of(first_field(row, *_RESPONSES))
    envelope = response if "body" in response else {}
    status = first_field(row | envelope, "statuscode", "httpstatus", "status")
    if (as_count(status) or 0) >= 400 or str(status).lower() in ("error", "failed", "failure"):
        return True
    return str(first_field(row, "error", "exception") or False).lower() not in ("false", "0")


def _is_other_endpoint(request: Any, response: Any) -> bool:
    answer = decode_nested(response)
    if isinstance(answer, dict) and (answer.get("object") == "list" or "results" in answer):
        return "usage" in answer or "model" in answer
    return isinstance(request, dict) and "embedding" in str(request.get("model"))


def _session(row: Json, request: Any) -> Any:
    body = fields_of(request)
    places = (row, fields_of(row.get("metadata")), body, fields_of(body.get("metadata")))
    ids = (first_field(place, *_SESSIONS) for place in places)
    found = next((id for id in ids if id is not None), None)
    return found.get("id") if isinstance(found, dict) else found


def _report(row: Json) -> Json:
    columns = {key: value for key, value in row.items() if key.endswith("tokens")}
    model, reason = as_name(first_field(row, "model", "modelid")), as_name(row.get("finishreason"))
    report = without_none(model=model, finish_reason=reason)
    usage = bedrock.standard_usage(decode_nested(first_field(row, "usage", "usagemetadata")))
    return report | usage_in(columns) | usage_in(usage)


FORMAT = Format("call log", _recognises, _read)
