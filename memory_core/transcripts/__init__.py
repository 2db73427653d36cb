"""Read conversations from files, and write them out.

A file is read in three stages, which `files` drives. `containers` turns its bytes into records:
JSON values, or a table's rows. `detection` picks the `Format` that recognises them. That format's
reader, in `readers` or `call_logs`, turns them into `Transcript`s of OpenAI-shaped messages, which
it builds with a `Draft`. What a file leaves open is asked, and answered, through `options`.
"""

from memory_core.transcripts.base import MAX_FILE_BYTES, Notes, Transcript
from memory_core.transcripts.files import Reading, open_file, open_stream, read_bytes, read_file
from memory_core.transcripts.options import OpenQuestions, ReadOptions
from memory_core.transcripts.usage import ReportedUsage, usage_of_reply
from memory_core.transcripts.writers import to_line

__all__ = [
    "MAX_FILE_BYTES",
    "Notes",
    "OpenQuestions",
    "ReadOptions",
    "Reading",
    "ReportedUsage",
    "Transcript",
    "open_file",
    "open_stream",
    "read_bytes",
    "read_file",
    "to_line",
    "usage_of_reply",
]
