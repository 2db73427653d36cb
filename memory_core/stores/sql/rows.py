"""Heads and entries as rows, and back."""

from collections.abc import Sequence
from typing import Any

from memory_core.json_data import from_bytes, to_bytes
from memory_core.stores.base import Entry, Head, Key

# Some drivers send bytes as hex, and a server's packet may be as small as 4 MB.
PART_BYTES = 2**20

HEAD_COLUMNS = ("version", "length", "updated_at", "expires_at", "title", "owner", "body")
"""Those that a commit replaces."""


def head_columns(head: Head) -> dict[str, Any]:
    return {
        "version": head.version,
        "length": head.length,
        "updated_at": head.updated_at,
        "expires_at": head.expires_at,
        "title": None if head.title is None else to_bytes(head.title),
        "owner": None if head.owner is None else to_bytes(head.owner),
        "body": bytes(head.body),
    }


def entry_rows(head: Head, entries: Sequence[Entry]) -> list[dict[str, Any]]:
    return [
        {
            "origin": head.origin,
            "seq": entry.seq,
            "position": entry.position,
            "part": part,
            "version": head.version,
            "body": body[at : at + PART_BYTES],
        }
        for entry in entries
        for body in [bytes(entry.body)]
        for part, at in enumerate(range(0, len(body) or 1, PART_BYTES))
    ]


def key_columns(key: Key) -> dict[str, bytes]:
    return {"tenant": to_bytes(key.tenant), "kind": to_bytes(key.kind), "id": to_bytes(key.id)}


def head_of(key: Key, row: Sequence[Any]) -> Head:
    """From a whole row of the table."""
    origin, _, _, _, version, length, updated_at, expires_at, title, owner, body = row
    return Head(
        key,
        origin,
        version,
        _number(length),
        _number(updated_at),
        bytes_in(body),
        text_in(title),
        text_in(owner),
        _number(expires_at) or None,
    )


def bytes_in(cell: object) -> bytes:
    """SQLite lets a damaged cell hold any type. What is not bytes fails its checksum later."""
    return cell if isinstance(cell, bytes) else to_bytes(str(cell))


def _number(cell: object) -> int:
    return cell if isinstance(cell, int) else 0


def text_in(cell: object) -> str | None:
    try:
        return None if cell is None else from_bytes(bytes_in(cell))
    except UnicodeDecodeError:
        return bytes_in(cell).decode(errors="replace")
