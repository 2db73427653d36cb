from contextlib import closing

import pytest

from memory_core import Memory
from memory_core.stores import open_store
from memory_core.transfer.copying import copy_store
from tests.talk import assistant, call, result, small_talk, told, user
from tests.test_cli import run


def fill(memory):
    klaus = memory.conversation("klaus", "hybrid:max_tokens=300,profile=true", owner="Klaus")
    klaus.add([*told("My name is Klaus."), *small_talk(12)])
    klaus.pin(2)
    odd = [user("😀 你好 \0 \ud800"), call("c1"), result("c1"), assistant()]
    for id in ("alice", "Alice", "alice ", "爱丽丝"):
        memory.conversation(id).add(odd, metadata={"id": id})
    memory.conversation("long", "window:max_messages=6").add(small_talk(300))


def everything(store):
    memory = Memory(store)
    chats = [
        (x.id, x.policy, x.history(), x.window(), x.evictions(), x.summaries(), x.steps())
        for x in memory.conversations()
    ]
    expiries = [head.expires_at for head in store.heads("", "conversation")]
    return chats, expiries, memory.profile("Klaus").lines()


def test_everything_survives_the_way_there_and_back(store_url, url, tmp_path):
    with Memory(url, ttl="30d") as memory:
        fill(memory)
    with (
        closing(open_store(url)) as first,
        closing(open_store(store_url)) as there,
        closing(open_store(f"sqlite:///{tmp_path / 'back.db'}")) as back,
    ):
        wanted = everything(first)
        assert all(wanted)
        copy_store(first, there)
        assert everything(there) == wanted

        Memory(first).conversation("long").add(told("Since the first copy."))
        assert copy_store(first, there).outcomes["conversation", "caught_up"] == 1
        Memory(there).conversation("klaus").add(told("Said on the server."))
        assert copy_store(there, back).conflicts == []
        assert everything(back) == everything(there)
        assert len(Memory(back).search("Since the first copy")) == 1


@pytest.mark.stores("postgresql")
def test_the_command_sets_up_nothing_in_a_mistyped_source(server, url):
    done = run("copy", server.url(prefix="typo_"), url)
    assert (done.returncode, b"memory-lab schema" in done.stderr) == (2, True)
    with Memory(server.url(prefix="meant_")) as memory:
        memory.conversation("c").add({"role": "user", "content": "Hello"})
    assert b"1 conversation: 1 copied." in run("copy", server.url(prefix="meant_"), url).stdout
