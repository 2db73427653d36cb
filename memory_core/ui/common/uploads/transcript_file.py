"""The conversations of one file, or of several that are shown as one."""

import hashlib
import io
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.messages import counted
from memory_core.transcripts import ReadOptions, Transcript, open_stream
from memory_core.transcripts.full import is_lone_profile
from memory_core.ui.common.widgets import Progress

MOST_BYTES = 256 * 1024 * 1024
# So that many small files are bounded too.
_LEAST_WEIGHT = MOST_BYTES // 256


class TranscriptFile(NamedTuple):
    """The conversations that were read from one file."""

    title: str
    format: str
    notes: list[str]
    transcripts: list[Transcript]
    size: int
    notes_of_each: list[list[str]]
    """For each conversation, the notes that concern it, without those on any other."""
    stamp: object = None
    """The version of a file that can change."""

    def notes_about(self, number: str) -> list[str]:
        """Return the notes on the conversation that a URL numbers, or else on the whole file."""
        by_number = {str(at): notes for at, notes in enumerate(self.notes_of_each, 1)}
        return by_number.get(number, self.notes)

    @property
    def about(self) -> str:
        return f"{self.format}, {counted(len(self.transcripts), 'conversation')}"


def read_transcripts(
    file: IO[bytes], name: str, options: ReadOptions, progress: Progress | None
) -> TranscriptFile:
    reading, transcripts = open_stream(file, name, options), []
    for transcript in reading:
        if not is_lone_profile(transcript):
            transcripts.append(transcript)
        if progress:
            progress(reading.progress, f"Reading {name}")
    if not transcripts:
        raise InvalidInput(f"{name} holds only profiles; import it on the Conversations page.")
    # A ZIP holds far more than its own size.
    size = max(file.seek(0, io.SEEK_END), 200 * sum(len(each.messages) for each in transcripts))
    notes = reading.notes
    each = list(map(notes.sentences_about, transcripts))
    return TranscriptFile(name, reading.format, notes.sentences(), transcripts, size, each)


def joined(files: list[TranscriptFile]) -> TranscriptFile:
    """Make one file of several. Each conversation's title, and each note, names its own file."""
    if len(files) == 1:
        return files[0]
    transcripts, notes = list[Transcript](), dict[str, list[str]]()
    for file in files:
        for each in file.transcripts:
            is_named = each.title.startswith(Path(file.title).stem)
            transcripts.append(
                each if is_named else replace(each, title=f"{file.title}: {each.title}")
            )
        for sentence in file.notes:
            notes.setdefault(sentence, []).append(file.title)
    return TranscriptFile(
        _first_and_rest([file.title for file in files]),
        " and ".join(dict.fromkeys(file.format for file in files)),
        [f"{_first_and_rest(names)}: {sentence}" for sentence, names in notes.items()],
        transcripts,
        sum(file.size for file in files),
        [each for file in files for each in file.notes_of_each],
    )


def _first_and_rest(names: list[str]) -> str:
    return f"{names[0]} and {counted(len(names) - 1, 'more file')}" if names[1:] else names[0]


def weight_of(file: TranscriptFile | str) -> int:
    return max(file.size if isinstance(file, TranscriptFile) else 0, _LEAST_WEIGHT)


def digest_of(content: bytes, answers: bytes = b"") -> str:
    digest = hashlib.sha256(content)
    digest.update(answers)
    return digest.hexdigest()[:20]
