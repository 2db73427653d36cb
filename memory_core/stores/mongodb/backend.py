"""The staged store's rows and pieces as MongoDB documents. Nothing here needs a transaction."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from bson import Int64
from pymongo import WriteConcern
from pymongo.database import Database
from pymongo.errors import BulkWriteError, DuplicateKeyError

from memory_core.json_data import Json, encodable, from_bytes, to_bytes
from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.staged import Attempt, Piece, Row, StagedStore

_DUPLICATE = 11000
# So that no one request of a large commit or delete outlasts the wait for its answer.
_BATCH_PIECES = 2000
_BATCH_BYTES = 16 * 1024 * 1024


class MongoBackend:
    """A `StagedBackend` on two collections, one of heads and one of pieces.

    An attempt's note is a field of each of its pieces, so the two arrive together.
    """

    part_bytes = 4 * 1024 * 1024

    def __init__(self, database: Database[Json], prefix: str) -> None:
        self._client = database.client
        self._heads, self._entries = database[f"{prefix}heads"], database[f"{prefix}entries"]
        # If a crash brings a note back, it is only settled again.
        self._unreplicated = self._entries.with_options(write_concern=WriteConcern(w=1))

    def row(self, name: bytes) -> Row | None:
        found = self._heads.find_one({"_id": name})
        if found is None:
            return None
        return Row(found["life"], found["version"], _head_from(found) if "body" in found else None)

    def reserve(self, name: bytes, life: int) -> bool:
        try:
            self._heads.insert_one({"_id": name, "life": life, "version": life})
        except DuplicateKeyError:
            return False
        return True

    def swap(self, attempt: Attempt, head: Head) -> bool:
        fields = {**head.key._asdict(), **head._asdict(), "body": bytes(head.body)}
        document = {name: _to_bson(value) for name, value in fields.items() if name != "key"}
        old = {"_id": attempt.name, "life": attempt.life, "version": attempt.parent}
        return self._heads.replace_one(old, {"life": attempt.life, **document}).matched_count == 1

    def remove(self, name: bytes, life: int, version: int | None) -> None:
        wanted = {} if version is None else {"version": version}
        self._heads.delete_one({"_id": name, "life": life, **wanted})

    def stage(self, attempt: Attempt, pieces: Iterable[Piece]) -> None:
        note = attempt._asdict()
        if attempt.first == attempt.stop:
            self._insert([{"_id": _note_id(attempt), "pending": note}])
        batch: list[Json] = []
        size, shared = 0, {"life": attempt.life, "parent": attempt.parent, "pending": note}
        for piece in pieces:
            if len(batch) == _BATCH_PIECES or size >= _BATCH_BYTES:
                self._insert(batch)
                batch, size = [], 0
            id = _piece_id(attempt.life, piece.position, piece.version, piece.part)
            batch.append({"_id": id, **piece._asdict(), **shared})
            size += len(piece.body)
        if batch:
            self._insert(batch)

    def settle(self, attempt: Attempt) -> None:
        for pieces in _batches(attempt):
            self._unreplicated.update_many(pieces, {"$unset": {"pending": ""}})

    def discard(self, attempt: Attempt) -> None:
        for pieces in _batches(attempt) or [{"_id": _note_id(attempt)}]:
            self._entries.delete_many(pieces)

    def erase(self, attempt: Attempt) -> None:
        # Whoever finds a piece with a note on it carries on, so those go last.
        settled = {**_between(attempt.life, 0, 2**63), "pending": {"$exists": False}}
        while ids := [x["_id"] for x in self._entries.find(settled, ["_id"], limit=_BATCH_PIECES)]:
            self._entries.delete_many({"_id": {"$in": ids}})
            if len(ids) < _BATCH_PIECES:
                break
        # And those that were noted a moment ago, and have been settled since.
        self._entries.delete_many(_between(attempt.life, 0, 2**63))
        self.discard(attempt)

    def attempts(self, name: bytes | None = None) -> list[Attempt]:
        noted = {"$match": {"pending.name": name or {"$exists": True}}}
        groups = self._entries.aggregate([noted, {"$group": {"_id": "$pending"}}])
        return [Attempt(**group["_id"]) for group in groups]

    def pieces(self, life: int, first: int, stop: int) -> list[Piece]:
        found = self._entries.find(_between(life, first, stop), batch_size=_BATCH_PIECES)
        return [
            Piece(int(x["position"]), x["version"], x["part"], int(x["seq"]), x["stop"], x["body"])
            for x in found
        ]

    def has_child(self, life: int, position: int, version: int) -> bool:
        wanted = {**_between(life, position, position + 1), "parent": version}
        return self._entries.find_one(wanted, ["_id"]) is not None

    def position_before(self, life: int, seq: int) -> int | None:
        return self._nearest(life, {"$lte": seq}, -1)

    def position_after(self, life: int, seq: int) -> int | None:
        return self._nearest(life, {"$gte": seq}, 1)

    def heads(self, tenant: str, kind: str, limit: int | None, offset: int) -> list[Head]:
        order = [("updated_at", -1), ("origin", 1)]
        found = self._heads.find(_scope(tenant, kind), sort=order, skip=offset, limit=limit or 0)
        # A head that is written meanwhile moves in the index, so a long cursor may meet it twice.
        return list({head.key: head for head in map(_head_from, found)}.values())

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        wanted = {**_scope(tenant, kind), "expires_at": {"$lte": now}}
        return [_head_from(found) for found in self._heads.find(wanted, limit=limit)]

    def scopes(self) -> list[tuple[str, str]]:
        scope = {"tenant": "$tenant", "kind": "$kind"}
        stages: list[Json] = [{"$sort": {"tenant": 1, "kind": 1}}, {"$group": {"_id": scope}}]
        found = (group["_id"] for group in self._heads.aggregate(stages))
        # Rows that are only reserved have neither.
        return [
            (_from_bson(x["tenant"]), _from_bson(x["kind"]))
            for x in found
            if x.get("kind") is not None
        ]

    def wait_for_journal(self) -> None:
        """Wait until all earlier writes are durable, as a write does even if it matches nothing."""
        self._heads.delete_one({"_id": "no head has this id"})

    def close(self) -> None:
        self._client.close()

    def _insert(self, documents: list[Json]) -> None:
        try:
            self._entries.insert_many(documents, ordered=False)
        except BulkWriteError as error:
            # A duplicate is the same piece, from an earlier try.
            codes = {each["code"] for each in error.details["writeErrors"]}
            if codes != {_DUPLICATE} or error.details["writeConcernErrors"]:
                raise

    def _nearest(self, life: int, seqs: Json, direction: int) -> int | None:
        order = [("seq", direction), ("position", direction)]
        found = self._entries.find_one(
            {"life": life, "seq": seqs}, {"position": True, "_id": False}, sort=order
        )
        return int(found["position"]) if found else None


class MongoStore(StagedStore):
    """A `StagedStore` that acknowledges even a repeated commit only once it is in the journal.

    A commit that timed out waiting for the disk is sent again, and may then find its own head:
    a read can see a write that a crash would still undo.
    """

    backend: MongoBackend

    def __init__(self, backend: MongoBackend) -> None:
        super().__init__(backend)
        self._versions_in_doubt: set[int] = set()

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        try:
            has_landed = super().commit(head, entries, expected)
        except Exception:
            self._versions_in_doubt.add(head.version)
            raise
        if has_landed and head.version in self._versions_in_doubt:
            self.backend.wait_for_journal()
        self._versions_in_doubt.discard(head.version)
        return has_landed


def _piece_id(life: int, position: int, version: int = 0, part: int = 0) -> bytes:
    """Build a piece's id. Ids of one length sort by their bytes, so positions are an id range."""
    return struct.pack(">QQQH", life, position, version, part)


def _note_id(attempt: Attempt) -> str:
    """Build the id of a delete's note, which has no piece to carry it."""
    return f"delete {attempt.version}"


def _between(life: int, first: int, stop: int) -> Json:
    return {"_id": {"$gte": _piece_id(life, first), "$lt": _piece_id(life, stop)}}


def _batches(attempt: Attempt) -> list[Json]:
    """Build filters that between them match an attempt's pieces."""
    life, stop = attempt.life, attempt.stop
    return [
        {**_between(life, first, min(first + _BATCH_PIECES, stop)), "version": attempt.version}
        for first in range(attempt.first, stop, _BATCH_PIECES)
    ]


def _scope(tenant: str, kind: str) -> Json:
    return {"tenant": _to_bson(tenant), "kind": _to_bson(kind)}


def _to_bson(value: object) -> object:
    """Keep text readable, unless it has a lone surrogate, which a BSON string cannot hold."""
    return to_bytes(value) if isinstance(value, str) and encodable(value) != value else value


def _from_bson(value: Any) -> Any:
    if isinstance(value, Int64):
        return int(value)
    return from_bytes(value) if isinstance(value, bytes) else value


def _head_from(document: Json) -> Head:
    key = Key(*(_from_bson(document[name]) for name in Key._fields))
    fields = {
        name: _from_bson(document[name]) for name in Head._fields if name not in ("key", "body")
    }
    return Head(key, body=document["body"], **fields)
