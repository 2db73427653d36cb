"""`memory-lab convert`: print any known transcript format as OpenAI JSON Lines."""

from memory_core.cli.reading_flags import Columns, Dates, Speakers, read_options
from memory_core.cli.shared import (
    File,
    print_json_lines,
    warn,
)
from memory_core.transcripts import Notes, open_file, to_line


def convert(
    file: File,
    dates: Dates = None,
    speakers: Speakers = None,
    columns: Columns = None,
) -> None:
    """Print a file's conversations as OpenAI JSON Lines. Stores nothing."""
    reading, lost = open_file(file, read_options(dates, speakers, columns)), Notes()
    # Nothing is printed until all is read. One emoji would make a line of text four times as large.
    lines: list[bytes] = []
    for transcript in reading:
        if not transcript.messages:
            lost.left_out("profiles and conversations without messages")
            continue
        lines.append(to_line(transcript).encode())
        if any(micros is not None for micros in transcript.times or ()):
            lost.warn("OpenAI JSON Lines holds no times; memory-lab import keeps them.")
        if transcript.calls or transcript.log:
            lost.warn("OpenAI JSON Lines holds no steps; memory-lab import keeps them.")
    print_json_lines(line.decode() for line in lines)
    warn(*reading.notes.sentences(), *lost.sentences())
