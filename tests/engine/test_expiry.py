import threading
from datetime import timedelta

import pytest

from memory_core import InvalidInput, Memory, StoreError, quoting_reader
from memory_core.stores import InMemoryStore, Key
from memory_core.transcripts import read_bytes
from memory_core.transfer import export_one, import_all
from tests.talk import assistant, small_talk, turns, user

DAY = 86_400
PROFILED = "summary:max_tokens=400,profile=true"


class Clock:
    now = 0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store():
    return InMemoryStore()


@pytest.mark.parametrize("ttl", ["30d", "720h", 30 * DAY, timedelta(days=30)])
def test_only_a_write_renews_it(ttl, clock):
    with Memory(clock=clock, ttl=ttl) as memory:
        chat = memory.conversation("c")
        chat.add(turns(1))
        clock.now = 20 * DAY
        chat.add(turns(1))
        clock.now = 50 * DAY - 1
        assert (len(chat.history()), len(chat.prompt("u").messages)) == (4, 5)
        clock.now += 1
        assert chat.history() == []


@pytest.mark.parametrize(
    "look",
    [
        lambda memory, chat: chat.history(),
        lambda memory, chat: chat.window(),
        lambda memory, chat: chat.steps(),
        lambda memory, chat: chat.title,
        lambda memory, chat: chat.prompt("Hello").messages[:-1],
        lambda memory, chat: chat.add(user())[0].seq,
        lambda memory, chat: memory.conversations(),
        lambda memory, chat: memory.search("Klaus"),
        lambda memory, chat: memory.search(conversation="c"),
        lambda memory, chat: memory.profiles(),
        lambda memory, chat: memory.profile("k").lines(),
        lambda memory, chat: (
            "Klaus" in str(memory.conversation("d", owner="k").prompt("Hi").messages)
        ),
    ],
)
def test_nothing_returns_it_afterwards_and_it_is_erased(look, clock, url, tmp_path):
    with Memory(url, PROFILED, clock=clock, ttl="1d") as writer:
        writer.conversation("c", owner="k").add(user("My name is Klaus."), assistant())
        writer.conversation("c").rename("About Klaus")
    with Memory(url, PROFILED, clock=clock) as memory:
        chat = memory.conversation("c")
        assert memory.profile("k").lines()
        assert chat.window()
        clock.now = DAY
        assert not look(memory, chat)
        assert b"Klaus" not in b"".join(path.read_bytes() for path in tmp_path.glob("chat.db*"))


def test_its_lines_read_erased_in_another_conversations_past(store, clock):
    with Memory(store, PROFILED, clock=clock, ttl="1d") as memory:
        memory.conversation("old", owner="k").add(user("My name is Klaus."), assistant())
        clock.now = DAY - 1
        new = memory.conversation("new", owner="k")
        assert "Klaus" in str(new.stream("Hi", quoting_reader).prompt.messages)
        new.send("Hi", quoting_reader)
        clock.now = DAY
        sent = str(new.steps()[0].prompt.messages)
        assert ("erased" in sent, "Klaus" in sent) == (True, False)


def test_its_successor_recalls_nothing_of_it(clock):
    with Memory(policy="recall:max_tokens=200", clock=clock, ttl="1d") as memory:
        chat = memory.conversation("c")
        chat.add(user("My code is QX4471."), assistant(), *small_talk(20))
        assert chat.prompt("What is my code?").recalled
        clock.now = DAY
        chat.add(small_talk(21))
        assert "QX4471" not in str(chat.prompt("What is my code?").messages)


def test_a_reply_that_comes_after_the_end_does_not_bring_it_back(clock):
    with Memory(clock=clock, ttl="1d") as memory:
        chat = memory.conversation("c")
        chat.add(turns(1))
        with pytest.raises(StoreError, match="reply was not stored"):
            chat.send("Hi", lambda _: setattr(clock, "now", DAY) or "Late.")
        assert memory.conversations() == []


def test_a_renewal_that_races_the_erasing_wins(store, clock, monkeypatch):
    early = Memory(store, clock=lambda: DAY - 1).conversation("c")
    with Memory(store, clock=clock, ttl="1d") as memory:
        memory.conversation("c").add(turns(1))
    delete, clock.now = store.delete, DAY
    monkeypatch.setattr(store, "delete", lambda *what: (early.add(turns(1)), delete(*what)))
    assert len(Memory(store, clock=clock).conversation("c").history()) == 4


def test_it_keeps_its_time_to_live_until_given_another(store, clock):
    def ends_after(ttl):
        with Memory(store, clock=clock, ttl=ttl) as memory:
            memory.conversation("c").add(user())
        end = store.head(Key("", "conversation", "c")).expires_at
        return end and end // 10**6 - clock.now

    found = []
    for clock.now, ttl in enumerate((None, "2d", None, "1d", "never", None)):
        found.append(ends_after(ttl))
    assert found == [None, 2 * DAY, 2 * DAY, DAY, None, None]


def test_what_nobody_asks_for_is_erased_in_the_background(store, clock, monkeypatch):
    with Memory(store, clock=clock, ttl="1s") as memory:
        for number in range(250):
            memory.conversation(str(number)).add(user())
        emptied, delete = threading.Event(), store.delete
        monkeypatch.setattr(
            store, "delete", lambda *x: delete(*x) or store.scopes() or emptied.set()
        )
        clock.now = 1
        assert emptied.wait(60)


def test_an_imported_conversation_lives_from_its_import(clock):
    old = Memory(clock=clock).conversation("c")
    old.add(turns(1))
    transcripts, clock.now = read_bytes(export_one(old, "full", print).encode(), "x"), 90 * DAY
    with Memory(clock=clock, ttl="1d") as memory:
        import_all(memory, transcripts)
        assert len(memory.conversations()) == 1
        clock.now += DAY
        assert memory.conversations() == []


@pytest.mark.parametrize("ttl", ["soon", "", "0s", -1, 0, True, float("nan"), "9999999w", [1]])
def test_a_time_that_is_none_is_refused(ttl):
    with pytest.raises(InvalidInput, match="ttl takes a duration"):
        Memory(ttl=ttl)
