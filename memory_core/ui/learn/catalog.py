"""Where lessons come from: those that ship, the teacher's, the data folder's, and uploads."""

import hashlib
from functools import cache
from pathlib import Path

import streamlit as st

from memory_core.errors import InvalidInput
from memory_core.locations import data_folder
from memory_core.messages import excerpt
from memory_core.scenarios.lessons.reading import MOST_BYTES, read_lesson, shipped_files
from memory_core.scenarios.lessons.running import LessonRun, run
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import printable, unique_labels
from memory_core.ui.common.uploads import LESSON_ENDINGS, class_files

_MOST_LESSONS = 100

_CLASS, _FOLDER, _UPLOAD = "class:", "folder:", "upload:"

_uploads: TenantCache[tuple[bytes, str]] = TenantCache("lessons", _MOST_LESSONS)


@cache
def shipped() -> dict[str, tuple[bytes, str]]:
    """Return each shipped lesson's file and its name, by the id that the URL holds."""
    return {Path(name).stem: (data, name) for name, data in shipped_files().items()}


def folder() -> Path:
    return data_folder() / "lessons"


def in_folder() -> dict[str, Path]:
    """Return the paths of the lessons in `--folder`, and then of the data folder's, by id."""
    lessons: dict[str, Path] = {}
    for prefix, paths in ((_CLASS, class_files()), (_FOLDER, _listed())):
        found = [x for x in paths if x.suffix.lower() in LESSON_ENDINGS and x.is_file()]
        ids = unique_labels([prefix + path.name for path in found[:_MOST_LESSONS]])
        lessons |= dict(zip(ids, found, strict=False))
    return lessons


def misnamed() -> list[str]:
    """Warn of each x.yaml.txt, which Notepad and TextEdit make without saying so."""
    texts = (path for path in (*class_files(), *_listed()) if path.suffix.lower() == ".txt")
    return [
        f"{printable(path.name)} is not read as a lesson; rename it to {printable(path.stem)}."
        for path in texts
        if path.stem.lower().endswith(LESSON_ENDINGS)
    ][:_MOST_LESSONS]


def load(id: str) -> LessonRun:
    """Read and play a lesson. An id is only ever looked up, and never made into a path."""
    if found := shipped().get(id) or _uploads.get(id):
        return _run(*found)
    if id.startswith(_UPLOAD):
        raise InvalidInput("That uploaded lesson is no longer held here. Upload its file again.")
    if (path := in_folder().get(id)) is None:
        raise InvalidInput(f"There is no lesson {excerpt(id, 60)!r}. Choose one below.")
    try:
        with path.open("rb") as file:
            return _run(file.read(MOST_BYTES + 1), printable(path.name))
    except OSError as error:
        raise InvalidInput(f"{path.name} cannot be read: {error.strerror}.") from None


def cache_upload(data: bytes, name: str) -> str:
    """Hold an upload for this tenant, and return its id. A file that cannot be read is refused."""
    file = data, excerpt(printable(name), 80)
    _run(*file)
    id = _UPLOAD + hashlib.sha256(data).hexdigest()[:20]
    _uploads.get_or_make(id, lambda: file)
    return id


def neighbours(id: str) -> tuple[str | None, str | None]:
    """Return the lessons before and after this one, among the shipped or the folders' lessons."""
    ids = [None, *(in_folder() if id.startswith((_CLASS, _FOLDER)) else shipped()), None]
    if id not in ids:
        return None, None
    return ids[ids.index(id) - 1], ids[ids.index(id) + 1]


def _listed() -> list[Path]:
    try:
        return sorted(path for path in folder().iterdir() if path.name[0] != ".")
    except OSError:
        return []


# Unlike `TenantCache`, this has a class that arrives at once share one play, not start thirty.
@st.cache_resource(show_spinner=False, max_entries=2 * _MOST_LESSONS)
def _run(data: bytes, name: str) -> LessonRun:
    return run(read_lesson(data, name))
