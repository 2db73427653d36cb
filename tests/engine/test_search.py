import json
import sqlite3
from contextlib import closing

import pytest

from memory_core import InvalidInput, Memory
from memory_core.engine.read import search
from tests.talk import assistant, call, result, system, turns, user


def places(hits):
    return [hit.message.seq for hit in hits]


def test_it_finds_evicted_messages_calls_and_results(memory):
    chat = memory.conversation("c", "window:max_messages=2", owner="k")
    chat.add(user("Order 48213"), call("a", arguments='{"id": 48213}'), result("a", "48213 sent"))
    chat.add(assistant(), *turns(3))
    chat.clear()
    hits = memory.search("48213")
    assert [(hit.conversation, hit.message) for hit in hits] == [
        ("c", m) for m in chat.history()[:3]
    ]
    assert places(memory.search("48213", role=["tool", "user"], owner="k")) == [0, 2]
    assert memory.search("48213", owner="K") == memory.search(conversation="other") == []


@pytest.mark.parametrize("wanted", ["青岛", "CAFÉ 😀", 'say "hi" twice', "a/b"])
def test_it_finds_what_calls_and_results_hold_as_escapes(wanted, memory):
    held = json.dumps({"at": '青岛 café 😀 say "hi"\ntwice a/b'}).replace("/", "\\/")
    chat = memory.conversation("c")
    chat.add(user(held), call("a", arguments=held), result("a", f"Cut short: {held[:-2]}"))
    assert places(memory.search(wanted)) == [1, 2]


def test_escapes_are_found_in_json_within_json_and_also_as_they_are_written(memory):
    nested = json.dumps({"body": json.dumps("青岛"), "path": "C:\\new"})
    memory.conversation("c").add(user(), call("a"), result("a", nested))
    for wanted in ("青岛", "u9752", "C:\\new"):
        assert places(memory.search(wanted)) == [2]


def test_developer_counts_as_system(memory):
    memory.conversation("c").add(system(), {"role": "developer", "content": "x"}, user())
    assert places(memory.search(role="system")) == [0, 1]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ({"metadata": {"v": 1}}, [0, 1]),
        ({"metadata": {"v": True}}, [2]),
        ({"metadata": {"v": "1"}}, [3]),
        ({"metadata": {"v": None}}, [4]),
        ({"metadata": {"v.a": [2]}}, [5]),
        ({"metadata_text": {"v": "1"}}, [3]),
        ({"metadata_range": {"v": (None, 1)}}, [0, 1]),
        ({"metadata_range": {"v": (2**70, None)}}, [6]),
    ],
)
def test_metadata_is_compared_by_type(memory, query, wanted):
    chat = memory.conversation("c")
    for value in (1, 1.0, True, "1", None, {"a": [2]}, 2**70):
        chat.add(user(), metadata={"v": value})
    chat.add(user())
    assert places(memory.search(**query)) == wanted


def test_pages_join_up_across_stretches_of_the_log(memory, monkeypatch):
    monkeypatch.setattr(search, "_MESSAGES_A_READ", 50)
    memory.conversation("c").add(turns(120))
    pages = [memory.search(limit=70, offset=offset) for offset in range(0, 280, 70)]
    assert [seq for page in pages for seq in places(page)] == list(range(240))
    assert len(memory.search(limit=None)) == 240


def test_a_damaged_head_hides_no_message(url, tmp_path):
    with Memory(url) as memory:
        memory.conversation("c").add(turns(2))
    with closing(sqlite3.connect(tmp_path / "chat.db")) as connection, connection:
        connection.execute("UPDATE memory_heads SET body = 'x'")
    with Memory(url) as memory:
        assert places(memory.search("u")) == [0, 2]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"text": 48213}, "must be text"),
        ({"role": "human"}, "no role 'human'"),
        ({"since": "last week"}, "last week"),
        ({"metadata": "topic"}, "takes a dict"),
        ({"metadata_range": {"n": 5}}, "A range is"),
        ({"limit": -1}, "from 0 up"),
        ({"conversation": ""}, "1 to 256"),
        ({"owner": 7}, "must be text"),
    ],
)
def test_a_bad_query_is_refused_even_by_an_empty_store(query, words):
    with pytest.raises(InvalidInput, match=words):
        Memory().search(**query)
