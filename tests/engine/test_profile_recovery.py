"""A process may die between any two writes, and the profile still agrees with the history."""

from contextlib import suppress

import pytest

from memory_core import Memory, StoreError
from memory_core.stores import InMemoryStore
from tests.talk import small_talk, text_of, told

ALLERGY, CITY = "I am allergic to peanuts.", "I live in Oslo."
POLICY = "hybrid:max_tokens=1000,profile=true"
NOTE, TURN, PROFILE, STRIKE = range(4)
"""The writes of a turn that tells something lasting, in order."""


class Killed(BaseException):
    pass


class Mortal(InMemoryStore):
    """Runs `interrupt` just before the write whose number is `at`."""

    def __init__(self):
        super().__init__()
        self.at, self.interrupt, self.calls = -1, None, []

    def before_write(self):
        self.at -= 1
        if self.at == -1:
            self.interrupt()

    def commit(self, head, entries, expected):
        self.before_write()
        self.calls.append(head.key.kind)
        return super().commit(head, entries, expected)

    def delete(self, key, expected=None):
        self.before_write()
        super().delete(key, expected)

    def read(self, head, start=0, stop=None):
        entries = super().read(head, start, stop)
        self.calls += ["entry"] * len(entries)
        return entries

    def kill_before(self, write, action):
        def kill():
            raise Killed

        self.at, self.interrupt = write, kill
        with pytest.raises(Killed):
            action()


@pytest.fixture
def store():
    return Mortal()


def say(store, text, **options):
    Memory(store, **options).conversation("a", owner="klaus").add(told(text))


def profile(store):
    return Memory(store).profile("klaus")


def texts(store):
    return [line.text for line in profile(store).lines()]


def remove_first(store):
    profile(store).remove(profile(store).lines()[0].id)


@pytest.mark.parametrize("is_first_turn", [True, False])
@pytest.mark.parametrize("write", [NOTE, TURN, PROFILE, STRIKE])
def test_a_line_is_in_the_profile_exactly_if_its_turn_was_stored(store, write, is_first_turn):
    if not is_first_turn:
        say(store, "Hello.")
    store.kill_before(write, lambda: say(store, ALLERGY))
    expected = [ALLERGY] if write > TURN else []
    elsewhere = Memory(store, POLICY).conversation("b", owner="klaus").prompt("Hello.")
    assert (text_of(elsewhere).count(ALLERGY), texts(store)) == (len(expected), expected)
    say(store, CITY)
    assert texts(store) == [*expected, CITY]
    assert sorted(store.scopes()) == [("", "conversation"), ("", "profile")]


def test_an_owner_whose_only_line_is_pending_is_listed(store):
    store.kill_before(PROFILE, lambda: say(store, ALLERGY))
    assert [each.owner for each in Memory(store).profiles()] == ["klaus"]


def test_a_history_that_was_given_an_owner_is_recovered(store):
    Memory(store).conversation("a").add(told(ALLERGY))
    store.kill_before(PROFILE, lambda: Memory(store).conversation("a", owner="klaus"))
    assert texts(store) == [ALLERGY]


@pytest.mark.parametrize("write", [PROFILE, STRIKE])
@pytest.mark.parametrize("remove", [remove_first, lambda store: profile(store).erase()])
def test_recovery_brings_back_nothing_that_a_person_removed(store, write, remove):
    store.kill_before(write, lambda: say(store, ALLERGY))
    remove(store)
    store.kill_before(PROFILE, lambda: say(store, CITY))
    assert texts(store) == [CITY]


def test_a_slow_writer_does_not_bring_back_a_line_that_was_recovered_and_removed(store):
    store.at, store.interrupt = PROFILE, lambda: remove_first(store)
    say(store, ALLERGY)
    assert texts(store) == []


def test_a_writer_that_loses_a_race_does_not_learn_the_winners_removed_line(store):
    say(store, "Hello.")
    store.at, store.interrupt = NOTE, lambda: (say(store, ALLERGY), remove_first(store))
    say(store, CITY)
    assert texts(store) == [CITY]


def test_a_reader_leaves_a_turn_that_is_on_its_way_pending(store):
    store.at, store.interrupt = TURN, lambda: texts(store)
    say(store, ALLERGY)
    assert texts(store) == [ALLERGY]


def test_a_turn_that_never_landed_is_given_up_at_last(store):
    store.kill_before(TURN, lambda: say(store, ALLERGY, clock=lambda: 0))
    assert (Memory(store).profiles(), store.scopes()) == ([], [])


def test_deleting_a_conversation_with_a_pending_turn_leaves_nothing(store):
    store.kill_before(PROFILE, lambda: say(store, ALLERGY))
    Memory(store).conversation("a").delete()
    assert store.scopes() == []


@pytest.mark.parametrize("write", [NOTE, TURN, PROFILE, STRIKE])
def test_a_store_error_fails_the_turn_only_if_it_was_not_stored(store, write):
    def fail():
        raise StoreError("The disk is full.")

    store.at, store.interrupt, acknowledged = write, fail, []
    with suppress(StoreError):
        say(store, ALLERGY)
        acknowledged.append(ALLERGY)
    assert texts(store) == acknowledged == [ALLERGY] * (write > TURN)


def test_a_turn_costs_the_same_store_calls_after_any_history():
    def calls(earlier_turns, text):
        chat = Memory(store := Mortal()).conversation("a", owner="klaus")
        for _ in range(earlier_turns):
            chat.add(small_talk(1))
        store.calls.clear()
        chat.add(told(text))
        return store.calls

    assert calls(3, ALLERGY) == calls(300, ALLERGY)
    assert calls(300, "Thanks.") == ["conversation"]
