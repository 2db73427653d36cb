"""Hold uploads and samples in memory, and find them by the key that a URL has."""

import io
import re

import streamlit as st
from streamlit.typing import UploadedFile

from memory_core.errors import InvalidInput
from memory_core.scenarios.transcripts import TITLES, sample_bytes
from memory_core.transcripts import OpenQuestions, ReadOptions
from memory_core.transcripts.options import NO_OPTIONS, Question
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.uploads.class_folder import class_file, class_transcripts
from memory_core.ui.common.uploads.transcript_file import (
    MOST_BYTES,
    TranscriptFile,
    digest_of,
    joined,
    read_transcripts,
    weight_of,
)
from memory_core.ui.common.widgets import Progress

_uploads = TenantCache[TranscriptFile]("uploads", MOST_BYTES, weight_of)
_samples = TenantCache[TranscriptFile]("samples", len(TITLES))


class QuestionsAbout(Exception):
    """One of several files can be read only once its questions are answered."""

    def __init__(self, file: UploadedFile, questions: list[Question]) -> None:
        super().__init__(file.name)
        self.file, self.questions = file, questions


def cache_upload(
    file: io.BytesIO, name: str, progress: Progress | None = None, options: ReadOptions = NO_OPTIONS
) -> str:
    """Read the file, and hold its conversations under the digest that is returned."""
    # A run that a click has ended may still be reading `file`. The two share the bytes.
    content = file.getvalue()
    digest = _upload_digest(content, options)
    _uploads.get_or_make(
        digest, lambda: read_transcripts(io.BytesIO(content), name, options, progress)
    )
    return digest


def cache_uploads(
    files: list[UploadedFile], options: ReadOptions, progress: Progress
) -> tuple[str, list[str]]:
    """Hold the conversations of several files as those of one.

    Return its digest, or "" if no file could be read, and a sentence for each file left out. The
    same files and answers give the same digest in any order, so that a link works once they are
    uploaded again. A file that has questions ends the reading with `QuestionsAbout`.
    """
    parts, left_out = dict[str, TranscriptFile](), list[str]()
    for number, file in enumerate(sorted(files, key=lambda each: (each.name, each.getvalue()))):

        def report(share: float, words: str, done: int = number) -> None:
            progress((done + share) / len(files), words)

        digest = _upload_digest(content := file.getvalue(), options)
        if digest in parts:
            left_out.append(f"{file.name} was left out: it is the same as {parts[digest].title}.")
            continue
        try:
            held = _uploads.get(digest)
            parts[digest] = held or read_transcripts(
                io.BytesIO(content), file.name, options, report
            )
        except OpenQuestions as error:
            raise QuestionsAbout(file, error.questions) from None
        except InvalidInput as error:
            reason = re.sub(f"^{re.escape(file.name)} ", "It ", str(error))
            left_out.append(f"{file.name} was left out. {reason}" if files[1:] else str(error))
    if not parts:
        return "", left_out
    digest = digest_of(" ".join(parts).encode()) if len(parts) > 1 else next(iter(parts))
    _uploads.get_or_make(digest, lambda: joined(list(parts.values())))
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
            lambda: read_transcripts(io.BytesIO(sample_bytes(key)), TITLES[key], NO_OPTIONS, None),
            is_public=True,
        )
    if path := class_transcripts().get(key):
        return class_file(path)
    raise InvalidInput(f"There is no sample named {key!r}; choose one from the list.")


def session_uploads(current: str | None) -> dict[str, TranscriptFile]:
    """Return the uploads that this browser session has shown, by digest, the newest first."""
    digests: dict[str, None] = st.session_state.setdefault("uploads", {})
    if current:
        digests[current] = None
    return {digest: file for digest in reversed(digests) if (file := _uploads.get(digest))}


def _upload_digest(content: bytes, options: ReadOptions) -> str:
    return digest_of(content, b"" if options == NO_OPTIONS else ascii(options).encode())
