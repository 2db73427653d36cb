"""The files of `--folder`, which all may read. A name is only looked up, never made a path."""

from contextlib import suppress
from pathlib import Path

from memory_core.hosting.host import current_host
from memory_core.locations import data_folder
from memory_core.ui.literal import distinct, plain

LESSON_ENDINGS = (".yaml", ".yml")

_TRANSCRIPT_ENDINGS = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".md", ".zip")
_PLACES = ("", "lessons", "transcripts")
_MOST_TRANSCRIPTS = 100


def files() -> list[Path]:
    """Without hidden ones, and links that lead out of the folder."""
    folder, found = current_host().options.folder, list[Path]()
    for place in _PLACES if folder else ():
        with suppress(OSError, RuntimeError):
            found += _inside(Path(folder or "").resolve(), place)
    return found


def transcripts() -> dict[str, Path]:
    """By a key for the URL, in which a dot would begin a conversation's number."""
    paths = [
        path
        for path in files()
        if path.suffix.lower() in _TRANSCRIPT_ENDINGS
        and not path.stem.lower().endswith(LESSON_ENDINGS)
    ][:_MOST_TRANSCRIPTS]
    keys = distinct([f"class:{plain(path.name).replace('.', '_')}" for path in paths])
    return dict(zip(keys, paths, strict=True))


def _inside(folder: Path, place: str) -> list[Path]:
    settings = data_folder().resolve() / "settings.json"
    return [
        path
        for path in sorted((folder / place).iterdir())
        if path.name[0] != "." and path.is_file()
        if path.resolve().is_relative_to(folder) and path.resolve() != settings
    ]
