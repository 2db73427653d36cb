"""Download checks as files that give what the page showed, and take such files back."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.json_data import to_bytes
from memory_core.scenarios.scenario import Load
from memory_core.scenarios.writing import (
    file_name,
    transcript_files,
    with_policies,
    with_transcripts,
)
from memory_core.scenarios.yaml_nodes import decode_file
from memory_core.transcripts import OpenQuestions, ReadOptions, Transcript
from memory_core.transcripts.containers.archive import (
    SIGNATURES,
    check_members,
    open_archive,
    users_files,
)
from memory_core.transcripts.options import NO_OPTIONS, Question
from memory_core.transcripts.writers import to_timed_line
from memory_core.ui.checks import storage
from memory_core.ui.checks.storage import MINE, CheckFile, collected_name
from memory_core.ui.common import uploads

_MOST_IN_A_ZIP = 1000


class File(NamedTuple):
    name: str
    data: bytes


Answers = Mapping[str, ReadOptions | None]
"""What the user has said about files, by name. None leaves a file out."""


class Upload:
    """Saves uploaded files among the user's checks, and keeps a record of what became of them."""

    def __init__(
        self, files: Sequence[File], most_bytes: int, answers: Answers | None = None
    ) -> None:
        """Take the files in. `most_bytes` limits what a ZIP may hold once it is unpacked."""
        self.asked: tuple[str, list[Question]] | None = None
        """A file's name and its open questions. While there are any, nothing is saved."""
        self.checks: list[str] = []
        """The names under which scenario files were saved."""
        self.call_log: str | None = None
        """The digest of a call log to hold the checks against."""
        self.remarks: list[str] = []
        self.refusals: list[MemoryCoreError] = []
        self._saved_as: dict[str, str] = {}
        self._outcomes = Counter[str]()
        packed, loose = list[File](), list[File]()
        for file in files:
            with self._noting_refusals():
                members = _members(file, most_bytes)
                packed += members
                loose += [] if members else [file]
        everything = [*packed, *loose]
        scenarios = [file for file in everything if _is_yaml(file.name)]
        needed = {file.name for file in packed} | _transcripts_named_in(scenarios)
        read, answers = [], answers or {}
        for file in (file for file in everything if not _is_yaml(file.name)):
            if options := answers.get(file.name, NO_OPTIONS):
                with self._noting_refusals():
                    try:
                        digest = uploads.cache_upload(
                            io.BytesIO(file.data), file.name, None, options
                        )
                    except OpenQuestions as error:
                        self.asked = file.name, error.questions
                        return
                    read.append((file, digest, uploads.file_of("upload", digest).transcripts))
        # Scenarios come last, since they may need a transcript.
        for file, digest, transcripts in read:
            with self._noting_refusals():
                if file.name not in needed and any(x.calls or x.log for x in transcripts):
                    self.call_log = digest
                    self.remarks.append(f"The checks are now held against {file.name}.")
                else:
                    saved = _with_answers(file, transcripts) if file.name in answers else file
                    self._take_transcript(file.name, saved, file.name in needed)
        for file in scenarios:
            with self._noting_refusals():
                self._take_scenario(file)
        if self.checks:
            counts = (f"{number:,} {outcome}" for outcome, number in self._outcomes.items())
            self.remarks.append(f"Check files: {', '.join(counts)}.")

    @contextmanager
    def _noting_refusals(self) -> Iterator[None]:
        """Record a file's refusal, and go on with the other files."""
        try:
            yield
        except MemoryCoreError as error:
            self.refusals.append(error)

    def _take_transcript(self, uploaded_as: str, file: File, is_for_a_scenario: bool) -> None:
        self._saved_as[uploaded_as] = name = storage.add(file.name, file.data)
        if not is_for_a_scenario:
            self.remarks.append(f'Saved as a transcript. A step "transcript: {name}" uses it.')

    def _take_scenario(self, file: File) -> None:
        text = decode_file(file.data, file.name)
        # A transcript whose name was taken has got another, which its scenario must follow.
        names = transcript_files(text, file.name)
        moved = {path: self._saved_as.get(name, name) for path, name in names.items()}
        text = with_transcripts(text, moved)
        if error := storage.parse_check_file(file.name, text).error:
            raise InvalidInput(error)
        name, before = collected_name(file.name), {path.name for path in storage.files()}
        self.checks.append(saved := storage.add_check(name, text))
        outcome = "added beside a different file of the same name" if name in before else "added"
        self._outcomes["already there" if saved in before else outcome] += 1


def download_name(check_file: CheckFile) -> str:
    """Name one check's download, which is a ZIP if it needs transcripts beside it."""
    name = check_file.name
    return f"{name.partition('.')[0]}.zip" if _has_transcripts(check_file) else collected_name(name)


def download_of(check_file: CheckFile, policies: Sequence[str]) -> bytes:
    """Return the file that `download_name` names."""
    data = _as_run(check_file, policies)
    if not _has_transcripts(check_file):
        return data
    names = transcript_files(check_file.text, check_file.name).values()
    transcripts = {name: (storage.folder() / name).read_bytes() for name in names}
    return _zipped({collected_name(check_file.name): data, **transcripts})


def zipped_suite(suite: str, policies: Sequence[str]) -> bytes:
    """Return a ZIP of a suite's checks, with any transcripts."""
    check_files = [check_file for check_file in storage.read_suite(suite) if not check_file.error]
    if suite != MINE:
        return _zipped({collected_name(x.name): _as_run(x, policies) for x in check_files})
    files = {path.name: path.read_bytes() for path in storage.files()}
    files |= {check_file.name: _as_run(check_file, policies) for check_file in check_files}
    return _zipped(files)


def _with_answers(file: File, transcripts: Sequence[Transcript]) -> File:
    """Write a file as it was read, since a scenario has no place for the user's answers."""
    lines = "".join(f"{to_timed_line(each)}\n" for each in transcripts)
    return File(f"{file.name.partition('.')[0]}.jsonl", to_bytes(lines))


def _has_transcripts(check_file: CheckFile) -> bool:
    return any(isinstance(move.action, Load) for x in check_file.scenarios for move in x.moves)


def _as_run(check_file: CheckFile, policies: Sequence[str]) -> bytes:
    """Write in the chosen policies, and name transcripts as the page found them: beside it."""
    if check_file.error:
        return to_bytes(check_file.text)
    text = with_transcripts(check_file.text, transcript_files(check_file.text, check_file.name))
    return to_bytes(with_policies(text, policies) if policies else text)


def _zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _members(file: File, most_bytes: int) -> list[File]:
    """Unpack a ZIP of checks. Return nothing for any other file, such as a zipped transcript."""
    if not file.data.startswith(SIGNATURES):
        return []
    with open_archive(io.BytesIO(file.data), file.name) as archive:
        members = users_files(archive)
        if not any(_is_yaml(each.filename) for each in members):
            return []
        check_members(members, file.name)
        if len(members) > _MOST_IN_A_ZIP or sum(x.file_size for x in members) > most_bytes:
            limit = f"{_MOST_IN_A_ZIP:,} files or {most_bytes >> 20} MB"
            raise InvalidInput(f"{file.name} holds over {limit}; split it.")
        return [File(file_name(each.filename), _read(archive, each)) for each in members]


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Unpack no more than the size that the ZIP declares, which is what was held to the limit."""
    with archive.open(member) as opened:
        return opened.read(member.file_size)


def _transcripts_named_in(scenarios: Sequence[File]) -> set[str]:
    names = set[str]()
    for name, data in scenarios:
        with suppress(InvalidInput):  # It is refused when its own turn comes.
            names.update(transcript_files(decode_file(data, name), name).values())
    return names


def _is_yaml(name: str) -> bool:
    return name.lower().endswith(storage.YAML)
