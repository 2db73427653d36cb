"""Files that pages read without storing: uploads, samples, tool definitions and class files.

Class files are those in `--folder`, which every tenant may read. A name from a URL is only ever
looked up among them, and never made into a path.
"""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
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
from memory_core.transcripts import Transcript, open_stream
from memory_core.transcripts.full import is_lone_profile
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import escape_markdown, printable, unique_labels
from memory_core.ui.common.layout import error_boundary, show_error
from memory_core.ui.common.streamlit_internals import release_upload
from memory_core.ui.common.widgets import Progress, is_stopped, stoppable

_MOST_BYTES = 256 * 1024 * 1024
# So that many small files are bounded too.
_LEAST_WEIGHT = _MOST_BYTES // 256


LESSON_ENDINGS = (".yaml", ".yml")

_TRANSCRIPT_ENDINGS = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".md", ".zip")
_SUBFOLDERS = ("", "lessons", "transcripts")
_MOST_TRANSCRIPTS = 100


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
    digest = hashlib.sha256(content).hexdigest()[:20]
    _uploads.get_or_make(digest, lambda: _read(io.BytesIO(content), name, progress))
    return digest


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
            key, lambda: _read(io.BytesIO(sample_bytes(key)), TITLES[key], None), is_public=True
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


def upload_button() -> None:
    # A new key after each file empties the widget, so that it stays one button.
    key = f"upload:{st.session_state.get('upload_count', 0)}"

    def receive() -> None:
        if is_uploaded_file(st.session_state[key]):
            st.session_state["upload_count"] = st.session_state.get("upload_count", 0) + 1
            st.session_state["arrived"] = st.session_state[key]

    with st.container(key="small_upload", width=90):
        label = "Upload transcripts or a call log, in any known format"
        st.file_uploader(label, key=key, on_change=receive, label_visibility="collapsed")


def take_upload(show: Callable[[str], None]) -> None:
    """Read a file that has just come, with a bar here, and then `show` its digest.

    Any click ends the run that is reading, so the file is held until one has finished with it.
    """
    if (file := st.session_state.get("arrived")) is None:
        return
    release_upload(file.file_id)
    digest = None
    if is_stopped(file.file_id):
        st.info(escape_markdown(f"You stopped the reading of {file.name}, so it is not shown."))
    else:
        with error_boundary(), stoppable(file.file_id) as progress:
            show(digest := cache_upload(file, file.name, progress))
    del st.session_state["arrived"]
    if digest:
        st.rerun()


def is_uploaded_file(file: object) -> bool:
    """Tell a real upload from the stub of a released one, which a quick click reports again."""
    return isinstance(file, UploadedFile)


def cache_definitions(data: bytes | str, name: str) -> str:
    """Read tool definitions, and hold them under the digest that is returned."""
    tools = read_definitions(data, name)
    digest = hashlib.sha256(ascii(tools).encode()).hexdigest()[:20]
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


def _class_file(path: Path) -> TranscriptFile:
    name = printable(path.name)

    def read() -> TranscriptFile | str:
        """Return the file or its refusal, lest a large bad one be read again at every click."""
        try:
            with path.open("rb") as file:
                return _read(file, name, None)._replace(stamp=stamp)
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


def _read(file: IO[bytes], name: str, progress: Progress | None) -> TranscriptFile:
    reading, transcripts = open_stream(file, name), []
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
