import json

import pytest

from memory_core import Memory, StoreError
from memory_core.stores import InMemoryStore
from memory_core.transfer import import_all
from tests.talk import user
from tests.transcripts.reading import CHAT, read


def test_importing_twice_stores_once(memory):
    transcripts = read([CHAT, CHAT, [user()]])
    assert [each.is_new for each in import_all(memory, transcripts)] == [True] * 3
    reordered = read(json.dumps([CHAT, CHAT, [user()]], sort_keys=True), "copy.json")
    assert [each.is_new for each in import_all(memory, reordered)] == [False] * 3
    assert sorted(chat.title for chat in memory.conversations()) == [f"chat #{n}" for n in "123"]


def test_a_store_that_fails_midway_keeps_none_of_the_import():
    class FillsUp(InMemoryStore):
        def commit(self, head, entries, expected):
            if len(self.heads("", "conversation")) == 3:
                raise StoreError("The disk is full.")
            return super().commit(head, entries, expected)

    memory = Memory(FillsUp())
    memory.conversation("mine").add(user())
    with pytest.raises(StoreError):
        import_all(memory, read([[user(str(number))] for number in range(5)]))
    assert [chat.id for chat in memory.conversations()] == ["mine"]


def test_two_imports_at_once_store_once():
    class Raced(InMemoryStore):
        rival = True

        def commit(self, head, entries, expected):
            if self.rival:
                self.rival = False
                import_all(Memory(self), read(CHAT))
            return super().commit(head, entries, expected)

    memory = Memory(Raced())
    [imported] = import_all(memory, read(CHAT))
    assert not imported.is_new
    assert len(memory.conversation(imported.id).history()) == len(CHAT)
