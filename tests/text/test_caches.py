"""What is cached of a text changes no result, and goes when a conversation is erased."""

import gc
from functools import _lru_cache_wrapper

import pytest

from benchmarks.texts import messages
from memory_core import Memory
from memory_core.text.caches import Shelf, forget_texts
from tests.talk import assistant, user

_MODULES = ("memory_core.text", "memory_core.engine.sections", "memory_core.policies.mentions")


def _filled_caches():
    caches = (each for each in gc.get_objects() if type(each) is _lru_cache_wrapper)
    bounded = (c for c in caches if c.__module__.startswith(_MODULES) and c.cache_info().maxsize)
    return [cache.__name__ for cache in bounded if cache.cache_info().currsize]


@pytest.mark.parametrize("policy", ["hybrid:max_tokens=400", "lru:max_tokens=400"])
@pytest.mark.parametrize("expires", [False, True])
def test_no_cached_text_outlives_its_conversation(policy, expires):
    now = [0]
    memory = Memory(None, policy, ttl="1d", clock=lambda: now[0])
    chat = memory.conversation("a")
    for number in range(20):
        chat.add(user(f"Actually my locker code is ZX{number}99 now."), assistant("Noted. " * 9))
    assert _filled_caches()
    if expires:
        now[0] = 2 * 86_400
        assert not chat.history()
    else:
        chat.delete()
    assert _filled_caches() == []


def test_a_shelf_gives_a_value_once_and_is_emptied_with_the_caches():
    shelf = Shelf(maxsize=2)
    shelf.put("a", 1)
    shelf.put("b", 2)
    assert [shelf.take("a"), shelf.take("a")] == [1, None]
    forget_texts()
    assert shelf.take("b") is None


@pytest.mark.parametrize("language", ["English", "Chinese"])
def test_a_summary_is_the_same_when_each_fold_starts_from_what_is_stored(language):
    def prompts(between_messages):
        chat = Memory(None, "summary:max_tokens=1000").conversation("a")
        for message in messages(80, language):
            between_messages()
            chat.add(message)
            yield chat.prompt().messages

    assert list(prompts(lambda: None)) == list(prompts(forget_texts))
