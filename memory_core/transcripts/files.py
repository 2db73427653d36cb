"""From a file to its transcripts: all of them, or one sentence on what is wrong and where."""

from pathlib import Path

from memory_core.errors import InvalidInput
from memory_core.transcripts import openai_chat
from memory_core.transcripts.json_values import read_values
from memory_core.transcripts.transcript import Transcript

MAX_FILE_BYTES = 500 * 1024 * 1024


def read_file(path: Path) -> list[Transcript]:
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder, not a file.")
    try:
        _check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)  # A pipe or a device has no size to check.
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    return read_bytes(data, str(path))


def read_bytes(data: bytes, name: str) -> list[Transcript]:
    _check_size(len(data), name)
    return openai_chat.read(read_values(data, name), name)


def _check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InvalidInput(f"{name} is over the limit of 500 MB for a file; split it.")
