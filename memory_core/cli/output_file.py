"""Write a file that a command's flag names, without overwriting an input or an unrelated file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from memory_core.errors import InvalidInput
from memory_core.locations import write_private

_OPENING_BYTES = 4096


class FileKind(NamedTuple):
    """A kind of output file, and how to recognise an earlier one that may be replaced."""

    name: str
    """Its name with an article, as in "a JUnit report"."""
    opening: str
    """A regular expression that the start of such a file matches."""


class OutputFile:
    """A file that a command may write. Create it before the work, so that a refusal costs nothing.

    It never replaces one of `inputs`, under any name or link, nor a file of another kind.
    """

    def __init__(self, path: Path, flag: str, kind: FileKind, inputs: Iterable[Path]) -> None:
        self._path = path
        try:
            problem = _problem_with(path, kind, inputs)
        except OSError as error:
            problem = f"cannot be written: {error.strerror}"
        if problem:
            raise InvalidInput(f"{path} {problem}; give {flag} another file.")

    def write(self, chunks: Iterable[bytes]) -> None:
        """Write the file whole, or leave an earlier one as it was."""
        if _is_stream(self._path):
            with self._path.open("wb") as stream:
                stream.writelines(chunks)
        else:
            write_private(self._path, chunks)


def _problem_with(path: Path, kind: FileKind, inputs: Iterable[Path]) -> str | None:
    if _is_stream(path):
        return None
    target = Path(os.path.realpath(path))
    if target.is_dir():
        return "cannot be written: it is a folder"
    if not target.parent.is_dir():
        return "cannot be written: its folder does not exist"
    if any(_is_same_file(target, each) for each in inputs):
        return "is read by this command"
    if os.path.lexists(target):
        with target.open("r+b") as file:  # Opened for writing too, to honour a read-only file.
            opening = file.read(_OPENING_BYTES).decode(errors="replace")
        if opening and not re.match(kind.opening, opening):
            return f"exists and is not {kind.name}, so it was left as it is"
    if not os.access(target.parent, os.W_OK):
        return "cannot be written: its folder is read-only"
    return None


def _is_stream(path: Path) -> bool:
    """Say whether it is a pipe or a terminal, such as /dev/stdout, where nothing is replaced."""
    return path.is_fifo() or path.is_char_device()


def _is_same_file(target: Path, other: Path) -> bool:
    if target.exists() and other.exists():
        return target.samefile(other)
    return str(target) == os.path.realpath(other)
