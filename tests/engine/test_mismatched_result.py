import sqlite3
from contextlib import closing

from memory_core import Memory
from memory_core.engine import frame, unframe
from tests.talk import call, result, user


def with_another_id(line):
    tag, fields = unframe(line)
    if tag == "m" and fields[5]["role"] == "tool":
        fields[5]["tool_call_id"] = "another"
    return frame(tag, fields)


def test_a_stored_result_that_answers_no_call_leaves_with_its_round(url, tmp_path):
    with Memory(url) as memory:
        memory.conversation("c").add(user("Look it up"), call("c"), result("c"))
    with closing(sqlite3.connect(tmp_path / "chat.db")) as database, database:
        for row, body in database.execute("SELECT rowid, body FROM memory_entries").fetchall():
            spoilt = b"\n".join(map(with_another_id, body.split(b"\n")))
            database.execute("UPDATE memory_entries SET body = ? WHERE rowid = ?", (spoilt, row))
    with Memory(url) as memory:
        chat = memory.conversation("c")
        chat.send("Well?", lambda _: "Yes")
        assert [message["role"] for message in chat.steps()[-1].prompt.messages] == ["user"] * 2
        assert [(e.seq, e.reason) for e in chat.evictions()] == [
            (1, "unanswered_call"),
            (2, "unanswered_call"),
        ]
