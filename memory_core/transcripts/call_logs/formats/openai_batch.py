"""Read the input and output files of OpenAI's Batch API, whose lines pair by their "custom_id"."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import checked_message, excerpt
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.bodies import read_request
from memory_core.transcripts.call_logs.formats.collector import FAILED, NO_MESSAGES
from memory_core.transcripts.call_logs.formats.responses import read_response, standard_response
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.fields import as_count, without_none
from memory_core.transcripts.times import micros
from memory_core.transcripts.usage import reported_usage

_NO_REQUEST = (
    "A batch's output file has only the replies; put it in one ZIP with the input file to have "
    "their prompts too."
)


def _recognises(record: Any) -> bool:
    match record:
        case {"custom_id": _, "request": _}:  # An application's own log.
            return False
        case {"custom_id": _, "body": dict()} | {"custom_id": _, "response": {"body": _}}:
            return True
        case {"custom_id": _, "response": None, "error": _}:
            return True
    return False


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    requests: list[Transcript] = []
    # Several batches may use the same ids.
    outputs: dict[str, deque[Record]] = {}
    for place, line in records:
        if not _recognises(line):
            raise InvalidInput(
                f'{place} lacks a batch\'s "custom_id", or its "body" or "response".'
            )
        id = excerpt(str(line["custom_id"]), 200)
        if "response" in line:
            outputs.setdefault(id, deque()).append(Record(place, line))
        if "body" in line:
            with shaped_as(place, "a batch's request"):
                requests.append(replace(_request(line, place, notes), title=id, source_id=id))
    for request in requests:
        waiting = outputs.get(request.title)
        output = waiting.popleft() if waiting else None
        if not request.messages:
            notes.left_out(NO_MESSAGES)
        else:
            yield _with_reply(request, output, notes) if output else request
    for id, unpaired in outputs.items():
        for output in unpaired:
            if (reply := _with_reply(Transcript(id, [], source_id=id), output, notes)).messages:
                notes.warn(_NO_REQUEST)
                yield reply


def _request(line: Json, place: str, notes: Notes) -> Transcript:
    body, url = line["body"], str(line.get("url") or "/responses")
    if "messages" in body or url.endswith(("/responses", "/chat/completions")):
        return read_request(body, place, notes)
    if url.endswith("/completions"):
        return read_request([{"role": "user", "content": body["prompt"]}], place, notes)
    return Transcript("", [])


def _with_reply(request: Transcript, output: Record, notes: Notes) -> Transcript:
    place, line = output
    with shaped_as(place, "a batch's response"):
        response = line["response"] or {}
        if line.get("error") or (as_count(response.get("status_code")) or 0) >= 400:
            notes.left_out(FAILED)
            return request
        body = response["body"]
        is_reply = "choices" in body or "output" in body
        reply = is_reply and read_response(standard_response(body, notes), place, notes).reply
        if not reply:
            notes.left_out("responses without a message")
            return request
        model, usage = body.get("model"), body.get("usage")
        time = micros(body.get("created") or body.get("created_at"), place)
    if kept := without_none(model=model, usage=usage):
        reply = checked_message(reply | {"attributes": kept}, place)
    at = len(request.messages)
    return replace(
        request,
        messages=[*request.messages, reply],
        times=[*(request.times or [None] * at), time] if time or request.times else None,
        usage={**(request.usage or {}), at: reported_usage(usage, model, time)},
    )


FORMAT = Format("OpenAI batch", _recognises, _read)
