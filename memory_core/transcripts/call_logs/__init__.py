"""Rebuild conversations from logs that have a row for each model call.

Such a log has no history, only prompts, each of which repeats a part of the one before. The
history, and what the application did to it, are inferred in these stages:

1. Read. `formats` turns the rows of a log into `Call`s, and puts them in order. The proxy makes
   its calls with `read_call`.
2. Group. A `Recording` gives each call to the `Thread` whose conversation it continues.
3. Align. The thread matches the prompt with its history so far (`rebuild.alignment`), appends
   what is new, and undoes calls that were retried.
4. Classify. `rebuild.side_calls` sets aside calls that only wrote a title or a summary.
5. Convert. `rebuild.to_transcript` separates the application's additions from the system message
   and the user's words, and gives each prompt as references to the history.

Stages 2 to 5 are incremental, so that a call through the proxy costs the same however many came
before it.
"""

from memory_core.transcripts.call_logs.call import Call, MessagePool
from memory_core.transcripts.call_logs.formats import langfuse, openai_batch, otel, plain
from memory_core.transcripts.call_logs.formats.collector import read_call
from memory_core.transcripts.call_logs.formats.responses import FINAL_EVENTS, stream_events
from memory_core.transcripts.call_logs.rebuild.heuristics import added_to
from memory_core.transcripts.call_logs.rebuild.recording import Recording
from memory_core.transcripts.call_logs.rebuild.side_calls import SessionChanges
from memory_core.transcripts.call_logs.rebuild.thread import Thread
from memory_core.transcripts.call_logs.rebuild.to_transcript import TranscriptBuilder

FORMATS = (openai_batch.FORMAT, langfuse.FORMAT, otel.FORMAT, plain.FORMAT)

__all__ = [
    "FINAL_EVENTS",
    "FORMATS",
    "Call",
    "MessagePool",
    "Recording",
    "SessionChanges",
    "Thread",
    "TranscriptBuilder",
    "added_to",
    "read_call",
    "stream_events",
]
