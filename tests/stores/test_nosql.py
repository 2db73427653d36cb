"""The parts of the Redis, MongoDB, Neo4j and Cassandra stores that need no server."""

from hypothesis import given
from hypothesis import strategies as st

from memory_core.engine import frame
from memory_core.stores import Entry, Head, InMemoryStore, Key
from memory_core.stores.neo4j.store import message_nodes
from memory_core.stores.nosql import from_sortable, pack_head, sortable, unpack_head
from memory_core.stores.staged import Attempt, join_pieces, select_range, split_entries

KEY = Key("", "conversation", "a")
NUMBERS = st.integers(-(2**63), 2**63 - 1)


@given(NUMBERS, NUMBERS)
def test_numbers_sort_as_text_and_come_back(a, b):
    assert (sortable(a) < sortable(b), from_sortable(sortable(a))) == (a < b, a)


def test_a_packed_head_comes_back_exactly():
    head = Head(Key("\n", "\0", "\ud83d\ude00"), 2**63 - 1, 1, 2, -3, b"\n\xff", "\ud800", "")
    assert unpack_head(pack_head(head)) == head


@given(st.lists(st.binary(max_size=9), min_size=1, max_size=5), st.randoms())
def test_pieces_in_any_order_among_a_rivals_give_the_winners_entries(bodies, random):
    entries = [Entry(n, n, body) for n, body in enumerate(bodies)]
    won = Attempt(b"", 0, 5, 0, 0, len(entries), 0)
    pieces = [
        *split_entries(won, entries, 2),
        *split_entries(won._replace(version=4), [Entry(0, 0, b"lost")], 2),
    ]
    random.shuffle(pieces)
    assert join_pieces(pieces, lambda version, _: version == 5) == entries


@given(st.lists(st.integers(0, 9)), st.integers(0, 10), st.none() | st.integers(0, 10), st.data())
def test_any_run_gives_the_right_cover_or_asks_for_more(seqs, start, stop, data):
    entries = [Entry(n, seq, b"") for n, seq in enumerate(sorted([0, *seqs]))]
    store, head = InMemoryStore(), Head(KEY, 1, 1, len(entries), 0, b"")
    store.commit(head, entries, None)
    wanted = store.read(head, start, stop)
    first = data.draw(st.integers(0, len(entries) - 1))
    last = data.draw(st.integers(first + 1, len(entries)))
    run = entries[first:last]
    assert select_range(run, start, stop, first == 0, last == len(entries)) in (wanted, None)
    assert select_range(entries, start, stop, True, True) == wanted


def test_only_sound_message_records_are_shown_in_the_graph():
    def line(seq, message):
        return frame("m", [seq, 1, 0, 5, 7, message])

    sound = line(3, {"role": "user", "content": [{"type": "text", "text": "Hi"}]})
    others = [b"", b"\xff" * 30, sound[:-1], frame("m", []), frame("left", [1]), line(1, None)]
    others += [line(2**63, {"role": "user"}), line(1, {"role": "user", "content": 5})]
    assert list(message_nodes(b"\n".join([*others, sound]))) == [
        {"seq": 3, "turn": 1, "tokens": 7, "created_at": 5, "role": "user", "text": "Hi"}
    ]
