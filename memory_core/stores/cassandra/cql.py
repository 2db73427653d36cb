"""Cassandra's tables and statements, and a function to build each request.

A request is plain data, so that it can be checked without a server.
"""

from collections.abc import Iterable, Iterator

from memory_core.json_data import Json, to_bytes, to_json
from memory_core.stores.base import Head
from memory_core.stores.nosql import pack_head
from memory_core.stores.staged import Attempt, Piece

LAYOUT = 1

_TABLES = {
    "heads": """(
    name blob PRIMARY KEY, life bigint, version bigint,
    scope blob, origin bigint, updated_at bigint, expires_at bigint, head blob
)""",
    "entries": """(
    life bigint, bucket bigint, position bigint, version bigint, part int,
    seq bigint, stop bigint, parent bigint, body blob,
    PRIMARY KEY ((life, bucket), position, version, part)
)""",
    "marks": "(life bigint, seq bigint, position bigint, PRIMARY KEY (life, seq, position))",
    # Each commit leaves a tombstone here. None need be kept: a note that returns does no harm.
    "attempts": """(
    shard int, name blob, life bigint, version bigint,
    parent bigint, first bigint, stop bigint, began_at bigint,
    PRIMARY KEY (shard, name, life, version)
) WITH gc_grace_seconds = 0""",
    "layout": "(name text PRIMARY KEY, version int)",
}

_ATTEMPTS = "SELECT name, life, version, parent, first, stop, began_at FROM {attempts}"
_LOG = "life = :life AND bucket = :bucket"

# Heads are written only by lightweight transactions, whose clock is not that of other writes.
# Every other row is written with one value, and never wanted again once it is deleted; so its
# timestamps are fixed, and a delete beats a write that comes later, whatever any clock says.
_STATEMENTS = {
    "row": "SELECT life, version, head FROM {heads} WHERE name = :name",
    "head": "SELECT head FROM {heads} WHERE name = :name",
    "reserve": "INSERT INTO {heads} (name, life, version) VALUES (:name, :life, :version) "
    "IF NOT EXISTS",
    "swap": "UPDATE {heads} SET version = :version, scope = :scope, origin = :origin, "
    "updated_at = :updated_at, expires_at = :expires_at, head = :head "
    "WHERE name = :name IF life = :life AND version = :parent",
    "remove": "DELETE FROM {heads} WHERE name = :name IF life = :life",
    "remove_version": "DELETE FROM {heads} WHERE name = :name "
    "IF life = :life AND version = :version",
    "listed": "SELECT name, origin, updated_at, expires_at FROM {heads} WHERE scope = :scope",
    "scopes": "SELECT scope FROM {heads}",
    "note": "INSERT INTO {attempts} (shard, name, life, version, parent, first, stop, began_at) "
    "VALUES (:shard, :name, :life, :version, :parent, :first, :stop, :began_at) USING TIMESTAMP 1",
    "drop_note": "DELETE FROM {attempts} USING TIMESTAMP 2 "
    "WHERE shard = :shard AND name = :name AND life = :life AND version = :version",
    "notes": f"{_ATTEMPTS} WHERE shard = :shard",
    "notes_of": f"{_ATTEMPTS} WHERE shard = :shard AND name = :name",
    "piece": "INSERT INTO {entries} (life, bucket, position, version, part, seq, stop, parent, "
    "body) VALUES (:life, :bucket, :position, :version, :part, :seq, :stop, :parent, :body) "
    "USING TIMESTAMP 1",
    "pieces": "SELECT position, version, part, seq, stop, body FROM {entries} "
    f"WHERE {_LOG} AND position >= :first AND position < :stop",
    "parents": f"SELECT parent FROM {{entries}} WHERE {_LOG} AND position = :position",
    "drop_pieces": "DELETE FROM {entries} USING TIMESTAMP 2 "
    f"WHERE {_LOG} AND position = :position AND version = :version",
    "drop_bucket": f"DELETE FROM {{entries}} USING TIMESTAMP 2 WHERE {_LOG}",
    "mark": "INSERT INTO {marks} (life, seq, position) VALUES (:life, :seq, :position) "
    "USING TIMESTAMP 1",
    "marks": "SELECT position FROM {marks} WHERE life = :life",
    "mark_before": "SELECT position FROM {marks} WHERE life = :life AND seq <= :seq "
    "ORDER BY seq DESC, position DESC LIMIT 1",
    "mark_after": "SELECT position FROM {marks} WHERE life = :life AND seq >= :seq LIMIT 1",
    "drop_marks": "DELETE FROM {marks} USING TIMESTAMP 2 WHERE life = :life",
}

_BUCKET_POSITIONS = 64
_MARK_POSITIONS = 8
"""Every so many positions, a mark says which seq is there. Each bucket begins with one."""
_SHARDS = 16

Request = tuple[str, Json]
"""A statement's name, and its values."""

SCOPES: Request = "scopes", {}


def table_names(keyspace: str, prefix: str) -> dict[str, str]:
    return {table: f'"{keyspace}".{prefix}{table}' for table in _TABLES}


def statements(keyspace: str, prefix: str) -> dict[str, str]:
    names = table_names(keyspace, prefix)
    return {name: text.format_map(names) for name, text in _STATEMENTS.items()}


def set_up(keyspace: str, prefix: str) -> list[str]:
    names = table_names(keyspace, prefix)
    return [
        *(f"CREATE TABLE IF NOT EXISTS {names[table]} {shape}" for table, shape in _TABLES.items()),
        f"CREATE INDEX IF NOT EXISTS {prefix}heads_scope ON {names['heads']} (scope)",
        f"INSERT INTO {names['layout']} (name, version) VALUES ('layout', {LAYOUT}) IF NOT EXISTS",
    ]


def buckets(first: int, stop: int) -> range:
    """Return the buckets that hold the positions from `first` up to `stop`."""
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
        "head": pack_head(head),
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
    """Drop a log's buckets: those that its marks name, and those of an attempt that came late."""
    marked = {position // _BUCKET_POSITIONS for position in marks}
    for bucket in sorted(marked.union(buckets(attempt.first, attempt.stop))):
        yield "drop_bucket", {"life": attempt.life, "bucket": bucket}


def _scope_of(tenant: str, kind: str) -> bytes:
    return to_bytes(to_json([tenant, kind]))


def _shard_of(name: bytes) -> int:
    return name[0] % _SHARDS


def _at(life: int, position: int) -> Json:
    return {"life": life, "bucket": position // _BUCKET_POSITIONS, "position": position}


def _fields(source: Attempt | Head, *names: str) -> Json:
    return {name: getattr(source, name) for name in names}
