"""Shared by Redis, MongoDB, Neo4j and Cassandra: layout versions and exact encodings."""

import hashlib
import json

from memory_core.errors import NewerDataError, StoreError
from memory_core.json_data import from_bytes, to_bytes, to_json
from memory_core.stores.address import Address
from memory_core.stores.base import Head, Key

LARGEST = 2**63 - 1


def check_layout(address: Address, found: int | None, known: int) -> None:
    """Raise `NewerDataError` if the stored layout version is above the `known` one."""
    if found is not None and found > known:
        raise NewerDataError(
            f"{address.where} has layout {found}, from a newer release of Memory Lab, and this "
            f"release reads up to {known}; it was left untouched, so upgrade to open it."
        )


def needs_setup(address: Address, found: int | None, known: int) -> bool:
    """Tell whether the schema must be created, and raise if it is newer or may not be created.

    `found` is the stored layout version, which a set-up writes last.
    """
    check_layout(address, found, known)
    if found is None and not address.creates:
        raise StoreError(
            f"{address.where} has no schema with the prefix {address.prefix}, and its URL says "
            "create=false; have an administrator run what `memory-lab schema URL` prints."
        )
    return found is None


def digest(*parts: str) -> bytes:
    """Hash these parts into a key that is exact, whatever a server's collation makes of text."""
    return hashlib.sha256(to_bytes(to_json(parts))).digest()[:20]


def sortable(number: int) -> str:
    """Encode a signed 64-bit number as sixteen characters that sort as the number does."""
    return f"{min(number, LARGEST) + 2**63:016x}"


def from_sortable(text: str | bytes) -> int:
    return int(text, 16) - 2**63


def pack_head(head: Head) -> bytes:
    """Serialise a head as a line of JSON, followed by its body."""
    fields = {name: value for name, value in head._asdict().items() if name != "body"}
    return b"%b\n%b" % (to_bytes(to_json(fields)), bytes(head.body))


def unpack_head(stored: bytes) -> Head:
    line, _, body = stored.partition(b"\n")
    fields = json.loads(from_bytes(line))
    return Head(Key(*fields.pop("key")), body=body, **fields)
