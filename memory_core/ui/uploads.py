"""Files that Inspect and Compare read without storing: uploads, samples and tool definitions."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from memory_core.analysis.replay import read_definitions
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import counted
from memory_core.scenarios.transcripts import TITLES, sample_bytes
from memory_core.transcripts import Transcript, open_stream
from memory_core.transcripts.full import is_lone_profile
from memory_core.ui import teacher
from memory_core.ui.frame import plain_errors, show_error
from memory_core.ui.kept import Kept
from memory_core.ui.literal import in_markdown, plain
from memory_core.ui.progress import Progress, is_stopped, stoppable

_MOST_BYTES = 256 * 1024 * 1024
# So that many small files are bounded too.
_LEAST_WEIGHT = _MOST_BYTES // 256


class File(NamedTuple):
    title: str
    format: str
    notes: list[str]
    transcripts: list[Transcript]
    size: int
    stamp: object = None
    """Tells the versions of a file that can change."""

    @property
    def about(self) -> str:
        return f"{self.format}, {counted(len(self.transcripts), 'conversation')}"


def _weight(file: File | str) -> int:
    return max(file.size if isinstance(file, File) else 0, _LEAST_WEIGHT)


_uploads = Kept[File]("uploads", _MOST_BYTES, _weight)
_samples = Kept[File]("samples", len(TITLES))
_definitions = Kept[list[Json]]("definitions", 64)
_of_class = Kept[File | str]("class", _MOST_BYTES, _weight)


def keep_upload(file: io.BytesIO, name: str, progress: Progress | None = None) -> str:
    """Read the file, and hold its conversations under the digest that is returned."""
    # A run that a click has ended may still be reading `file`. The two share the bytes.
    content = file.getvalue()
    digest = hashlib.sha256(content).hexdigest()[:20]
    _uploads.made(digest, lambda: _read(io.BytesIO(content), name, progress))
    return digest


def sample_labels() -> dict[str, str]:
    """By name. The teacher's transcripts come first, and are samples in all else."""
    labels = {key: f"Class: {plain(path.name)}" for key, path in teacher.transcripts().items()}
    return labels | {name: f"Sample: {title}" for name, title in TITLES.items()}


def held_file(kind: str, key: str) -> File | None:
    try:
        return file_of(kind, key)
    except InvalidInput:
        return None


def file_of(kind: str, key: str) -> File:
    """An upload by its digest, or a sample by its name."""
    if kind == "upload":
        if file := _uploads.get(key):
            return file
        raise InvalidInput("Uploads are not stored, and this one is gone; upload it again.")
    if key in TITLES:
        return _samples.made(
            key, lambda: _read(io.BytesIO(sample_bytes(key)), TITLES[key], None), is_public=True
        )
    if path := teacher.transcripts().get(key):
        return _class_file(path)
    raise InvalidInput(f"There is no sample named {key!r}; choose one from the list.")


def session_uploads(current: str | None) -> dict[str, File]:
    """Those that this browser session has shown, the newest first."""
    digests: dict[str, None] = st.session_state.setdefault("uploads", {})
    if current:
        digests[current] = None
    return {digest: file for digest in reversed(digests) if (file := _uploads.get(digest))}


def upload_button() -> None:
    # A new key after each file empties the widget, so that it stays one button.
    key = f"upload:{st.session_state.get('upload_count', 0)}"

    def receive() -> None:
        if arrived(st.session_state[key]):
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
    release(file.file_id)
    digest = None
    if is_stopped(file.file_id):
        st.info(in_markdown(f"You stopped the reading of {file.name}, so it is not shown."))
    else:
        with plain_errors(), stoppable(file.file_id) as progress:
            show(digest := keep_upload(file, file.name, progress))
    del st.session_state["arrived"]
    if digest:
        st.rerun()


def arrived(file: object) -> bool:
    """A click that comes before the page has been redrawn reports a released file once more."""
    return isinstance(file, UploadedFile)


def release(file_id: str) -> None:
    """Streamlit would keep a copy of its own of every upload until the session ends."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)


def keep_definitions(data: bytes | str, name: str) -> str:
    tools = read_definitions(data, name)
    digest = hashlib.sha256(ascii(tools).encode()).hexdigest()[:20]
    _definitions.made(digest, lambda: tools)
    return digest


def address_definitions() -> tuple[str | None, list[Json] | None]:
    """Those that the URL names, after their digest."""
    digest = st.query_params.get("tools")
    tools = _definitions.get(digest)
    if digest is None or tools:
        return digest, tools
    del st.query_params["tools"]
    show_error("Tool definitions are not stored, and those of this link are gone; add them again.")
    return None, None


def _class_file(path: Path) -> File:
    name = plain(path.name)

    def read() -> File | str:
        """A refusal is kept too, or a large bad file would be read again at every click."""
        try:
            with path.open("rb") as file:
                return _read(file, name, None)._replace(stamp=stamp)
        except InvalidInput as error:
            return str(error) if name in str(error) else f"{name}: {error}"

    try:
        stamp = path.stat().st_mtime_ns, path.stat().st_size
        found = _of_class.made((path, stamp), read, is_public=True)
    except OSError as error:
        raise InvalidInput(f"{name} cannot be read: {error.strerror}.") from None
    if isinstance(found, str):
        raise InvalidInput(found)
    return found


def _read(file: IO[bytes], name: str, progress: Progress | None) -> File:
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
    return File(name, reading.format, reading.notes.sentences(), transcripts, size)
