"""Contract checks of the `Store` protocol's own methods."""

import random
import reprlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from memory_core.engine import new_version
from memory_core.stores import Entry, Head, Key, Store

_KEY = Key("", "conversation", "id")
_MB = 1024 * 1024

_Proposal = tuple[Head, list[Entry], int | None]

_short = reprlib.Repr()
_short.maxlist = _short.maxtuple = 12
_short.maxother = 80


def expect_equal(what: str, found: object, wanted: object) -> None:
    """Raise an `AssertionError` that says what differed. Unlike `assert`, it works under -O."""
    if found != wanted:
        raise AssertionError(f"{what}: {_short.repr(found)}, not {_short.repr(wanted)}.")


def _proposal(old: Head | None, *seqs: int, entry: bytes = b"entry", **fields: Any) -> _Proposal:
    """Build the arguments of a commit that follows the head `old` with an entry at each seq."""
    version, start = new_version(), old.length if old else 0
    key, origin = (old.key, old.origin) if old else (_KEY, version)
    head = Head(key, origin, version, start + len(seqs), 0, b"head")._replace(**fields)
    entries = [Entry(start + number, seq, entry) for number, seq in enumerate(seqs)]
    return head, entries, old.version if old else None


def _commit(store: Store, old: Head | None, *seqs: int, **options: Any) -> Head:
    proposal = _proposal(old, *seqs, **options)
    expect_equal("A commit on the latest head gave", store.commit(*proposal), True)
    return proposal[0]


def _named(id: str) -> Key:
    return _KEY._replace(id=id)


def _positions(store: Store, head: Head, start: int = 0, stop: int | None = None) -> list[int]:
    return [entry.position for entry in store.read(head, start, stop)]


def _ids(heads: list[Head]) -> str:
    return "".join(head.key.id for head in heads)


def an_empty_store_has_nothing(store: Store) -> None:
    store.delete(_KEY)
    expect_equal("The head", store.head(_KEY), None)
    lists = [store.heads(*_KEY[:2]), store.expired(*_KEY[:2], 2**60, 9)]
    expect_equal("The lists", lists, [[], []])
    expect_equal("The scopes", store.scopes(), [])


def heads_and_bodies_come_back_exactly(store: Store) -> None:
    body = bytes(range(256)) * 4096
    fields = {"title": "\0你好\ud800", "owner": "Klaus ", "expires_at": 2**60 + 1, "body": body}
    head = _commit(store, None, 0, entry=body, updated_at=4_102_444_800_000_001, **fields)
    expect_equal("The head", store.head(_KEY), head)
    expect_equal("The listed head", store.heads(*_KEY[:2]), [head])
    bare = _commit(store, head, 1, entry=b"")
    expect_equal("A head without title, owner and expiry", store.head(_KEY), bare)
    expect_equal("The entries", store.read(bare), [Entry(0, 0, body), Entry(1, 1, b"")])
    longest = _commit(store, bare, 2, title="😀" * 256, owner="😀" * 256)
    expect_equal("A head with the longest names", store.head(_KEY), longest)


def keys_are_exact_in_every_part(store: Store) -> None:
    ids = ("Alice", "alice", "alice ", "alice\0", "é", "e\u0301", "\0", "\ud800", "😀" * 256)
    keys = [_named(id) for id in (*ids, "%_*", "a:b", "{a}", "'\"\\$.", "id")]
    keys += [Key(*parts) for parts in (("T", "k", "id"), ("t", "k", "id"), ("t", "k ", "id"))]
    keys += [Key("t:k", "a", "b"), Key("t", "k:a", "b"), Key("😀" * 40, "😀" * 64, "😀" * 256)]
    heads = [_commit(store, None, 0, key=key) for key in keys]
    expect_equal("The heads", [store.head(key) for key in keys], heads)
    expect_equal("The scopes", sorted(store.scopes()), sorted({key[:2] for key in keys}))
    listed = [head for scope in store.scopes() for head in store.heads(*scope)]
    expect_equal("The listed keys", sorted(head.key for head in listed), sorted(keys))


def a_stale_commit_changes_nothing(store: Store) -> None:
    first = _commit(store, None, 0)
    second = _commit(store, first, 1)
    late = [store.commit(*_proposal(old, 1, 1, entry=b"late")) for old in (first, None)]
    expect_equal("Stale commits gave", late, [False, False])
    expect_equal("The head", store.head(_KEY), second)
    bodies = [entry.body for entry in store.read(_commit(store, second, 2))]
    expect_equal("The entries", bodies, [b"entry"] * 3)


def a_repeated_commit_lands_once_even_after_others(store: Store) -> None:
    first = _proposal(None, 0)
    second = _proposal(first[0], 1, 2)
    landed = [store.commit(*x) for x in (first, first, second, second)]
    expect_equal("Repeats gave", landed, [True] * 4)
    last = _commit(store, second[0], 3)
    expect_equal("Later repeats gave", [store.commit(*x) for x in (first, second)], [True] * 2)
    expect_equal("The head", store.head(_KEY), last)
    expect_equal("The positions", _positions(store, last), [0, 1, 2, 3])


def reading_a_range_gives_the_entries_that_cover_it(store: Store) -> None:
    head = _commit(store, _commit(store, None, 0, 2), 2, 10, 11)
    ranges = {
        (0, None): [0, 1, 2, 3, 4],
        (0, 2): [0],
        (1, 3): [0, 1, 2],
        (2, 3): [1, 2],
        (9, 10): [1, 2],
        (10, None): [3, 4],
        (2**61, None): [4],
    }
    for bounds, wanted in ranges.items():
        expect_equal(f"The positions read for {bounds}", _positions(store, head, *bounds), wanted)


def an_old_head_reads_only_what_it_reached(store: Store) -> None:
    old = _commit(store, None, 0)
    _commit(store, old, 0, 1, 2)
    expect_equal("The positions", [_positions(store, old, start) for start in (0, 2)], [[0], [0]])


def a_deleted_log_is_never_mistaken_for_its_successor(store: Store) -> None:
    other, old = _commit(store, None, 0, key=_named("other")), _commit(store, None, *range(250))
    store.delete(_KEY)
    expect_equal("A commit on a deleted log gave", store.commit(*_proposal(old, 250)), False)
    expect_equal("The deleted log", store.read(old), [])
    new = _commit(store, None, 0)
    expect_equal("A commit on its predecessor gave", store.commit(*_proposal(old, 250)), False)
    expect_equal(
        "The logs", [_positions(store, each) for each in (old, new, other)], [[], [0], [0]]
    )
    for head in (new, other):
        store.delete(head.key)
    expect_equal("The scopes of an emptied store", store.scopes(), [])


def a_delete_can_depend_on_the_version(store: Store) -> None:
    old = _commit(store, None, 0)
    new = _commit(store, old, 1)
    store.delete(_KEY, old.version)
    expect_equal("After a stale delete", (store.head(_KEY), _positions(store, new)), (new, [0, 1]))
    store.delete(_KEY, new.version)
    expect_equal("After a current one", (store.head(_KEY), store.read(new)), (None, []))


def listing_is_newest_first_and_paged(store: Store) -> None:
    heads = {n: _commit(store, None, 0, key=_named(str(n)), updated_at=n) for n in (2, 0, 4, 1, 3)}
    pages = [_ids(store.heads(*_KEY[:2], 2, offset)) for offset in (0, 2, 4, 6)]
    expect_equal("The pages", pages, ["43", "21", "0", ""])
    pages = [_ids(store.heads(*_KEY[:2], limit, 1)) for limit in (0, None)]
    expect_equal("No heads, and the rest", pages, ["", "3210"])
    tied = [_commit(store, each, 1, updated_at=9) for each in heads.values()]
    tied.sort(key=lambda head: head.origin)
    expect_equal("Heads of the same time", store.heads(*_KEY[:2]), tied)


def expired_heads_are_listed(store: Store) -> None:
    ends = {"a": 10, "b": 20, "c": 21, "d": None}
    heads = {id: _commit(store, None, 0, key=_named(id), expires_at=at) for id, at in ends.items()}
    _commit(store, None, 0, key=_KEY._replace(kind="other"), expires_at=1)
    expect_equal("The expired", sorted(store.expired(*_KEY[:2], 20, 9)), [heads["a"], heads["b"]])
    expect_equal("The size of a limited list", len(store.expired(*_KEY[:2], 99, 2)), 2)
    _commit(store, heads["a"], 1, expires_at=500)
    _commit(store, heads["b"], 1)
    store.delete(heads["c"].key)
    expect_equal("The expired, after renewals", store.expired(*_KEY[:2], 99, 9), [])


def of_racing_commits_exactly_one_wins(store: Store) -> None:
    head = None
    with ThreadPoolExecutor(8) as threads:
        for seq in range(10):
            rivals = [_proposal(head, seq, seq, entry=b"%d" % number) for number in range(8)]
            won = list(threads.map(lambda rival: store.commit(*rival), rivals))
            expect_equal("The number of winners", sum(won), 1)
            head, entries, _ = rivals[won.index(True)]
            found = store.head(_KEY), store.read(head, seq)
            expect_equal("The head and entries", found, (head, entries))


def a_delete_and_a_commit_that_race_leave_all_or_nothing(store: Store) -> None:
    with ThreadPoolExecutor(2) as threads:
        for _ in range(10):
            old = _commit(store, None, 0)
            rival = _proposal(old, 1, 2)
            deleting = threads.submit(store.delete, _KEY, old.version)
            landed = store.commit(*rival)
            deleting.result()
            found = store.head(_KEY), _positions(store, rival[0])
            expect_equal("The log", found, (rival[0], [0, 1, 2]) if landed else (None, []))
            store.delete(_KEY)


def one_commit_may_have_ten_thousand_entries(store: Store) -> None:
    head = _commit(store, _commit(store, None, *range(10_000)), 10_000)
    expect_equal("The positions", _positions(store, head), list(range(10_001)))
    expect_equal("Some of them", _positions(store, head, 4095, 4098), [4095, 4096, 4097])


def a_log_may_outgrow_any_document_or_packet(store: Store) -> None:
    """An entry with a message, metadata and a context at their limits is over 16 MB by itself."""
    large = random.Random(0).randbytes(20 * _MB)
    first = _commit(store, None, 0, entry=large)
    head = _commit(store, first, *range(1, 10), entry=large[: 2 * _MB])
    found = [entry.body for entry in store.read(head)]
    expect_equal("The sizes", [len(bytes(each)) for each in found], [20 * _MB, *[2 * _MB] * 9])
    expect_equal("The bodies are whole", found == [large, *[large[: 2 * _MB]] * 9], True)
