"""A record whose checksum is right, but whose shape is wrong, is damaged like any other."""

import base64
import json
import sqlite3
import tracemalloc
import zlib
from contextlib import closing

import pytest

from memory_core import Memory
from memory_core.engine import listing
from memory_core.engine.log.codec import decode, frame, unframe
from memory_core.engine.log.state import decode_state
from memory_core.transfer import export_lines
from tests.talk import TOOLS, assistant, call, held, reasons, result, system, told, user

HUGE = 10**12


@pytest.fixture
def forge(url):
    """Stores 11 messages, and gives a way to change a field of the first record that starts so."""
    with Memory(url, policy="window:max_messages=9") as memory:
        chat = memory.conversation("c", owner="ann")
        chat.add(system(), *told("My name is Ann."))
        for name in ("one", "two"):
            chat.add(user(name), call("c"), result("c"), assistant(name), tools=TOOLS)
        assert memory.profile("ann").lines()

    def change(start, path, value):
        table = "memory_heads" if start[0] in ("head", "profile") else "memory_entries"
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection, connection:
            line, body = next(
                (line, body)
                for (body,) in connection.execute(f"SELECT body FROM {table}").fetchall()
                for line in body.split(b"\n")
                if unframe(line) and json.loads(line[8:])[1 : 1 + len(start)] == start
            )
            tag, fields = unframe(line)
            holder = fields
            for index in path[:-1]:
                holder = holder[index]
            holder[path[-1]] = value
            changed = body.replace(line, frame(tag, fields))
            connection.execute(f"UPDATE {table} SET body = ? WHERE body = ?", (changed, body))

    return change


@pytest.fixture
def memory(url, forge):
    """However it was damaged, the conversation can be exported and goes on."""
    with Memory(url) as memory:
        yield memory
        for format in ("full", "csv", "markdown"):
            assert list(export_lines(memory, str, format))
        assert memory.conversation("c").send("more", lambda _: "fine").seq == 12


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ([0], None),
        ([1], HUGE),
        ([3], 2**62),
        ([4], "7"),
        ([5, "content"], 7),
        ([5, "content"], [None]),
        ([5, "more"], json.loads("[" * 400 + "]" * 400)),
    ],
)
def test_a_message(forge, memory, path, value):
    forge(["m", 7], path, value)
    assert [m.seq for m in memory.conversation("c").history() if m.damaged] == [7]
    assert [hit.message.seq for hit in memory.search("two")] == [10]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ([1], [[0, HUGE]]),
        ([1], [[0, 2], [0, 2]]),
        ([2], None),
        ([4, 0, 0], "profile"),
        ([4, 0, 3], 9),
    ],
)
def test_a_step(forge, memory, path, value):
    forge(["step", 4], path, value)
    assert [step.seq for step in memory.conversation("c").steps() if step.damaged] == [4]


@pytest.mark.parametrize(("path", "value"), [([0], [[1, HUGE]]), ([3], [None]), ([3], ["x", "y"])])
def test_an_eviction(forge, memory, path, value):
    forge(["left"], path, value)
    assert reasons(memory.conversation("c")) == {1: "damaged", 2: "damaged"}


@pytest.mark.parametrize("text", ["no JSON", "7", 7])
def test_tool_definitions(forge, memory, text):
    forge(["text"], [1], text)
    assert [step.damaged for step in memory.conversation("c").steps()] == [False] + [True] * 4


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ([0], None),
        ([2, 0], HUGE),
        ([2, 1], "3"),
        ([2, 5], 1),
        ([2, 5], HUGE),
        ([6, 0], [[0, HUGE]]),
        ([6, 1], [[1, "mask", 0, 5]]),
        ([6, 1], [[4, "first_parts", 1, 5]]),
        ([6, 2], [[0, HUGE]]),
        ([6, 3], []),
    ],
)
def test_a_head(forge, memory, path, value):
    forge(["head"], path, value)
    assert listing(memory)[0].messages in (0, 11)
    assert len(memory.search("two")) == 2
    assert held(memory.conversation("c")) == [0, *range(3, 11)]


def test_a_head_whose_messages_wait_for_a_summary_that_its_policy_lacks():
    def head(spec):
        window = [[], [], [], {}, 1]
        fields = [spec, "o200k_base", [2, 1, 1, 9, 0, 1], [], [], None, window]
        return decode_state(frame("head", [*fields, ["", 0, "", [[0, 2]]]]))

    assert head("window") is None
    assert head("summary:max_tokens=99,summariser=model")
    assert head("not-installed")


def test_a_false_seq_does_not_lengthen_a_history_whose_head_is_rebuilt(forge, memory):
    forge(["head"], [0], None)
    forge(["m", 2], [0], HUGE)
    assert len(memory.conversation("c").history()) == 11


@pytest.mark.parametrize(("path", "value"), [([0], 7), ([0, 0], []), ([0, 0, 1, 2], -1)])
def test_a_profile(forge, memory, path, value):
    forge(["profile"], path, value)
    assert memory.profile("ann").lines() == []


def test_packed_rows_are_not_inflated_without_end():
    packer, spaces = zlib.compressobj(1), b" " * 2**20
    bomb = b"".join(map(packer.compress, [b"[", *[spaces] * 150, b"]"])) + packer.flush()
    line = frame("step", [1, base64.b85encode(bomb).decode(), 0])
    tracemalloc.start()
    found, (_, peak) = decode(line), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == []
    assert peak < 120 * 2**20
