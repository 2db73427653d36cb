"""List and check the members of a ZIP archive, which are read without unpacking it to disk."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from memory_core.errors import InvalidInput
from memory_core.transcripts.base import check_size

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
OTHER_DOCUMENT = (
    "a workbook or a document that is not read; save it as CSV, as plain text, or as .xlsx "
    "without a password"
)

_EXPORTED = re.compile(r"conversations(?:[-_]\d+)?\.json", re.IGNORECASE)
_ENCRYPTED = 0x1


@contextmanager
def open_archive(file: IO[bytes], name: str) -> Iterator[ZipFile]:
    """Open a ZIP archive. Read its members inside the block, since damage shows only then."""
    try:
        with ZipFile(file) as archive:
            yield archive
    except InvalidInput:
        raise
    except (BadZipFile, EOFError, OSError, ValueError, NotImplementedError, zlib.error):
        raise InvalidInput(f"{name} is a ZIP archive that is damaged or cut short.") from None


def members_to_read(archive: ZipFile, name: str) -> tuple[list[ZipInfo], int]:
    """Return the members to read, in order, and the number of the others.

    Of a chat site's export, only the conversations are read. The rest repeats them or is private,
    as the address and telephone number in user.json are.
    """
    members = users_files(archive)
    if "[Content_Types].xml" in archive.namelist() or "content.xml" in archive.namelist():
        raise InvalidInput(f"{name} is {OTHER_DOCUMENT}.")
    chosen = list(filter(is_exported, members)) or members
    check_members(chosen, name)
    return sorted(chosen, key=_natural_order), len(members) - len(chosen)


def is_archive(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) in SIGNATURES


def users_files(archive: ZipFile) -> list[ZipInfo]:
    """List the members, without folders and what macOS adds."""
    return list(filter(_is_users_file, archive.infolist()))


def check_members(members: list[ZipInfo], name: str) -> None:
    """Refuse members that are too large, or that cannot be unpacked safely."""
    # Reading stops at a member's declared size, so a false one gains nothing.
    check_size(sum(member.file_size for member in members), name, " once unzipped")
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InvalidInput(f"{name} is protected by a password; unzip it first.")
    # zipfile unpacks bzip2 and LZMA without a bound on memory.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise InvalidInput(f"{name} is compressed by a method other than Deflate; unzip it first.")


def is_exported(member: ZipInfo) -> bool:
    return bool(_EXPORTED.fullmatch(PurePosixPath(member.filename).name))


def _is_users_file(member: ZipInfo) -> bool:
    path = PurePosixPath(member.filename)
    is_macos_own = "__MACOSX" in path.parts or path.name == ".DS_Store"
    return not member.filename.endswith("/") and not is_macos_own


def _natural_order(member: ZipInfo) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), member.filename)
