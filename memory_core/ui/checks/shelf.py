"""The scenario files that the page offers: the classic suite, and the tenant's own folder."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from memory_core.errors import InvalidInput, StoreError
from memory_core.hosting.tenant import folder_of
from memory_core.locations import data_folder, write_private
from memory_core.scenarios.reading import SUFFIX, classic_files, read_scenarios, text_of_file
from memory_core.scenarios.rewriting import file_name
from memory_core.scenarios.scenario import Scenario
from memory_core.transcripts import Transcript, read_file
from memory_core.ui.admission import ticket
from memory_core.ui.kept import Kept

CLASSIC, MINE = "classic", "mine"
APPLICATION, ALL = "application", "all"
"""Which checks to hold against a recording, as the URL's parameter `checks` says it."""
YAML = (".yaml", ".yml")


class Sheet(NamedTuple):
    """A file. One that cannot be read has an error in place of scenarios."""

    suite: str
    name: str
    text: str
    scenarios: list[Scenario]
    error: str = ""
    beside: tuple[object, ...] = ()
    """The transcripts that it could name, as they were when it was read."""


_sheets = Kept[Sheet]("sheets", 32_000_000, lambda sheet: max(len(sheet.text), 20_000))


def folder() -> Path:
    return folder_of(ticket().guest.tenant, data_folder()) / "checks"


def sheets(suite: str) -> list[Sheet]:
    if suite == CLASSIC:
        return _classic()
    found = []
    for path in (path for path in files() if path.suffix.lower() in YAML):
        try:
            found.append(sheet_of(path.name, text_of_file(path)))
        except InvalidInput as error:
            found.append(Sheet(MINE, path.name, "", [], _without_folder(error)))
    return found


def sheet_of(name: str, text: str) -> Sheet:
    beside = _transcripts_stamp()

    def read() -> Sheet:
        try:
            return Sheet(MINE, name, text, read_scenarios(text, name, _transcripts), beside=beside)
        except InvalidInput as error:
            return Sheet(MINE, name, text, [], _without_folder(error))

    return _sheets.made((name, text, beside), read)


def _without_folder(error: InvalidInput) -> str:
    return str(error).replace(f"{folder()}{os.sep}", "")


def _transcripts_stamp() -> tuple[object, ...]:
    """Changes when any file beside the scenarios does."""
    others = (path for path in files() if path.suffix.lower() not in YAML)
    return (folder(), *((path.name, path.stat().st_mtime_ns) for path in others))


def name_for(title: str) -> str:
    stem = re.sub(r"\W+", "-", title.lower()).strip("-")[:50]
    return f"{stem or 'check'}{SUFFIX}"


def add(name: str, data: bytes) -> str:
    """Never replaces another file: a namesake gets a number. Returns the name that it has."""
    stem, dot, suffixes = (re.sub(r"[^\w. -]+", "-", name).lstrip(". ")[-70:] or "file").partition(
        "."
    )
    with _writing():
        for number in count(1):
            path = folder() / f"{stem}{f'-{number}' * (number > 1)}{dot}{suffixes}"
            try:
                path.touch(0o600, exist_ok=False)
                path.write_bytes(data)
                break
            except FileExistsError:
                if path.is_file() and path.read_bytes() == data:
                    break
    return path.name


def replace(sheet: Sheet, text: str) -> None:
    with _writing():
        write_private(folder() / sheet.name, [encoded(text)])


def delete(sheet: Sheet) -> None:
    with _writing():
        (folder() / sheet.name).unlink(missing_ok=True)
    _sheets.clear()


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def download_name(sheet: Sheet) -> str:
    return collected_name(sheet.name)


def collected_name(name: str) -> str:
    """One that pytest collects."""
    return re.sub(r"(?i)(\.memory)?\.ya?ml$", SUFFIX, name)


@cache
def _classic() -> list[Sheet]:
    texts = classic_files().items()
    return [Sheet(CLASSIC, name, text, read_scenarios(text, name)) for name, text in texts]


def files() -> list[Path]:
    return sorted(path for path in folder().glob("[!.]*") if path.is_file())


def _transcripts(name: str) -> list[Transcript]:
    """Whoever can open the page can write a scenario, so it reads no file outside the folder."""
    wanted = file_name(name)
    path = next((path for path in files() if path.name == wanted), None)
    if path is None:
        raise InvalidInput(f"there is no transcript named {wanted!r} here; upload it too.")
    return read_file(path)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        folder().mkdir(0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise StoreError(f"{folder()} cannot be written: {error.strerror}.") from error
