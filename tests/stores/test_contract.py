"""The one contract that every store keeps."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_core.stores import Entry, Head, Key, Store, open_store

KEY = Key("tenant", "conversation", "id")
_versions = itertools.count(2**62)


@pytest.fixture(params=["memory", "sqlite"])
def store(request, url):
    opened = open_store(url if request.param == "sqlite" else "memory://")
    yield opened
    opened.close()


def proposal(old, *seqs, key=KEY, body=b"entry", **fields):
    """The arguments of a commit that follows the head `old` with an entry at each seq."""
    version, start = next(_versions), old.length if old else 0
    head = Head(key, old.origin if old else version, version, start + len(seqs), 0, b"head")
    entries = [Entry(start + number, seq, body) for number, seq in enumerate(seqs)]
    return head._replace(**fields), entries, old.version if old else None


def commit(store, old, *seqs, **options):
    head, entries, expected = proposal(old, *seqs, **options)
    assert store.commit(head, entries, expected)
    return head


def positions(entries):
    return [entry.position for entry in entries]


def test_an_empty_store(store):
    assert isinstance(store, Store)
    assert store.head(KEY) is None
    assert store.heads("tenant", "conversation") == []
    store.delete(KEY)


def test_heads_and_bodies_come_back_exactly(store):
    body = bytes(range(256)) * 8192
    fields = {"title": "\0你好\ud800", "owner": "Klaus ", "expires_at": 2**60, "updated_at": 7}
    head = commit(store, None, 0, body=body, **fields)
    assert store.head(KEY) == head
    assert store.read(head) == [Entry(0, 0, body)]
    assert store.head(KEY) != commit(store, head, 1) == store.head(KEY)


def test_keys_are_exact_in_every_part(store):
    keys = [KEY._replace(id=id) for id in ("Alice", "alice", "alice ", "\0", "\ud800", "😀" * 256)]
    keys += [KEY, KEY._replace(tenant="Tenant"), KEY._replace(kind="profile")]
    heads = [commit(store, None, 0, key=key) for key in keys]
    assert [store.head(key) for key in keys] == heads
    assert len(store.heads("tenant", "conversation")) == 7


def test_a_stale_commit_changes_nothing(store):
    first = commit(store, None, 0)
    second = commit(store, first, 1)
    assert not store.commit(*proposal(first, 1, body=b"late"))
    assert not store.commit(*proposal(None, 0, body=b"late"))
    assert store.head(KEY) == second
    assert [entry.body for entry in store.read(second)] == [b"entry"] * 2


def test_a_repeated_commit_lands_once_even_after_others(store):
    first = proposal(None, 0)
    second = proposal(first[0], 1, 2)
    assert all(store.commit(*again) for again in (first, first, second, second))
    last = commit(store, second[0], 3)
    assert all(store.commit(*again) for again in (first, second))
    assert store.head(KEY) == last
    assert positions(store.read(last)) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("start", "stop", "expected"),
    [
        (0, None, [0, 1, 2, 3, 4]),
        (0, 2, [0]),
        (1, 3, [0, 1, 2]),
        (2, 3, [1, 2]),
        (9, 10, [1, 2]),
        (10, None, [3, 4]),
        (500, None, [4]),
    ],
)
def test_reading_a_range_gives_the_entries_that_cover_it(store, start, stop, expected):
    head = commit(store, commit(store, None, 0, 2), 2, 10, 11)
    assert positions(store.read(head, start, stop)) == expected


def test_an_old_head_reads_only_what_it_reached(store):
    old = commit(store, None, 0)
    commit(store, old, 1, 2)
    assert positions(store.read(old)) == positions(store.read(old, 2)) == [0]


def test_a_deleted_log_is_never_mistaken_for_its_successor(store):
    other = commit(store, None, 0, key=KEY._replace(id="other"))
    old = commit(store, None, *range(250))
    store.delete(KEY)
    assert not store.commit(*proposal(old, 250))
    new = commit(store, None, 0)
    assert not store.commit(*proposal(old, 250))
    assert store.read(old) == []
    assert positions(store.read(new)) == positions(store.read(other)) == [0]


def test_listing_is_newest_first_and_paged(store):
    for number in (2, 0, 4, 1, 3):
        commit(store, None, 0, key=KEY._replace(id=str(number)), updated_at=number)
    pages = [store.heads("tenant", "conversation", 2, offset) for offset in (0, 2, 4, 6)]
    assert ["".join(head.key.id for head in page) for page in pages] == ["43", "21", "0", ""]
    assert len(store.heads("tenant", "conversation", offset=1)) == 4


def test_of_racing_commits_exactly_one_wins(store):
    head = None
    with ThreadPoolExecutor(8) as threads:
        for seq in range(10):
            rivals = [proposal(head, seq, seq) for _ in range(8)]
            assert sum(threads.map(lambda rival: store.commit(*rival), rivals)) == 1
            head = store.head(KEY)
    assert positions(store.read(head)) == list(range(20))
