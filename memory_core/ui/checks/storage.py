"""Reads and writes the check files that the page offers: the classic suite, and a tenant's own."""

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
from memory_core.json_data import to_bytes
from memory_core.locations import data_folder, write_private
from memory_core.scenarios.reading import SUFFIX, classic_files, read_scenarios, text_of_file
from memory_core.scenarios.scenario import Scenario
from memory_core.scenarios.writing import file_name
from memory_core.transcripts import Transcript, read_file
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.session import current_auth

YAML = (".yaml", ".yml")

CLASSIC, MINE = "classic", "mine"
APPLICATION, ALL = "application", "all"
"""Which checks to hold against a recording, as the URL's parameter `checks` says it."""


class CheckFile(NamedTuple):
    """A file of scenarios. One that cannot be read has an error in their place."""

    suite: str
    name: str
    text: str
    scenarios: list[Scenario]
    error: str = ""
    transcripts_stamp: tuple[object, ...] = ()
    """The transcripts that it could name, as they were when it was read."""


_parsed = TenantCache[CheckFile](
    "check files", 32_000_000, lambda check_file: max(len(check_file.text), 20_000)
)


def folder() -> Path:
    return folder_of(current_auth().guest.tenant, data_folder()) / "checks"


def read_suite(suite: str) -> list[CheckFile]:
    if suite == CLASSIC:
        return _classic()
    found = []
    for path in (path for path in files() if path.suffix.lower() in YAML):
        try:
            found.append(parse_check_file(path.name, text_of_file(path)))
        except InvalidInput as error:
            found.append(CheckFile(MINE, path.name, "", [], _without_folder(error)))
    return found


def parse_check_file(name: str, text: str) -> CheckFile:
    """Parse the text of one of the user's files. A refusal is returned in its `error`."""
    transcripts_stamp = _transcripts_stamp()

    def read() -> CheckFile:
        try:
            scenarios = read_scenarios(text, name, _transcripts)
            return CheckFile(MINE, name, text, scenarios, transcripts_stamp=transcripts_stamp)
        except InvalidInput as error:
            return CheckFile(MINE, name, text, [], _without_folder(error))

    return _parsed.get_or_make((name, text, transcripts_stamp), read)


def name_for(title: str) -> str:
    stem = re.sub(r"\W+", "-", title.lower()).strip("-")[:50]
    return f"{stem or 'check'}{SUFFIX}"


def add(name: str, data: bytes) -> str:
    """Save a file, and return its name, which gets a number if another file has it already."""
    safe_name = re.sub(r"[^\w. -]+", "-", name).lstrip(". ")[-70:] or "file"
    stem, dot, suffixes = safe_name.partition(".")
    with _writing():
        for number in count(1):
            path = folder() / (safe_name if number == 1 else f"{stem}-{number}{dot}{suffixes}")
            try:
                path.touch(0o600, exist_ok=False)
                path.write_bytes(data)
                break
            except FileExistsError:
                if path.is_file() and path.read_bytes() == data:
                    break
    return path.name


def add_check(name: str, text: str) -> str:
    """Like `add`, for a scenario's text, which gets the suffix that pytest collects."""
    return add(collected_name(name), to_bytes(text))


def replace(check_file: CheckFile, text: str) -> None:
    with _writing():
        write_private(folder() / check_file.name, [to_bytes(text)])


def delete(check_file: CheckFile) -> None:
    with _writing():
        (folder() / check_file.name).unlink(missing_ok=True)
    _parsed.clear()


def collected_name(name: str) -> str:
    """Give a YAML file's name the suffix that pytest collects."""
    return re.sub(r"(?i)(\.memory)?\.ya?ml$", SUFFIX, name)


def files() -> list[Path]:
    return sorted(path for path in folder().glob("[!.]*") if path.is_file())


def _without_folder(error: InvalidInput) -> str:
    return str(error).replace(f"{folder()}{os.sep}", "")


def _transcripts_stamp() -> tuple[object, ...]:
    """Return what changes whenever any file beside the scenarios does."""
    others = (path for path in files() if path.suffix.lower() not in YAML)
    return (folder(), *((path.name, path.stat().st_mtime_ns) for path in others))


@cache
def _classic() -> list[CheckFile]:
    texts = classic_files().items()
    return [CheckFile(CLASSIC, name, text, read_scenarios(text, name)) for name, text in texts]


def _transcripts(name: str) -> list[Transcript]:
    """Read a transcript, only from the folder: whoever opens the page can write a scenario."""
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
