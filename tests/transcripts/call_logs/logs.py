"""Short ways to write call logs and to read them back."""

import json

from memory_core.analysis.replay import load_recorded
from memory_core.calls import Altered
from memory_core.transcripts.base import Record
from memory_core.transcripts.call_logs import FORMATS
from memory_core.transcripts.file_notes import FileNotes
from tests.talk import assistant

START = 1_750_000_000


def row(prompt, reply, session="s", **more):
    message = assistant(reply) if isinstance(reply, str) else reply
    response = message and {"choices": [{"message": message, "finish_reason": "stop"}]}
    return {"session_id": session, "request": {"messages": prompt}, "response": response, **more}


def timed(rows):
    return [{"timestamp": START + 10 * number, **each} for number, each in enumerate(rows)]


def read(records):
    """The transcripts, and the notes as one text."""
    notes = FileNotes()
    format = next(each for each in FORMATS if each.recognises(records[0]))
    placed = (
        Record(f"log.jsonl, line {number}", json.loads(json.dumps(record)))
        for number, record in enumerate(records, 1)
    )
    transcripts = list(format.read(placed, notes))
    for each in transcripts:
        notes.add_conversation(each)
    return transcripts, " ".join(notes.sentences())


def only(*rows):
    (transcript,), _ = read(timed(rows))
    return transcript


def texts(transcript):
    return [message["content"] for message in transcript.messages]


def shapes(transcript):
    """Each prompt as its seqs, with (kind, seq) for what was altered."""
    return [
        [(each.kind, each.seq) if isinstance(each, Altered) else each for each in call.sent]
        for call in transcript.calls
    ]


def past(transcript):
    return load_recorded(transcript, "o200k_base")


def prompts(transcript):
    return [step.prompt.messages for step in past(transcript).steps if step.observed]
