"""Read a gzip file as the file inside it, without unpacking it to disk."""

import gzip
import zlib
from typing import IO, cast

from memory_core.errors import InvalidInput
from memory_core.transcripts.base import check_size

SIGNATURE = b"\x1f\x8b"

_CHUNK = 1024 * 1024


def is_gzip(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(len(SIGNATURE)) == SIGNATURE


def unpack(file: IO[bytes], name: str) -> tuple[IO[bytes], int]:
    """Return the file inside and its size. Seeking backward in it starts the unpacking again."""
    file.seek(0)
    inner = gzip.GzipFile(fileobj=file, mode="rb")
    try:
        # The size that a gzip file declares may be false, and damage shows only at its end.
        while inner.read(_CHUNK):
            check_size(inner.tell(), name, " once unpacked")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput(f"{name} is a gzip file that is damaged or cut short.") from None
    return cast(IO[bytes], inner), inner.tell()
