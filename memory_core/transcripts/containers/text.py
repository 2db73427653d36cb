"""Decode a file's bytes as text, in the encoding that chardet detects."""

import codecs
import io
import sys
from collections.abc import Callable
from functools import partial
from itertools import chain, islice, pairwise
from typing import IO, Any

import chardet

from memory_core.errors import InvalidInput
from memory_core.transcripts.base import Notes, UnknownFormat

_CHUNK = 1024 * 1024
_BLOCK = 4096
_UNMARKED = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_MARK_DAMAGE = "memory_core.mark_damage"

DAMAGE = "\x1a"
"""What `open_damaged_text` gives for bytes that are no character. No valid JSON holds it."""


class CutCharacter(InvalidInput):
    """The file ends inside a character, and is sound before it."""

    def __init__(self, message: str, encoding: str, size: int) -> None:
        super().__init__(message)
        self.encoding = encoding
        self.size = size
        """The number of bytes before that character."""


def open_text(
    file: IO[bytes], encoding: str, on_read: Callable[[int], None], size: int = sys.maxsize
) -> IO[str]:
    """Open a file as text from its start, with universal newlines. `file` is never closed."""
    view = _ProgressReader(file, on_read, size)
    return io.TextIOWrapper(io.BufferedReader(view), encoding, "surrogatepass")


def open_damaged_text(file: IO[bytes], encoding: str, on_read: Callable[[int], None]) -> IO[str]:
    """Like `open_text`, but give `DAMAGE` for whatever cannot be decoded."""
    view = _ProgressReader(file, on_read, sys.maxsize)
    return io.TextIOWrapper(io.BufferedReader(view), encoding, _MARK_DAMAGE)


def _mark_damage(error: UnicodeError) -> tuple[str | bytes, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    try:
        return codecs.lookup_error("surrogatepass")(error)
    except UnicodeDecodeError:
        return DAMAGE, error.end


codecs.register_error(_MARK_DAMAGE, _mark_damage)


def encoding_of(file: IO[bytes], name: str) -> str:
    """Return the codec that reads the whole file, or refuse it at the line where that fails."""
    return checked_encoding(file, detect_encoding(file), name)


def detect_encoding(file: IO[bytes]) -> str | None:
    """Name a file's codec. chardet names none for text with control codes, such as colours."""
    sample = _sample(file)
    detected = chardet.detect(
        sample,
        # Among DOS and Macintosh code pages too, a short Windows file is often mistaken.
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        # Without a byte order mark, these begin with a NUL; one further on is only text.
        exclude_encodings=None if b"\0" in sample[:4] else _UNMARKED,
        max_bytes=_CHUNK,
        compat_names=False,
        prefer_superset=not sample.isascii(),
    )["encoding"]
    is_legacy = detected and not detected.startswith("utf")
    return "utf-8" if is_legacy and _is_mostly_utf8(sample) else detected


def checked_encoding(file: IO[bytes], detected: str | None, name: str) -> str:
    """Like `encoding_of`, where `detect_encoding` has been called already."""
    encoding = detected or "utf-8"
    _check_decoding(file, encoding, name, InvalidInput if detected else UnknownFormat)
    return encoding


def note_guess(encoding: str, notes: Notes) -> None:
    """Name a legacy encoding in the notes, since a file never says which it has."""
    if not encoding.startswith(("utf", "ascii")):
        notes.warn(
            f"The text is not UTF-8 and was read as {encoding}; if letters look wrong, save it "
            "as UTF-8."
        )


def _sample(file: IO[bytes]) -> bytes:
    """Take up to 1 MB, skipping long runs of ASCII: the only accent may be on the last line."""
    file.seek(0)
    blocks = chain([b"\xff"], iter(partial(file.read, _BLOCK), b""))
    kept = (block for last, block in pairwise(blocks) if not (last.isascii() and block.isascii()))
    return b"".join(islice(kept, _CHUNK // _BLOCK))


def _is_mostly_utf8(sample: bytes) -> bool:
    """Tell UTF-8 with a few damaged bytes, which any other encoding would garble throughout."""
    text = sample.decode("utf-8", "replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return beyond_ascii > 2 * text.count("\ufffd")


def _check_decoding(file: IO[bytes], encoding: str, name: str, refusal: type[InvalidInput]) -> None:
    file.seek(0)
    decoder, line = codecs.getincrementaldecoder(encoding)("surrogatepass"), 1
    try:
        while chunk := file.read(_CHUNK):
            line += decoder.decode(chunk).count("\n")
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise refusal(
            f"{name}, line {line}: the text is damaged or in an unknown encoding; save it as UTF-8."
        ) from None
    if unfinished := decoder.getstate()[0]:
        size = file.tell() - len(unfinished)
        raise CutCharacter(f"{name}, line {line}: the file is cut short.", encoding, size)


class _ProgressReader(io.RawIOBase):
    """Reads up to `size` bytes of a file from a position of its own, and reports its progress."""

    def __init__(self, file: IO[bytes], on_read: Callable[[int], None], size: int) -> None:
        self._file, self._on_read, self._size = file, on_read, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        data = self._file.read(min(len(buffer), self._size - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        self._on_read(self._position)
        return len(data)
