"""Open a path, an upload or bytes, and iterate over the transcripts in it, however it is packed."""

import io
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path, PurePath
from typing import IO
from zipfile import ZipInfo

from memory_core.errors import InvalidInput
from memory_core.messages import KINDS, excerpt, readable_data
from memory_core.transcripts import call_logs
from memory_core.transcripts.base import (
    MAX_FILE_BYTES,
    CutLastLine,
    Format,
    Notes,
    Record,
    Transcript,
    UnknownFormat,
    check_size,
)
from memory_core.transcripts.containers import archive, gzip_file, workbook
from memory_core.transcripts.detection import Detected, detect, identify, is_record
from memory_core.transcripts.file_notes import FileNotes
from memory_core.transcripts.options import NO_OPTIONS, ReadOptions, UnknownLayout, read_with
from memory_core.transcripts.unsupported import UnsupportedFormat, check_opening

_OPENING_BYTES = 2048
_WORKBOOK_ENDINGS = (".xlsx", ".xlsm")
_EMPTY = "conversations without messages"
_OTHER_FILES = "other files in the ZIP"

_ROTATED_LOG = re.compile(r"(.+\.[A-Za-z]+)(?:\.(\d{1,3})|[.-](\d{4}[\d_T-]*))")

# In a large data set, a few conversations go on from where another ends by chance.
_LEAST_SHARE_OF_COPIES = 0.2


class Reading:
    """Iterates a file's transcripts, each time from the start, holding few of them at once.

    An iteration gives at least one, each with a title and messages, or raises `InvalidInput`.
    A fault is raised when it is reached, which may be after some transcripts. If the file leaves
    something open that `options` could say, the error is `OpenQuestions`.
    """

    def __init__(
        self,
        name: str,
        opener: Callable[[], AbstractContextManager[IO[bytes]]],
        path: Path | None = None,
        options: ReadOptions = NO_OPTIONS,
    ) -> None:
        self.name = name
        self.options = options
        """What the user has said about the file. It may be replaced between iterations."""
        self.format = ""
        """The format's name, such as "ChatGPT export". Known from the first transcript on."""
        self.progress = 0.0
        """The share of the bytes that have been read, from 0 to 1."""
        self.notes = FileNotes()
        """Fresh for each iteration, and whole when it ends."""
        self._opener = opener
        self._path = path
        self._formats: list[str] = []

    def __iter__(self) -> Iterator[Transcript]:
        self.notes, self.progress, self._formats = FileNotes(), 0.0, []
        return read_with(self.options, self._transcripts(self.notes))

    def _transcripts(self, notes: FileNotes) -> Generator[Transcript, None, None]:
        with self._opener() as outer:
            file, size = _unpacked(outer, self.name, outer.seek(0, io.SEEK_END))
            file.seek(0)
            check_opening(file.read(_OPENING_BYTES), self.name)
            if _workbook_size(file, self.name) is not None:
                found = self._from_workbook(file, self.name, notes)
            elif archive.is_archive(file):
                found = self._from_archive(file, notes)
            else:
                found = self._from_file(file, size, self._path if file is outer else None, notes)
            yield from self._titled(warn_of_copies(_not_empty(found, notes), notes), notes)
        self.progress = 1.0

    def _from_workbook(self, file: IO[bytes], name: str, notes: Notes) -> Iterator[Transcript]:
        """Read each sheet as a file of its own, since two sheets may use the same ids."""
        sheets = workbook.sheets_to_read(file, name, is_record, notes)
        for sheet in sheets:
            if (first := next(sheet.records, None)) is None:
                continue
            found, records = identify(chain([first], sheet.records), name)
            self._add_format(found)
            for transcript in found.read(records, notes):
                is_named = transcript.title or len(sheets) == 1
                yield transcript if is_named else replace(transcript, title=sheet.title)

    def _from_file(
        self, file: IO[bytes], size: int, path: Path | None, notes: Notes
    ) -> Iterator[Transcript]:
        found, records = detect(file, self.name, notes, partial(self._advance, 0, size), path)
        self._add_format(found)
        is_call_log = found in call_logs.FORMATS
        yield from found.read(_whole_lines(records, notes) if is_call_log else records, notes)

    def _from_archive(self, file: IO[bytes], notes: Notes) -> Iterator[Transcript]:
        with archive.open_archive(file, self.name) as zip_file:
            members, others = archive.members_to_read(zip_file, self.name)
            notes.left_out(_OTHER_FILES, others)
            done, size = 0, sum(member.file_size for member in members)
            unpacked_size = size
            unanswered: UnknownLayout | None = None
            logs: dict[Format, list[ZipInfo]] = {}
            titles = _titles_of(members)

            def name_of(member: ZipInfo) -> str:
                return f"{self.name}, {excerpt(member.filename, 200)}"

            def detect_member(
                inner: IO[bytes], member: ZipInfo, notes: Notes, done: int
            ) -> Detected:
                def on_read(position: int) -> None:
                    self._advance(done, size, min(position, member.file_size))

                return detect(inner, name_of(member), notes, on_read, None)

            def joined_records(files: list[ZipInfo], done: int) -> Iterator[Record]:
                for member in _oldest_first(files):
                    # Opened anew, to hold one at a time. Its notes were taken the first time.
                    with zip_file.open(member) as packed:
                        inner, _ = _unpacked(packed, name_of(member), member.file_size)
                        _, records = detect_member(inner, member, Notes(), done)
                        yield from _whole_lines(records, notes)
                    done += member.file_size

            for member in members:
                with zip_file.open(member) as packed:
                    inner, inner_size = _unpacked(packed, name_of(member), member.file_size)
                    sheets_size = None
                    if member.filename.lower().endswith(_WORKBOOK_ENDINGS):
                        inner = _in_memory(inner)
                        sheets_size = _workbook_size(inner, name_of(member))
                    unpacked_size += (sheets_size or inner_size) - member.file_size
                    check_size(unpacked_size, self.name, " once unzipped")
                    try:
                        if sheets_size:
                            transcripts = self._from_workbook(inner, name_of(member), notes)
                        else:
                            found, records = detect_member(inner, member, notes, done)
                            self._add_format(found)
                            if found in call_logs.FORMATS:
                                # A session may go on in the next file.
                                logs.setdefault(found, []).append(member)
                                continue
                            transcripts = found.read(records, notes)
                        # A workbook shows only now whether it holds any conversation.
                        first = list(islice(transcripts, 1 if sheets_size else 0))
                    except (UnknownFormat, UnknownLayout) as error:
                        if len(members) == 1:
                            raise
                        notes.left_out(_unread_files(error))
                        if archive.is_exported(member):
                            notes.warn(str(error))
                        elif isinstance(error, UnknownLayout):
                            unanswered = unanswered or error
                    else:
                        transcripts = chain(first, transcripts)
                        if len(members) > 1:
                            transcripts = _named_after(
                                titles[member], _not_empty(transcripts, notes)
                            )
                        yield from transcripts
                done += member.file_size
            if unanswered and not self._formats:
                raise unanswered
            for found, files in logs.items():
                yield from found.read(joined_records(files, done), notes)
                done += sum(member.file_size for member in files)

    def _add_format(self, found: Format) -> None:
        if found.name not in self._formats:
            self._formats.append(found.name)
        self.format = ", ".join(self._formats)

    def _advance(self, done: int, size: int, position: int) -> None:
        self.progress = max(self.progress, min(1.0, (done + position) / max(size, 1)))

    def _titled(self, transcripts: Iterator[Transcript], notes: FileNotes) -> Iterator[Transcript]:
        first = list(islice(transcripts, 1))
        if not first:
            # That the only conversation was empty says nothing more.
            why = [each for each in notes.sentences() if each != f"Left out: {_EMPTY} (1)."]
            raise InvalidInput(" ".join([f"{self.name} has no messages.", *why[:1]]))
        for transcript in _named_after(_stem(self.name), chain(first, transcripts)):
            notes.add_conversation(transcript)
            yield transcript


def open_file(path: Path, options: ReadOptions = NO_OPTIONS) -> Reading:
    """Open a file for reading, raising `InvalidInput` at once if it cannot be read.

    The file itself is open only during an iteration.
    """
    with open_binary(path) as file:
        if not path.is_file():  # A pipe has no size to check, and comes only once.
            return open_stream(io.BytesIO(file.read(MAX_FILE_BYTES + 1)), str(path), options)
        check_size(file.seek(0, io.SEEK_END), str(path))
    return Reading(str(path), lambda: open_binary(path), path, options)


def open_stream(file: IO[bytes], name: str, options: ReadOptions = NO_OPTIONS) -> Reading:
    """Open a seekable stream for reading. It is read from its start, and never closed."""
    check_size(file.seek(0, io.SEEK_END), name)
    return Reading(name, lambda: nullcontext(file), options=options)


def read_file(path: Path, options: ReadOptions = NO_OPTIONS) -> list[Transcript]:
    return list(open_file(path, options))


def read_bytes(data: bytes, name: str, options: ReadOptions = NO_OPTIONS) -> list[Transcript]:
    return list(open_stream(io.BytesIO(data), name, options))


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Open a path in binary mode, turning any failure to open or read it into `InvalidInput`."""
    try:
        with _open(path) as file:
            yield file
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def warn_of_copies(transcripts: Iterable[Transcript], notes: Notes) -> Iterator[Transcript]:
    """Pass transcripts through, then warn if many are successive prompts of one conversation."""
    endings: set[int] = set()
    last: list[int] = []
    rows = copies = 0
    for transcript in transcripts:
        if transcript.calls is None and transcript.log is None:
            hashes = _pair_hashes(transcript)
            rows += 1
            # The second is for a file that has its newest row first.
            copies += not endings.isdisjoint(hashes[:-1]) or bool(set(hashes[-1:]) & set(last[:-1]))
            endings.update(hashes[-1:])
            last = hashes
        yield transcript
    if copies and copies >= rows * _LEAST_SHARE_OF_COPIES:
        notes.warn(
            f"{copies:,} of the {rows:,} conversations repeat another and go on from its "
            "end, so the same messages count many times. If each row is a model call, give it as "
            '{"session_id": …, "request": …, "response": …} to have the history rebuilt; '
            "otherwise keep only the last row of each conversation."
        )


def _unpacked(file: IO[bytes], name: str, size: int) -> tuple[IO[bytes], int]:
    """Return the file inside a gzip file, or any other file as it is, and its size."""
    if not gzip_file.is_gzip(file):
        return file, size
    inner, size = gzip_file.unpack(file, name)
    return _in_memory(inner) if archive.is_archive(inner) else inner, size


def _in_memory(file: IO[bytes]) -> IO[bytes]:
    """Copy a ZIP archive out of what packs it, where each step back would unpack it anew."""
    file.seek(0)
    return io.BytesIO(file.read())


def _workbook_size(file: IO[bytes], name: str) -> int | None:
    """Return a workbook's size once unzipped, which is checked; None for any other file."""
    if not archive.is_archive(file):
        return None
    with archive.open_archive(file, name) as zip_file:
        if not workbook.is_workbook(zip_file):
            return None
        archive.check_members(zip_file.infolist(), name)
        return sum(member.file_size for member in zip_file.infolist())


def _unread_files(error: InvalidInput) -> str:
    if isinstance(error, UnsupportedFormat):
        return f"files with {error.what}, a format that is not read"
    return _OTHER_FILES


def _stem(name: str) -> str:
    return excerpt(PurePath(name.removesuffix(".gz")).stem, 200) or "Untitled"


def _titles_of(members: list[ZipInfo]) -> dict[ZipInfo, str]:
    """Name each file of a ZIP by its stem, or by its path where several have that stem."""
    counts = Counter(_stem(each.filename) for each in members)
    return {
        each: stem if counts[stem := _stem(each.filename)] == 1 else excerpt(each.filename, 200)
        for each in members
    }


def _named_after(name: str, transcripts: Iterator[Transcript]) -> Iterator[Transcript]:
    """Give each untitled conversation this name, with its number if there are several."""
    first = list(islice(transcripts, 2))
    for number, transcript in enumerate(chain(first, transcripts), 1):
        if transcript.title:
            yield transcript
        else:
            title = f"{name} #{number}" if len(first) > 1 else name
            yield replace(transcript, title=title, source_id=transcript.source_id or "")


def _not_empty(transcripts: Iterator[Transcript], notes: Notes) -> Iterator[Transcript]:
    for transcript in transcripts:
        if transcript.messages or transcript.log:
            yield transcript
        else:
            notes.counts.update(transcript.notes.counts if transcript.notes else ())
            notes.left_out(_EMPTY)


def _open(path: Path) -> IO[bytes]:
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder, not a file.")
    try:
        return path.open("rb")
    except ValueError:
        raise InvalidInput(f"{str(path)!r} has a character that no file's name can have.") from None


def _whole_lines(records: Iterator[Record], notes: Notes) -> Iterator[Record]:
    """Drop a cut last line, which a call log has if it was copied while being written."""
    try:
        yield from records
    except CutLastLine:
        notes.left_out("last lines that are cut short")


def _oldest_first(files: list[ZipInfo]) -> list[ZipInfo]:
    """Order rotated logs: calls.jsonl.2, calls.jsonl.1, calls.jsonl. Calls may lack times."""
    logs: dict[str, list[tuple[tuple[int, str], ZipInfo]]] = {}
    for file in files:
        found = _ROTATED_LOG.fullmatch(name := file.filename.removesuffix(".gz"))
        age = (-int(found[2] or 0), found[3] or "") if found else (1, "")
        logs.setdefault(found[1] if found else name, []).append((age, file))
    return [file for log in logs.values() for _, file in sorted(log, key=lambda each: each[0])]


def _pair_hashes(transcript: Transcript) -> list[int]:
    """Hash each message with the one before it, since such pairs survive a sliding window."""
    texts = [
        (message["role"], readable_data(message))
        for message in transcript.messages
        if KINDS[message["role"]] != "system"
    ]
    return [hash(pair) for pair in pairwise([None, *texts])]
