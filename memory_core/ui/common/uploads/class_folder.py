"""The files in `--folder`, which every tenant may read.

A name from a URL is only ever looked up among them, and never made into a path.
"""

from contextlib import suppress
from pathlib import Path

from memory_core.errors import InvalidInput
from memory_core.hosting.host import current_host
from memory_core.locations import data_folder
from memory_core.transcripts.options import NO_OPTIONS
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import printable, unique_labels
from memory_core.ui.common.uploads.transcript_file import (
    MOST_BYTES,
    TranscriptFile,
    read_transcripts,
    weight_of,
)

LESSON_ENDINGS = (".yaml", ".yml")

_TRANSCRIPT_ENDINGS = (
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".txt", ".md"),
    *(".zip", ".gz"),
)
_SUBFOLDERS = ("", "lessons", "transcripts")
_MOST_TRANSCRIPTS = 100

_class_cache = TenantCache[TranscriptFile | str]("class", MOST_BYTES, weight_of)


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


def class_file(path: Path) -> TranscriptFile:
    name = printable(path.name)

    def read() -> TranscriptFile | str:
        """Return the file or its refusal, lest a large bad one be read again at every click."""
        try:
            with path.open("rb") as file:
                return read_transcripts(file, name, NO_OPTIONS, None)._replace(stamp=stamp)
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


def _files_in(folder: Path, place: str) -> list[Path]:
    settings = data_folder().resolve() / "settings.json"
    return [
        path
        for path in sorted((folder / place).iterdir())
        if path.name[0] != "." and path.is_file()
        if path.resolve().is_relative_to(folder) and path.resolve() != settings
    ]
