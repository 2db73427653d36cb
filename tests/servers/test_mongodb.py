"""What is special to MongoDB, and the logic that it shares with Cassandra.

A writer that is killed or held up is played by taking a commit's steps one at a time.
"""

import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from memory_core.engine import new_version
from memory_core.errors import NewerDataError
from memory_core.stores import Entry, Head, Key, mongodb, open_store
from memory_core.stores.address import read_address
from memory_core.stores.nosql import digest
from memory_core.stores.staged import Attempt, split_entries

pytestmark = pytest.mark.stores("mongodb", "mongodb-replica")

KEY = Key("", "conversation", "a")
NAME = digest(*KEY)


@pytest.fixture
def store(store_url):
    with closing(mongodb.connect(read_address(store_url))) as store:
        yield store


@pytest.fixture
def database(server):
    import pymongo

    with pymongo.MongoClient(server.url()) as client:
        yield client.chat


@pytest.fixture
def documents(database, prefix):
    return lambda: [x for name in ("heads", "entries") for x in database[prefix + name].find()]


@pytest.fixture
def tidy(store_url):
    """Another instance, which clears up when it is first used."""

    def tidy():
        with closing(open_store(store_url)) as other:
            other.expired(*KEY[:2], 0, 1)

    return tidy


def proposal(old, *seqs, body=b"won"):
    version, first = new_version(), old.length if old else 0
    head = Head(KEY, old.origin if old else version, version, first + len(seqs), 0, b"")
    entries = [Entry(first + n, seq, body) for n, seq in enumerate(seqs)]
    return head, entries, old and old.version


def commit(store, old, *seqs):
    made = proposal(old, *seqs)
    assert store.commit(*made)
    return made[0]


def staged(store, row, made, age=0):
    """Writes the pieces of a commit that saw this row, and stops before its head."""
    head, entries, _ = made
    places = entries[0].position, head.length
    attempt = Attempt(NAME, row.life, head.version, row.version, *places, int(time.time()) - age)
    store.backend.stage(attempt, split_entries(attempt, entries, 2))
    return attempt


def test_a_deleted_log_leaves_nothing(store, documents):
    head = commit(store, commit(store, None, *range(2500)), 2500)
    staged(store, store.backend.row(NAME), proposal(head, 2501))
    store.delete(KEY)
    assert documents() == []


@pytest.mark.parametrize("is_late", [False, True])
def test_a_losers_entries_are_invisible_and_cleared_up(store, documents, tidy, is_late):
    first = commit(store, None, 0)
    row, loser = store.backend.row(NAME), proposal(first, 10, 11, 12, 13, 99, body=b"lost")
    if not is_late:
        staged(store, row, loser)
    second = commit(store, first, 10, 20)
    last = commit(store, commit(store, second, 30), 40)
    if is_late:
        staged(store, row, loser)
    ranges = {(0, None): [0, 10, 20, 30, 40], (13, 14): [10], (0, 35): [0, 10, 20, 30]}
    for bounds, seqs in {**ranges, (100, None): [40], (20, 21): [20]}.items():
        assert store.read(last, *bounds) == [Entry(seq // 10, seq, b"won") for seq in seqs]
    assert [entry.body for entry in store.read(second)] == [b"won"] * 3
    assert not store.commit(*loser)
    tidy()
    assert [x["body"] for x in documents() if "part" in x] == [b"won"] * 5


def test_a_commit_that_is_held_up_keeps_its_entries_and_lands_once(store, documents, tidy):
    made = proposal(commit(store, None, 0), 1, body=b"slow")
    attempt = staged(store, store.backend.row(NAME), made, age=10**6)
    tidy()
    assert store.backend.swap(attempt, made[0])
    last = commit(store, made[0], 2)
    tidy()
    assert store.commit(*made)
    assert not store.backend.swap(attempt, made[0])
    assert [entry.body for entry in store.read(last)] == [b"won", b"slow", b"won"]
    assert not any("pending" in each for each in documents())


def test_an_abandoned_first_commit_is_erased_and_can_then_never_land(store, documents, tidy):
    assert store.backend.reserve(NAME, 7)
    made = proposal(None, 0)
    attempt = staged(store, store.backend.row(NAME), made, age=10**6)
    assert (store.head(KEY), store.scopes()) == (None, [])
    tidy()
    assert documents() == []
    assert not store.backend.swap(attempt, made[0])


def test_entries_that_arrive_after_a_delete_are_erased(store, documents, tidy):
    old, row = commit(store, None, 0), store.backend.row(NAME)
    store.delete(KEY)
    new = commit(store, None, 0)
    staged(store, row, proposal(old, 1, body=b"late"))
    tidy()
    assert store.read(new) == [Entry(0, 0, b"won")]
    assert len(documents()) == 2


@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_delete_that_was_cut_off_is_finished(store, documents, tidy, is_repeated):
    head, life = commit(store, None, 0, 1), store.backend.row(NAME).life
    store.backend.stage(Attempt(NAME, life, 1, None, 0, 0, 0), ())
    tidy()
    assert len(store.read(head)) == 2
    store.backend.remove(NAME, life, None)
    assert store.read(head) == []
    store.delete(KEY) if is_repeated else tidy()
    assert documents() == []


def test_no_request_of_a_turn_examines_the_whole_log(store, database, prefix):
    head = commit(store, None, *range(3000))
    database.command("profile", 2)
    try:
        store.read(commit(store, head, 3000), 1500, 1502)
        store.expired(*KEY[:2], 0, 1)
        store.backend.attempts()
    finally:
        database.command("profile", 0)
    requests = list(database.system.profile.find({"ns": f"chat.{prefix}entries"}))
    assert len(requests) > 4
    assert max(x.get(name, 0) for x in requests for name in ("keysExamined", "docsExamined")) < 10


@contextmanager
def journal_paused(database):
    """While this lasts no write reaches the disk, so a crash would lose whatever is written."""
    command, name = database.client.admin.command, "pauseJournalFlusherBeforeFlush"
    entered = command("configureFailPoint", name, mode="alwaysOn")["count"]
    try:
        command("waitForFailPoint", name, timesEntered=entered + 1, maxTimeMS=60_000)
        yield
    finally:
        command("configureFailPoint", name, mode="off")


def is_acknowledged(write):
    import pymongo

    try:
        with pymongo.timeout(1):
            return write()
    except pymongo.errors.PyMongoError as error:
        if not error.timeout:
            raise
        return False


@pytest.mark.parametrize("query", ["", "&w=majority", "&W=majority&journal=true", "&w=1"])
def test_no_commit_is_acknowledged_before_it_is_in_the_journal(store_url, database, query):
    with closing(mongodb.connect(read_address(store_url + query))) as store:
        made = proposal(commit(store, None, 0), 1)
        attempt = staged(store, store.backend.row(NAME), made)
        with journal_paused(database):
            assert not is_acknowledged(lambda: store.backend.swap(attempt, made[0]))


def test_a_repeated_commit_that_finds_its_own_head_still_waits_for_the_journal(
    store, database, prefix, monkeypatch
):
    import pymongo

    made, swap = proposal(commit(store, None, 0), 1), store.backend.swap
    unjournalled = database.with_options(write_concern=pymongo.WriteConcern(w=1, j=False))
    hasty = type(store.backend)(unjournalled, prefix)

    def swap_and_time_out(*arguments):
        stalled.enter_context(journal_paused(database))
        assert hasty.swap(*arguments)
        raise pymongo.errors.NetworkTimeout

    with ExitStack() as stalled:
        monkeypatch.setattr(store.backend, "swap", swap_and_time_out)
        assert not is_acknowledged(lambda: store.commit(*made))
        monkeypatch.setattr(store.backend, "swap", swap)
        assert not is_acknowledged(lambda: store.commit(*made))
    assert store.commit(*made)
    assert [entry.seq for entry in store.read(store.head(KEY))] == [0, 1]


@pytest.mark.parametrize(
    ("query", "alone", "replicated"),
    [
        ("", {"w": 1, "j": True}, {"w": "majority", "j": True}),
        ("&w=majority&journal=false", {"w": 1, "j": False}, {"w": "majority", "j": False}),
        (
            "&w=majority&wTimeoutMS=9000",
            {"w": 1, "j": True, "wtimeout": 9000},
            {"w": "majority", "j": True, "wtimeout": 9000},
        ),
        ("&w=1&fsync=true", {"w": 1, "fsync": True}, {"w": 1, "fsync": True}),
    ],
)
def test_only_a_standalone_server_gives_up_the_majority(
    server, store_url, query, alone, replicated
):
    with closing(mongodb.connect(read_address(store_url + query))) as store:
        commit(store, None, 0)
        wanted = alone if server.name == "mongodb" else replicated
        assert store.backend._heads.write_concern.document == wanted


def test_a_newer_layout_is_refused_untouched(database, prefix, store_url):
    database[f"{prefix}layout"].insert_one({"_id": "layout", "version": 2})
    with pytest.raises(NewerDataError, match="layout 2"):
        open_store(store_url)
    assert [x for x in database.list_collection_names() if prefix in x] == [f"{prefix}layout"]
