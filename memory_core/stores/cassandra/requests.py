"""Every request as plain data, so that it can be checked without a server."""

from collections.abc import Iterable, Iterator

from memory_core.json_data import Json, to_bytes, to_json
from memory_core.stores.base import Head
from memory_core.stores.packing import packed
from memory_core.stores.staged import Attempt, Piece

_BUCKET_POSITIONS = 64
_MARK_POSITIONS = 8
"""Every so many positions, a mark says which seq is there. Each bucket begins with one."""
_SHARDS = 16

Request = tuple[str, Json]
"""A statement's name, and its values."""

SCOPES: Request = "scopes", {}


def _scope_of(tenant: str, kind: str) -> bytes:
    return to_bytes(to_json([tenant, kind]))


def _shard_of(name: bytes) -> int:
    return name[0] % _SHARDS


def buckets(first: int, stop: int) -> range:
    """Those that hold these positions."""
    return range(first // _BUCKET_POSITIONS, -(-stop // _BUCKET_POSITIONS) if first < stop else 0)


def row(name: bytes) -> Request:
    return "row", {"name": name}


def head(name: bytes) -> Request:
    return "head", {"name": name}


def listed(tenant: str, kind: str) -> Request:
    return "listed", {"scope": _scope_of(tenant, kind)}


def reserve(name: bytes, life: int) -> Request:
    return "reserve", {"name": name, "life": life, "version": life}


def remove(name: bytes, life: int, version: int | None) -> Request:
    if version is None:
        return "remove", {"name": name, "life": life}
    return "remove_version", {"name": name, "life": life, "version": version}


def swap(attempt: Attempt, head: Head) -> Request:
    return "swap", {
        **_fields(attempt, "name", "life", "version", "parent"),
        **_fields(head, "origin", "updated_at", "expires_at"),
        "scope": _scope_of(*head.key[:2]),
        "head": packed(head),
    }


def note(attempt: Attempt) -> Request:
    return "note", {"shard": _shard_of(attempt.name), **attempt._asdict()}


def drop_note(attempt: Attempt) -> Request:
    return "drop_note", {
        "shard": _shard_of(attempt.name),
        **_fields(attempt, "name", "life", "version"),
    }


def notes(name: bytes | None) -> list[Request]:
    if name is None:
        return [("notes", {"shard": shard}) for shard in range(_SHARDS)]
    return [("notes_of", {"shard": _shard_of(name), "name": name})]


def marks(life: int) -> Request:
    return "marks", {"life": life}


def mark_before(life: int, seq: int) -> Request:
    return "mark_before", {"life": life, "seq": seq}


def mark_after(life: int, seq: int) -> Request:
    return "mark_after", {"life": life, "seq": seq}


def drop_marks(life: int) -> Request:
    return "drop_marks", {"life": life}


def writes(attempt: Attempt, pieces: Iterable[Piece]) -> Iterator[Request]:
    for piece in pieces:
        if piece.part == 0 and piece.position % _MARK_POSITIONS == 0:
            yield "mark", {"life": attempt.life, "seq": piece.seq, "position": piece.position}
        place = _at(attempt.life, piece.position)
        yield "piece", {**piece._asdict(), **place, "parent": attempt.parent}


def reads(life: int, first: int, stop: int) -> Iterator[Request]:
    for bucket in buckets(first, stop):
        yield "pieces", {"life": life, "bucket": bucket, "first": first, "stop": stop}


def parents(life: int, position: int) -> Request:
    return "parents", _at(life, position)


def discards(attempt: Attempt) -> Iterator[Request]:
    for position in range(attempt.first, attempt.stop):
        yield "drop_pieces", {**_at(attempt.life, position), "version": attempt.version}


def erasures(attempt: Attempt, marks: Iterable[int]) -> Iterator[Request]:
    """The marks tell of the log's buckets, and an attempt that came too late tells of its own."""
    marked = {position // _BUCKET_POSITIONS for position in marks}
    for bucket in sorted(marked.union(buckets(attempt.first, attempt.stop))):
        yield "drop_bucket", {"life": attempt.life, "bucket": bucket}


def _at(life: int, position: int) -> Json:
    return {"life": life, "bucket": position // _BUCKET_POSITIONS, "position": position}


def _fields(source: Attempt | Head, *names: str) -> Json:
    return {name: getattr(source, name) for name in names}
