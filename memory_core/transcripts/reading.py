"""A file that is being read."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import IO
from zipfile import ZipInfo

from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.transcripts import call_logs
from memory_core.transcripts.call_logs import warn_of_copies
from memory_core.transcripts.call_logs.log_files import oldest_first, whole_lines
from memory_core.transcripts.containers import archive
from memory_core.transcripts.detection import Detected, detect
from memory_core.transcripts.format import Format, Placed, UnknownFormat
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.transcript import Transcript
from memory_core.transcripts.unsupported import UnsupportedFormat, check_opening

_OPENING_BYTES = 2048
_EMPTY = "conversations without messages"
_OTHER_FILES = "other files in the ZIP"


class Reading:
    """Iterates a file's transcripts, each time from the start, holding few of them at once.

    An iteration gives at least one, each with a title and messages, or raises `InvalidInput`.
    A fault is raised when it is reached, which may be after some transcripts.
    """

    def __init__(
        self,
        name: str,
        opened: Callable[[], AbstractContextManager[IO[bytes]]],
        path: Path | None = None,
    ) -> None:
        self.name = name
        self.format = ""
        """Such as "ChatGPT export". Known from the first transcript on."""
        self.progress = 0.0
        """From 0 to 1, through the bytes."""
        self.notes = Notes()
        """Fresh for each iteration, and whole when it ends."""
        self._opened = opened
        self._path = path

    def __iter__(self) -> Iterator[Transcript]:
        self.notes, self.progress = Notes(), 0.0
        return self._transcripts(self.notes)

    def _transcripts(self, notes: Notes) -> Iterator[Transcript]:
        with self._opened() as file:
            file.seek(0)
            check_opening(opening := file.read(_OPENING_BYTES), self.name)
            is_archive = opening.startswith(archive.SIGNATURES)
            found = self._from_archive(file, notes) if is_archive else self._from_file(file, notes)
            yield from self._titled(warn_of_copies(_not_empty(found, notes), notes), notes)
        self.progress = 1.0

    def _from_file(self, file: IO[bytes], notes: Notes) -> Iterator[Transcript]:
        on_read = partial(self._advance, 0, file.seek(0, 2))
        found, records = detect(file, self.name, notes, on_read, self._path)
        self.format = found.name
        yield from found.read(
            whole_lines(records, notes) if found in call_logs.FORMATS else records, notes
        )

    def _from_archive(self, file: IO[bytes], notes: Notes) -> Iterator[Transcript]:
        with archive.open_archive(file, self.name) as opened:
            members, others = archive.members_to_read(opened, self.name)
            notes.left_out(_OTHER_FILES, others)
            done, size = 0, sum(member.file_size for member in members)
            formats: dict[str, None] = {}
            logs: dict[Format, list[ZipInfo]] = {}

            def detected(inner: IO[bytes], member: ZipInfo, notes: Notes) -> Detected:
                name = f"{self.name}, {excerpt(member.filename, 200)}"
                return detect(inner, name, notes, partial(self._advance, done, size), None)

            def pooled(files: list[ZipInfo]) -> Iterator[Placed]:
                nonlocal done
                for member in oldest_first(files):
                    # Opened anew, to hold one at a time. Its notes were taken the first time.
                    with opened.open(member) as inner:
                        yield from whole_lines(detected(inner, member, Notes()).records, notes)
                    done += member.file_size

            for member in members:
                with opened.open(member) as inner:
                    try:
                        found, records = detected(inner, member, notes)
                    except UnknownFormat as error:
                        if len(members) == 1:
                            raise
                        notes.left_out(_unread_files(error))
                        if archive.is_exported(member):
                            notes.warn(str(error))
                    else:
                        formats[found.name] = None
                        self.format = ", ".join(formats)
                        if found in call_logs.FORMATS:
                            # A session may go on in the next file.
                            logs.setdefault(found, []).append(member)
                            continue
                        yield from found.read(records, notes)
                done += member.file_size
            for found, files in logs.items():
                yield from found.read(pooled(files), notes)

    def _advance(self, done: int, size: int, position: int) -> None:
        self.progress = max(self.progress, min(1.0, (done + position) / max(size, 1)))

    def _titled(self, transcripts: Iterator[Transcript], notes: Notes) -> Iterator[Transcript]:
        stem = excerpt(PurePath(self.name).stem, 200) or "Untitled"
        first = list(islice(transcripts, 2))
        if not first:
            # That the only conversation was empty says nothing more.
            why = [each for each in notes.sentences() if each != f"Left out: {_EMPTY} (1)."]
            raise InvalidInput(" ".join([f"{self.name} has no messages.", *why[:1]]))
        for number, transcript in enumerate(chain(first, transcripts), 1):
            title = f"{stem} #{number}" if len(first) > 1 else stem
            if transcript.title:
                yield transcript
            else:
                yield replace(transcript, title=title, source_id=transcript.source_id or "")


def _unread_files(error: UnknownFormat) -> str:
    if isinstance(error, UnsupportedFormat):
        return f"files with {error.what}, a format that is not read"
    return _OTHER_FILES


def _not_empty(transcripts: Iterator[Transcript], notes: Notes) -> Iterator[Transcript]:
    for transcript in transcripts:
        if transcript.messages or transcript.log:
            yield transcript
        else:
            notes.left_out(_EMPTY)
