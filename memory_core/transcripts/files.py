"""Opening a path, an upload or bytes for reading."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from memory_core.errors import InvalidInput
from memory_core.transcripts.containers import limits
from memory_core.transcripts.reading import Reading
from memory_core.transcripts.transcript import Transcript


def open_file(path: Path) -> Reading:
    """Refuses a path that cannot be read at once. The file is open only during an iteration."""
    with opened(path) as file:
        if not path.is_file():  # A pipe has no size to check, and comes only once.
            return open_stream(io.BytesIO(file.read(limits.MAX_FILE_BYTES + 1)), str(path))
        limits.check_size(file.seek(0, io.SEEK_END), str(path))
    return Reading(str(path), lambda: opened(path), path)


def open_stream(file: IO[bytes], name: str) -> Reading:
    """`file` must be seekable. It is read from its start, and never closed."""
    limits.check_size(file.seek(0, io.SEEK_END), name)
    return Reading(name, lambda: nullcontext(file))


def read_file(path: Path) -> list[Transcript]:
    return list(open_file(path))


def read_bytes(data: bytes, name: str) -> list[Transcript]:
    return list(open_stream(io.BytesIO(data), name))


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Any failure to open or to read it is an `InvalidInput`."""
    try:
        with _open(path) as file:
            yield file
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def _open(path: Path) -> IO[bytes]:
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder, not a file.")
    try:
        return path.open("rb")
    except ValueError:
        raise InvalidInput(f"{str(path)!r} has a character that no file's name can have.") from None
