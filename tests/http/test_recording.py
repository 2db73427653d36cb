"""Calls that are recorded one at a time end up as an import of the same calls would."""

import itertools
import json
import random
from collections import Counter
from unittest.mock import Mock

import pytest

from memory_core import Memory, StoreError
from memory_core.hosting.watching import Exchange, Watches, watches
from memory_core.stores import InMemoryStore, open_store
from tests.talk import assistant, system, user
from tests.transcripts.call_logs.logs import past, read, row, timed
from tests.transcripts.call_logs.test_generated import SPECS, conversation, rows_of, run_by_engine

_times = itertools.count(1_750_000_000_000_000, 1_000_000)


class Recorder:
    def __init__(self, store=None):
        self.store = store or InMemoryStore()
        self.memory = Memory(self.store)
        self.restart()

    def restart(self):
        self.watches = Watches(self.store, lambda: self.memory)

    def take(self, *rows):
        for each in rows:
            bodies = [json.dumps(each[part]).encode() for part in ("request", "response")]
            session = each["session_id"]
            times = next(_times), next(_times), 0.1
            self.watches.take("shop", Exchange(session, *bodies, ("", ""), False, *times))
        return self.watches.flush()

    def texts(self):
        return sorted([m.text for m in chat.history()] for chat in self.memory.conversations())


def told(steps, evictions, messages):
    prompts = [(step.prompt.messages, step.prompt.tokens) for step in steps]
    return prompts, [(e.seq, e.explanation) for e in evictions], [m.to_openai() for m in messages]


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("session", ["s", None])
def test_a_recording_equals_the_import_even_across_restarts(spec, session, url):
    rng = random.Random(spec)
    messages = conversation(rng, 12)
    rows = rows_of(messages, run_by_engine(spec, messages)[0], session)
    recorder = Recorder(open_store(url))
    for each in rows:
        assert recorder.take(each)
        if rng.random() < 0.25:
            recorder.restart()
    wanted = [told(p.steps, p.evictions, p.messages) for p in map(past, read(timed(rows))[0])]
    chats = recorder.memory.conversations()[::-1]
    assert [told(chat.steps(), chat.evictions(), chat.history()) for chat in chats] == wanted
    assert recorder.watches.all()[0].recorded == len(rows)
    recorder.store.close()


FIRST = row([user("Context:\nThe shop opens at nine.\n\nQuestion: When?")], "At nine.", None)
SECOND = row([user("When?"), assistant("At nine."), user("Thanks")], "Welcome.", None)
THIRD = row([user("Thanks"), assistant("Welcome."), user("Bye")], "Bye!", None)


def test_a_later_call_corrects_the_history_under_the_same_id_and_title():
    recorder = Recorder()
    recorder.take(FIRST)
    (chat,) = recorder.memory.conversations()
    chat.rename("Mine")
    recorder.take(SECOND)
    assert recorder.texts() == [["When?", "At nine.", "Thanks", "Welcome."]]
    assert (chat.title, chat.steps()[0].prompt.messages) == ("Mine", FIRST["request"]["messages"])
    assert sorted(recorder.store.scopes()) == [("", "conversation"), ("", "watch")]


@pytest.mark.parametrize("failing", range(3))
@pytest.mark.parametrize("lands", [False, True])
def test_a_failure_at_any_write_of_a_correction_loses_and_doubles_nothing(
    failing, lands, monkeypatch
):
    monkeypatch.setattr(watches, "_RETRY_SECONDS", 0.001)
    recorder, writes = Recorder(), itertools.count()
    recorder.take(FIRST)
    commit = recorder.store.commit

    def faulty(*arguments):
        if next(writes) != failing:
            return commit(*arguments)
        if lands:
            commit(*arguments)
        raise StoreError("The connection broke.")

    recorder.store.commit = faulty
    recorder.take(SECOND)
    while not recorder.watches.flush():
        pass
    assert recorder.texts() == [["When?", "At nine.", "Thanks", "Welcome."]]
    assert recorder.watches.all()[0].calls == 2


def test_a_deleted_conversation_does_not_come_back():
    recorder = Recorder()
    recorder.take(FIRST, SECOND)
    recorder.memory.conversations()[0].delete()
    recorder.take(THIRD)
    assert recorder.texts() == [["Thanks", "Welcome.", "Bye", "Bye!"]]


@pytest.mark.parametrize(
    "change",
    [lambda c: c.add(user("A note")), lambda c: c.set_policy("keep-all"), lambda c: c.clear()],
)
def test_a_conversation_that_a_person_has_changed_is_left_alone(change):
    recorder = Recorder()
    recorder.take(FIRST)
    (chat,) = recorder.memory.conversations()
    change(chat)
    before = chat.history(), chat.policy, chat.window()
    recorder.take(SECOND)
    assert (chat.history(), chat.policy, chat.window()) == before
    assert len(recorder.texts()) == 2


def test_a_new_recording_begun_by_another_process_goes_on_from_nothing():
    recorder = Recorder()
    recorder.take(SECOND)
    other = Recorder(recorder.store).watches
    assert [other.start_recording("shop") for _ in range(2)] == [2, 2]
    recorder.take(SECOND)
    (watch,) = recorder.watches.all()
    assert (watch.calls, {n: len(each) for n, each in watch.conversations.items()}) == (
        1,
        {1: 1, 2: 1},
    )


def test_a_title_call_is_known_beside_context_and_our_own_title_follows_the_correction():
    recorder, asked = Recorder(), "I am Cy, and my order is 31555."
    recorder.take(
        row([user(f"Context:\nReturns take ten days.\n\nQuestion: {asked}")], "Hi.", None)
    )
    recorder.take(row([system("Write a short title for this chat."), user(asked)], "Order", None))
    (chat,) = recorder.memory.conversations()
    recorder.take(row([user(asked), assistant("Hi."), user("Thanks")], "Welcome.", None))
    assert chat.title == f"shop 1: {asked}"


def test_an_application_that_sends_no_history_is_pointed_out():
    recorder = Recorder()
    recorder.take(*(row([user(text)], "Noted.", None) for text in ("One", "Two", "Three")))
    assert "sends no history" in recorder.watches.all()[0].warnings[0]
    recorder.take(row([user("Three"), assistant("Noted."), user("Four")], "Fine.", None))
    assert recorder.watches.all()[0].warnings == []


def test_a_retried_call_is_one_step_and_is_counted():
    recorder = Recorder()
    for each in (SECOND, THIRD, row(THIRD["request"]["messages"], "Goodbye!", None)):
        recorder.take(each)
    assert recorder.texts() == [["When?", "At nine.", "Thanks", "Welcome.", "Bye", "Goodbye!"]]
    assert recorder.watches.all()[0].unrecorded == {"calls that were made again": 1}


def test_calls_beyond_the_queues_size_are_counted(monkeypatch):
    monkeypatch.setattr(watches, "_MAX_WAITING_BYTES", 10)
    recorder = Recorder()
    recorder.take(FIRST)
    assert recorder.watches.all()[0].unrecorded == {watches.BEHIND: 1}


def test_calls_that_wait_for_the_store_keep_a_new_recording_from_starting(monkeypatch):
    monkeypatch.setattr(watches, "_RETRY_SECONDS", 0.001)
    recorder = Recorder()
    with monkeypatch.context() as outage:
        outage.setattr(recorder.store, "commit", Mock(side_effect=StoreError("It is down.")))
        assert not recorder.take(FIRST)
        with pytest.raises(StoreError, match="1 watched call could not be stored yet"):
            recorder.watches.start_recording("shop")
    recorder.watches.drain()
    assert recorder.watches.unstored == 0
    assert list(recorder.watches.all()[0].conversations) == [1]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("deletes", [True, False])
def test_an_old_chat_goes_on_after_a_restart_or_another_ones_deletion(labelled, deletes):
    recorder = Recorder()

    def turn(number, *more):
        said = [user(f"My order is {number}."), assistant(f"Noted {number}."), *more]
        return row(
            said if more else said[:1], f"Noted {number}.", f"u{number}" if labelled else None
        )

    recorder.take(*map(turn, range(205)))
    newest = recorder.memory.conversations()[0]
    if deletes:
        with recorder.watches.forgetting(newest.id):
            newest.delete()
    else:
        recorder.restart()
    recorder.take(turn(0, user("Thanks")), turn(1, user("Thanks")))
    assert Counter(map(len, recorder.texts())) == {4: 2, 2: 202 if deletes else 203}


def test_a_response_id_finds_its_session_after_a_restart():
    recorder = Recorder()
    first = {"request": {"input": "One"}, "response": {"id": "r1", "output": [assistant("1")]}}
    second = {"request": {"input": "Two", "previous_response_id": "r1"}}
    recorder.take(first | {"session_id": "s"})
    recorder.restart()
    recorder.take(
        second | {"response": {"id": "r2", "output": [assistant("2")]}, "session_id": None}
    )
    assert recorder.texts() == [["One", "1", "Two", "2"]]
