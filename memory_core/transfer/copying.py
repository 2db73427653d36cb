"""Copy every log of one store to another, byte for byte, apart from what has expired."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

from memory_core.engine import decode_profile
from memory_core.errors import StoreError
from memory_core.stores import Entry, Head, Key, Store
from memory_core.stores.scoped import SCRATCH

Outcome = Literal["copied", "caught_up", "already_there", "ahead", "gone", "expired", "conflict"]


class CopyResult(NamedTuple):
    outcomes: Counter[tuple[str, Outcome]]
    """How many logs had each outcome, by their kind."""
    conflicts: list[Key]
    """The keys under which the target has something else, which was left as it is."""
    changed: int
    """How many logs of the source were written, added or deleted after they were read."""
    size: int
    """The bytes that were verified."""


def copy_store(
    source: Store, target: Store, progress: Callable[[int, int], object] = lambda *_: None
) -> CopyResult:
    """Copy each log in one commit, then read it back and compare. The source is only read.

    Running it again adds what is new, also to a log that has grown. `progress` is given the number
    of logs done, and the total.
    """
    listed = _versions(source)
    outcomes, conflicts, size = Counter[tuple[str, Outcome]](), [], 0
    seen: dict[Key, int] = {}
    expired: set[int] = set()
    for done, key in enumerate(listed):
        progress(done, len(listed))
        outcome: Outcome = "gone"
        head = source.head(key)
        if head and _has_expired(head):
            expired.add(head.origin)
        unexpired = head and _unexpired_part(head, expired)
        if head and not unexpired:
            seen[key], outcome = head.version, "expired"
        elif unexpired and (entries := _read_all(source, unexpired)):
            seen[key], outcome = unexpired.version, _copy(unexpired, entries, target, expired)
            if outcome == "conflict":
                conflicts.append(key)
            else:
                size += sum(len(bytes(each.body)) for each in entries)
        outcomes[key.kind, outcome] += 1
    progress(len(listed), len(listed))
    now = _versions(source)
    changed = sum(now.get(key) != seen.get(key) for key in {*now, *seen})
    return CopyResult(outcomes, conflicts, changed, size)


def _versions(store: Store) -> dict[Key, int]:
    """Return each log's version, with conversations before the profiles that quote them."""
    scopes = sorted(pair for pair in store.scopes() if not pair[0].startswith(SCRATCH))
    return {head.key: head.version for scope in scopes for head in store.heads(*scope)}


def _has_expired(head: Head) -> bool:
    """Tell whether it is an expired conversation.

    An expired visit is still copied, since it is what gets a visitor's data erased.
    """
    is_due = head.expires_at is not None and head.expires_at <= time.time_ns() // 1000
    return is_due and head.key.kind == "conversation"


def _unexpired_part(head: Head, expired: set[int]) -> Head | None:
    """Return the head without what has expired, or None if nothing is left.

    `expired` holds the origins of expired conversations, whose lines a profile may still have.
    """
    if head.origin in expired:
        return None
    if head.key.kind != "profile" or not expired or not (stored := decode_profile(head.body)):
        return _with_bytes(head)
    items = tuple(i for i in stored.items if not (i.source and i.source.origin in expired))
    if items == stored.items:
        return _with_bytes(head)
    return head._replace(body=bytes(stored._replace(items=items))) if items else None


def _copy(head: Head, entries: list[Entry], target: Store, expired: set[int]) -> Outcome:
    there = target.head(head.key)
    held = _read_all(target, there) if there else []
    if there is None:
        landed = target.commit(head, entries, None)
    elif there.origin != head.origin or held[: len(entries)] != entries[: len(held)]:
        return "conflict"
    elif len(held) > len(entries):
        return "ahead"
    elif len(held) == len(entries):
        return "already_there" if _unexpired_part(there, expired) == head else "conflict"
    else:
        landed = target.commit(head, entries[len(held) :], there.version)
    if not landed:
        return "conflict"
    # A writer may have gone on with it at once, and then only its entries can be compared.
    after = target.head(head.key)
    is_whole = after and (after.version != head.version or _with_bytes(after) == head)
    if not (is_whole and _read_all(target, head) == entries):
        raise StoreError(
            f"The copy of {head.key.id!r} does not read back as it was written, so the copy has "
            "stopped. The source is untouched."
        )
    return "copied" if there is None else "caught_up"


def _read_all(store: Store, head: Head) -> list[Entry]:
    return [each._replace(body=bytes(each.body)) for each in store.read(head)]


def _with_bytes(head: Head) -> Head:
    return head._replace(body=bytes(head.body))
