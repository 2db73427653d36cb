"""Files that pages read without storing: uploads, samples, tool definitions and class files.

Class files are those in `--folder`, which every tenant may read. A name from a URL is only ever
looked up among them, and never made into a path.
"""

import hashlib
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, NamedTuple

import streamlit as st
from streamlit.typing import UploadedFile

from memory_core.analysis.replay import read_definitions
from memory_core.errors import InvalidInput
from memory_core.hosting.host import current_host
from memory_core.json_data import Json
from memory_core.locations import data_folder
from memory_core.messages import counted
from memory_core.scenarios.transcripts import TITLES, sample_bytes
from memory_core.transcripts import OpenQuestions, ReadOptions, Transcript, open_stream
from memory_core.transcripts.full import is_lone_profile
from memory_core.transcripts.options import NO_OPTIONS, Question
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import escape_markdown, printable, unique_labels
from memory_core.ui.common.file_questions import ask_about_file
from memory_core.ui.common.layout import error_boundary, show_error
from memory_core.ui.common.streamlit_internals import release_upload
from memory_core.ui.common.widgets import Progress, is_stopped, stoppable

_MOST_BYTES = 256 * 1024 * 1024
# So that many small files are bounded too.
_LEAST_WEIGHT = _MOST_BYTES // 256


LESSON_ENDINGS = (".yaml", ".yml")

_TRANSCRIPT_ENDINGS = (
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".txt", ".md"),
    *(".zip", ".gz"),
)
_SUBFOLDERS = ("", "lessons", "transcripts")
_MOST_TRANSCRIPTS = 100
_MOST_NAMED = 3


class TranscriptFile(NamedTuple):
    """The conversations that were read from one file."""

    title: str
    format: str
    notes: list[str]
    transcripts: list[Transcript]
    size: int
    stamp: object = None
    """The version of a file that can change."""

    @property
    def about(self) -> str:
        return f"{self.format}, {counted(len(self.transcripts), 'conversation')}"


@dataclass
class _Arrival:
    """Uploaded files that are not yet read, with what the user has said about them."""

    files: list[UploadedFile]
    options: ReadOptions = NO_OPTIONS
    asked_about: UploadedFile | None = None
    questions: list[Question] = field(default_factory=list)


def _weight(file: TranscriptFile | str) -> int:
    return max(file.size if isinstance(file, TranscriptFile) else 0, _LEAST_WEIGHT)


_uploads = TenantCache[TranscriptFile]("uploads", _MOST_BYTES, _weight)
_samples = TenantCache[TranscriptFile]("samples", len(TITLES))
_definitions = TenantCache[list[Json]]("definitions", 64)
_class_cache = TenantCache[TranscriptFile | str]("class", _MOST_BYTES, _weight)


def cache_upload(file: io.BytesIO, name: str, progress: Progress | None = None) -> str:
    """Read the file, and hold its conversations under the digest that is returned."""
    # A run that a click has ended may still be reading `file`. The two share the bytes.
    content = file.getvalue()
    digest = _digest(content)
    _uploads.get_or_make(digest, lambda: _read(io.BytesIO(content), name, NO_OPTIONS, progress))
    return digest


def _cache_arrival(arrival: _Arrival, progress: Progress) -> tuple[str, list[str]]:
    """Hold the conversations of several files as those of one.

    Return its digest, or "" if no file could be read, and a sentence for each file left out. The
    same files and answers give the same digest in any order, so that a link works once they are
    uploaded again. A file that has questions ends the reading, and leaves them in `arrival`.
    """
    files, options = arrival.files, arrival.options
    answers = b"" if options == NO_OPTIONS else ascii(options).encode()
    parts, left_out = dict[str, TranscriptFile](), list[str]()
    for number, file in enumerate(sorted(files, key=lambda each: (each.name, each.getvalue()))):

        def report(share: float, words: str, done: int = number) -> None:
            progress((done + share) / len(files), words)

        digest = _digest(content := file.getvalue(), answers)
        if digest in parts:
            left_out.append(f"{file.name} was left out: it is the same as {parts[digest].title}.")
            continue
        try:
            held = _uploads.get(digest)
            parts[digest] = held or _read(io.BytesIO(content), file.name, options, report)
        except OpenQuestions as error:
            arrival.asked_about, arrival.questions = file, error.questions
            return "", []
        except InvalidInput as error:
            reason = re.sub(f"^{re.escape(file.name)} ", "It ", str(error))
            left_out.append(f"{file.name} was left out. {reason}" if files[1:] else str(error))
    if not parts:
        return "", left_out
    digest = _digest(" ".join(parts).encode()) if len(parts) > 1 else next(iter(parts))
    _uploads.get_or_make(digest, lambda: _joined(list(parts.values())))
    return digest, left_out


def sample_labels() -> dict[str, str]:
    """Return each sample's label by its key. The class's transcripts come first, as samples."""
    labels = {key: f"Class: {printable(path.name)}" for key, path in class_transcripts().items()}
    return labels | {name: f"Sample: {title}" for name, title in TITLES.items()}


def file_or_none(kind: str, key: str) -> TranscriptFile | None:
    try:
        return file_of(kind, key)
    except InvalidInput:
        return None


def file_of(kind: str, key: str) -> TranscriptFile:
    """Return an upload by its digest, or a sample by its key, or raise `InvalidInput`."""
    if kind == "upload":
        if file := _uploads.get(key):
            return file
        raise InvalidInput("Uploads are not stored, and this one is gone; upload it again.")
    if key in TITLES:
        return _samples.get_or_make(
            key,
            lambda: _read(io.BytesIO(sample_bytes(key)), TITLES[key], NO_OPTIONS, None),
            is_public=True,
        )
    if path := class_transcripts().get(key):
        return _class_file(path)
    raise InvalidInput(f"There is no sample named {key!r}; choose one from the list.")


def session_uploads(current: str | None) -> dict[str, TranscriptFile]:
    """Return the uploads that this browser session has shown, by digest, the newest first."""
    digests: dict[str, None] = st.session_state.setdefault("uploads", {})
    if current:
        digests[current] = None
    return {digest: file for digest in reversed(digests) if (file := _uploads.get(digest))}


def upload_button(*, takes_several: bool = False) -> None:
    # A new key after each upload empties the widget, so that it stays one button.
    key = f"upload:{st.session_state.get('upload_count', 0)}:{takes_several}"

    def receive() -> None:
        given = st.session_state[key]
        if files := list(filter(is_uploaded_file, given if isinstance(given, list) else [given])):
            st.session_state["upload_count"] = st.session_state.get("upload_count", 0) + 1
            st.session_state["arrived"] = _Arrival(files)

    with st.container(key="small_upload", width=90):
        st.file_uploader(
            "Upload transcripts or a call log, in any known format",
            accept_multiple_files=takes_several,
            key=key,
            on_change=receive,
            label_visibility="collapsed",
        )


def take_upload(show: Callable[[str], None]) -> None:
    """Read the files that have just come, with a bar here, and then `show` their digest.

    Any click ends the run that is reading, so the files are held until one has finished with them.
    They are held too while a form asks what one of them leaves open.
    If they are what the URL names and had lost, the URL stays as it is. Files that were left out
    are named for as long as the others are shown.
    """
    in_url = st.query_params.get("upload", "").partition(".")[0]
    if arrival := st.session_state.get("arrived"):
        if not arrival.asked_about:
            _take(arrival, in_url if _uploads.get(in_url) is None else None, show)
        if arrival.asked_about:
            _ask(arrival, arrival.asked_about)
    digest, left_out = st.session_state.get("left_out", (None, []))
    if digest == in_url:
        _show_left_out(left_out)


def _take(arrival: _Arrival, awaited: str | None, show: Callable[[str], None]) -> None:
    files = arrival.files
    for file in files:
        release_upload(file.file_id)
    digest, left_out, work = "", list[str](), files[0].file_id
    if is_stopped(work):
        names = f"{len(files):,} files, so they are" if files[1:] else f"{files[0].name}, so it is"
        st.info(escape_markdown(f"You stopped the reading of {names} not shown."))
    else:
        with error_boundary(), stoppable(work) as progress:
            digest, left_out = _cache_arrival(arrival, progress)
            if digest and digest != awaited:
                show(digest)
    if arrival.asked_about:
        return
    del st.session_state["arrived"]
    if digest:
        st.session_state["left_out"] = digest, left_out
        st.rerun()
    _show_left_out(left_out)


def _ask(arrival: _Arrival, file: UploadedFile) -> None:
    """Ask a file's questions. The page below stays as it was until they are answered."""

    def leave_out() -> None:
        arrival.files = [each for each in arrival.files if each is not file]
        arrival.asked_about = None
        if not arrival.files:
            st.session_state.pop("arrived", None)

    key = _digest(ascii((file.file_id, arrival.options)).encode())
    about = "Until it is read, the page shows what it showed before."
    if arrival.files[1:]:
        about += f" Your answers hold for all {len(arrival.files):,} files."
    answers = ask_about_file(key, file.name, arrival.questions, about=about, leave_out=leave_out)
    if answers:
        arrival.options, arrival.asked_about = arrival.options | answers, None
        st.rerun()


def _show_left_out(sentences: list[str]) -> None:
    for sentence in sentences[:_MOST_NAMED]:
        show_error(sentence)
    if rest := sentences[_MOST_NAMED:]:
        with st.expander(f"{counted(len(rest), 'more file')} left out"):
            st.text(printable("\n".join(rest)))


def is_uploaded_file(file: object) -> bool:
    """Tell a real upload from the stub of a released one, which a quick click reports again."""
    return isinstance(file, UploadedFile)


def cache_definitions(data: bytes | str, name: str) -> str:
    """Read tool definitions, and hold them under the digest that is returned."""
    tools = read_definitions(data, name)
    digest = _digest(ascii(tools).encode())
    _definitions.get_or_make(digest, lambda: tools)
    return digest


def definitions_in_url() -> tuple[str | None, list[Json] | None]:
    """Return the digest of the tool definitions that the URL names, and those definitions."""
    digest = st.query_params.get("tools")
    tools = _definitions.get(digest)
    if digest is None or tools:
        return digest, tools
    del st.query_params["tools"]
    show_error("Tool definitions are not stored, and those of this link are gone; add them again.")
    return None, None


def _digest(content: bytes, answers: bytes = b"") -> str:
    digest = hashlib.sha256(content)
    digest.update(answers)
    return digest.hexdigest()[:20]


def _joined(files: list[TranscriptFile]) -> TranscriptFile:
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
    )


def _first_and_rest(names: list[str]) -> str:
    return f"{names[0]} and {counted(len(names) - 1, 'more file')}" if names[1:] else names[0]


def _class_file(path: Path) -> TranscriptFile:
    name = printable(path.name)

    def read() -> TranscriptFile | str:
        """Return the file or its refusal, lest a large bad one be read again at every click."""
        try:
            with path.open("rb") as file:
                return _read(file, name, NO_OPTIONS, None)._replace(stamp=stamp)
        except InvalidInput as error:
            return str(error) if name in str(error) else f"{name}: {error}"

    try:
        stamp = path.stat().st_mtime_ns, path.stat().st_size
        found = _class_cache.get_or_make((path, stamp), read, is_public=True)
    except OSError as error:
        raise InvalidInput(f"{name} cannot be read: {error.strerror}.") from None
    if isinstance(found, str):
        raise InvalidInput(found)
    return found


def _read(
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
    return TranscriptFile(name, reading.format, reading.notes.sentences(), transcripts, size)


def class_files() -> list[Path]:
    """List the files of `--folder`, without hidden ones and links that lead out of it."""
    folder, found = current_host().options.folder, list[Path]()
    for place in _SUBFOLDERS if folder else ():
        with suppress(OSError, RuntimeError):
            found += _files_in(Path(folder or "").resolve(), place)
    return found


def class_transcripts() -> dict[str, Path]:
    """Return the class's transcripts by a key without dots, which in a URL begin a number."""
    paths = [
        path
        for path in class_files()
        if path.suffix.lower() in _TRANSCRIPT_ENDINGS
        and not path.stem.lower().endswith(LESSON_ENDINGS)
    ][:_MOST_TRANSCRIPTS]
    keys = unique_labels([f"class:{printable(path.name).replace('.', '_')}" for path in paths])
    return dict(zip(keys, paths, strict=True))


def _files_in(folder: Path, place: str) -> list[Path]:
    settings = data_folder().resolve() / "settings.json"
    return [
        path
        for path in sorted((folder / place).iterdir())
        if path.name[0] != "." and path.is_file()
        if path.resolve().is_relative_to(folder) and path.resolve() != settings
    ]
