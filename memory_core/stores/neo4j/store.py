"""Logs as a graph: `(:Message)-[:IN]->(:Conversation)` and `(:Message)-[:NEXT]->(:Message)`.

The exact bytes are in `Entry` nodes, whose `place` is life, seq, position and part.
"""

import json
import re
import secrets
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from neo4j.exceptions import ConstraintError

from memory_core.json_data import Json, encodable, from_bytes, to_bytes, to_json
from memory_core.messages import text_of
from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.neo4j.cypher import Cypher
from memory_core.stores.neo4j.session import Session
from memory_core.stores.nosql import digest, from_sortable, pack_head, sortable, unpack_head

# ArcadeDB takes no request over 16 MB, and each must be answered before its deadline.
_PART_BYTES = 2 * 1024 * 1024
_BATCH_BYTES = 4 * 1024 * 1024
_BATCH_NODES = 500
_LIFE_DIGITS = 16
_AFTER = "g"  # Sorts after every hex digit.
_LARGEST_LIMIT = 1_000_000  # ArcadeDB sets aside room for as many rows as a sort's LIMIT names.
_CLEANUP_SECONDS = 60

_MAX_PREVIEW = 10_000
_MESSAGE = re.compile(rb'\[[12],"m",')


class Neo4jStore:
    """A `Store` that also copies each message into a node, for viewing in a graph browser."""

    def __init__(self, session: Session, cypher: Cypher) -> None:
        self._session, self._run, self._cypher = session, session.run, cypher
        self._next_cleanup = time.monotonic()

    def head(self, key: Key) -> Head | None:
        return next(iter(self._heads(self._cypher.head, name=_name(*key))), None)

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        cypher, shared = self._cypher, {"name": _name(*head.key), "version": head.version}
        first, *rest = ({**shared, **batch} for batch in _write_batches(entries))
        first["head"] = _head_properties(head, entries[-1].seq)
        if expected is None:
            statement, first["life"] = cypher.create_log, secrets.token_hex(_LIFE_DIGITS // 2)
        else:
            statement, first["expected"] = cypher.append_commit, expected
        with suppress(ConstraintError):  # A rival made the conversation first.
            if rest:
                steps = [(statement, first), *((cypher.append_batch, batch) for batch in rest)]
                has_landed = self._session.run_transaction(steps)
            else:
                has_landed = any(count for (count,) in self._run(statement, **first))
            if has_landed:
                self._clean_up_if_due()
                return True
        place = _place(entries[0], 0)
        return [head.version] in self._run(cypher.version_at, name=shared["name"], place=place)

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        if (log := self._find_log(head)) is None:
            return []
        life, last_seq = log
        # Neo4j shows a commit's properties a moment before its indexes list the new nodes.
        for pause in (0.01, 0.1, 0):
            places = self._places(head, life, min(start, last_seq), stop)
            is_short = not places or _parse_place(places[-1])[0] < head.length - 1
            if not is_short or (stop is not None and stop <= last_seq):
                break
            time.sleep(pause)
        bodies: dict[str, bytes] = {}
        for batch in _read_batches(places):
            bodies.update((at, body) for at, body in self._run(self._cypher.bodies, places=batch))
        # A delete empties the conversation's node first, so if that is whole, so was the rest.
        if (log := self._find_log(head)) is None or log[0] != life:
            return []
        return [
            Entry(*at, b"".join(bodies.get(place) or b"" for place in parts))
            for at, parts in groupby(places, key=_parse_place)
        ]

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        scope = _name(tenant, kind)
        bounds = {"low": scope, "high": scope + _AFTER}
        if limit is None or offset + limit > _LARGEST_LIMIT:
            return self._heads(self._cypher.heads, **bounds)[offset:][:limit]
        return self._heads(self._cypher.page, **bounds, offset=offset, limit=limit) if limit else []

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        self._clean_up_if_due()
        scope = _name(tenant, kind)
        high = scope + sortable(now + 1)
        heads = self._heads(self._cypher.expired, low=scope, high=high, limit=limit)
        # One may have been renewed since the index was read.
        return [head for head in heads if head.expires_at is not None and head.expires_at <= now]

    def scopes(self) -> list[tuple[str, str]]:
        found = (from_bytes(bytes.fromhex(scope)) for (scope,) in self._run(self._cypher.scopes))
        return [(tenant, kind) for tenant, kind in map(json.loads, found)]

    def delete(self, key: Key, expected: int | None = None) -> None:
        self._run(self._cypher.delete, name=_name(*key), expected=expected)
        self._erase(_name(*key))

    def close(self) -> None:
        self._session.close()

    def _heads(self, statement: str, **parameters: object) -> list[Head]:
        heads = (unpack_head(stored) for (stored,) in self._run(statement, **parameters) if stored)
        # A head that is written meanwhile moves in the index, so a scan may meet it twice.
        return list({head.key: head for head in heads}.values())

    def _find_log(self, head: Head) -> tuple[str, int] | None:
        """Return a log's life and its last entry's seq, or None if it has been deleted."""
        for life, origin, last_seq in self._run(self._cypher.log, name=_name(*head.key)):
            if origin == head.origin and life and last_seq is not None:
                return life, last_seq
        return None

    def _places(self, head: Head, life: str, start: int, stop: int | None) -> list[str]:
        """Find the places of the entry parts that cover a range, in order.

        It looks back in growing steps, because ArcadeDB answers ORDER BY with LIMIT by sorting all.
        """
        high = life + (_AFTER if stop is None else sortable(max(stop, start + 1)))
        back = 16
        while True:
            low = max(start - back, 0)
            rows = self._run(self._cypher.places, low=life + sortable(low), high=high)
            seqs = {at: _parse_place(at)[1] for (at,) in rows if _parse_place(at)[0] < head.length}
            floor = max((seq for seq in seqs.values() if seq <= start), default=None)
            if floor is not None or low == 0:
                return sorted(
                    place
                    for place, seq in seqs.items()
                    if seq >= (floor or 0) and (stop is None or seq < stop)
                )
            back *= 16

    def _erase(self, name: str) -> None:
        """Remove what is left of the deleted logs whose names begin with `name`."""
        cypher = self._cypher
        for (erased,) in self._run(cypher.erased, low=name, high=name + _AFTER):
            if erased is None:
                continue  # Someone else has just finished it.
            life = erased[-_LIFE_DIGITS:]
            some = {"low": life, "high": life + _AFTER, "limit": _BATCH_NODES}
            for statement in cypher.erase_some:
                while self._run(statement, **some) == [[_BATCH_NODES]]:
                    pass
            self._run(cypher.erase_last, erased=erased)

    def _clean_up_if_due(self) -> None:
        """Finish the deletes that were cut off."""
        if time.monotonic() >= self._next_cleanup:
            self._next_cleanup = time.monotonic() + _CLEANUP_SECONDS
            with suppress(Exception):  # It is no part of the caller's own work.
                self._erase("")


def message_nodes(body: bytes) -> Iterator[Json]:
    """Yield the properties of a `Message` node for each message in an entry.

    The nodes are only for viewing: the store reads back the entry's own bytes. So whatever is not a
    well-formed message record is skipped.
    """
    for line in body.split(b"\n"):
        if _MESSAGE.match(line, 8) and line[:8] == b"%08x" % zlib.crc32(line[8:]):
            with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
                yield _message_properties(line[8:])


def _name(*parts: str) -> str:
    return digest(*parts).hex()


def _head_properties(head: Head, last_seq: int) -> Json:
    scope, ends = _name(*head.key[:2]), head.expires_at
    readable: Json = encodable({**head.key._asdict(), "title": head.title, "owner": head.owner})
    return {
        **readable,
        "head": pack_head(head),
        "origin": head.origin,
        "version": head.version,
        "last_seq": last_seq,
        "scope": to_bytes(to_json(head.key[:2])).hex(),
        "recent": scope + sortable(-head.updated_at) + sortable(head.origin),
        "due": None if ends is None else scope + sortable(ends),
    }


def _place(entry: Entry, part: int) -> str:
    """Build an entry part's place, without the life, which the server puts in front."""
    return f"{sortable(entry.seq)}{sortable(entry.position)}{part:04x}"


def _parse_place(place: str) -> tuple[int, int]:
    """Return the position and the seq in a place."""
    rest = place[_LIFE_DIGITS:]
    return from_sortable(rest[16:32]), from_sortable(rest[:16])


def _read_batches(places: list[str]) -> Iterator[list[str]]:
    """Group places into reads. A later part is a sign of a large entry, so it ends its batch."""
    batch: list[str] = []
    for place in places:
        batch.append(place)
        if len(batch) == _BATCH_NODES // 5 or not place.endswith("0000"):
            yield batch
            batch = []
    if batch:
        yield batch


def _nodes(entries: Sequence[Entry]) -> Iterator[tuple[str, Json, int]]:
    """Yield each node to create: its list's name, its properties and its rough size in bytes."""
    for entry in entries:
        body = bytes(entry.body)
        for part, at in enumerate(range(0, len(body) or 1, _PART_BYTES)):
            piece = body[at : at + _PART_BYTES]
            yield "entries", {"place": _place(entry, part), "body": piece}, len(piece)
        for node in message_nodes(body):
            yield "messages", {**node, "place": sortable(node["seq"])}, 4 * len(node["text"])


def _write_batches(entries: Sequence[Entry]) -> list[Json]:
    batches: list[Json] = []
    count = size = 0
    for name, properties, weight in _nodes(entries):
        if not batches or count == _BATCH_NODES or size >= _BATCH_BYTES:
            batches.append({"entries": [], "messages": []})
            count = size = 0
        batches[-1][name].append(properties)
        count, size = count + 1, size + weight
    for batch in batches:
        links = [[sortable(row["seq"] - 1), row["place"]] for row in batch["messages"]]
        batch["links"] = links or [[_AFTER, _AFTER]]
    return batches


def _message_properties(payload: bytes) -> Json:
    _, _, seq, turn, _, micros, tokens, message, *_ = json.loads(from_bytes(payload))
    numbers = {"seq": seq, "turn": turn, "tokens": tokens, "created_at": micros}
    role, text = message["role"], text_of(message)
    if not all(type(number) is int and abs(number) < 2**63 for number in numbers.values()):
        raise ValueError
    if not isinstance(role, str) or not isinstance(text, str):
        raise TypeError
    return {**numbers, "role": _preview(role), "text": _preview(text)}


def _preview(text: str) -> str:
    return str(encodable(text if len(text) <= _MAX_PREVIEW else f"{text[:_MAX_PREVIEW]}…"))
