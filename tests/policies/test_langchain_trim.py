"""The emulation against the real `trim_messages`, on seeded random conversations."""

import random

import pytest
from langchain_core.messages import convert_to_messages, trim_messages

from memory_core import Memory
from memory_core.counting import make_counter
from tests.talk import assistant, by_length, call, held, result, system, user

TYPES = ["human", "ai", "tool", "system"]


def random_content(rng):
    def text():
        words = ["tram", "a", "museum by the river", "42"]
        return "\n".join(rng.choice(words) for _ in range(rng.randint(1, 4)))

    if rng.random() < 0.2:
        return [{"type": "text", "text": text()} for _ in range(rng.randint(1, 3))]
    return text()


def random_messages(rng):
    messages = [system(random_content(rng))] if rng.random() < 0.7 else []
    for _ in range(rng.randint(1, 14)):
        content = random_content(rng)
        messages += rng.choices(
            [[user(content)], [assistant(content)], [call("c"), result("c", content)], [system()]],
            weights=[4, 4, 2, 1],
        )[0]
    return messages


def random_flags(rng):
    flags = {"max_tokens": rng.randint(1, 160), "allow_partial": rng.random() < 0.5}
    if rng.random() < 0.4:
        flags["end_on"] = rng.sample(TYPES, rng.randint(1, 2))
    if rng.random() < 0.25:
        return {**flags, "strategy": "first"}
    if rng.random() < 0.5:
        flags["start_on"] = rng.sample(TYPES, rng.randint(1, 2))
    return {**flags, "include_system": rng.random() < 0.6}


def spec_for(flags):
    written = {k: "+".join(v) if isinstance(v, list) else v for k, v in flags.items()}
    return "langchain-trim:" + ",".join(f"{key}={value}" for key, value in written.items())


def expected_window(messages, flags, counter):
    theirs = convert_to_messages([{**m, "id": str(seq)} for seq, m in enumerate(messages)])

    def count(some):
        costs = (counter.message({**messages[int(m.id)], "content": m.content}) for m in some)
        return counter.priming + sum(costs)

    return [(int(m.id), m.content) for m in trim_messages(theirs, token_counter=count, **flags)]


def actual_window(chat):
    return [(m.seq, m.to_openai()["content"] or "") for m in chat.window()]


@pytest.mark.parametrize("counter", [by_length, "o200k_base"])
@pytest.mark.parametrize("seed", range(10))
def test_each_window_equals_trim_messages_on_the_whole_history(seed, counter):
    rng = random.Random(seed)
    for _ in range(40):
        messages, flags = random_messages(rng), random_flags(rng)
        chat = Memory(policy=spec_for(flags), counter=counter).conversation("c")
        for size, message in enumerate(messages, 1):
            chat.add(message)
            expected = expected_window(messages[:size], flags, make_counter(counter))
            assert actual_window(chat) == expected, flags
        out = [eviction.seq for eviction in chat.evictions() if eviction.returned_at is None]
        assert sorted(out + held(chat)) == list(range(len(messages)))
        assert "damaged" not in {eviction.reason for eviction in chat.evictions()}


def test_cut_and_set_aside_messages_survive_restarts(url):
    rng = random.Random(99)
    for number in range(12):
        messages = random_messages(rng)
        flags = {**random_flags(rng), "allow_partial": True, "end_on": ["human"]}
        for size, message in enumerate(messages, 1):
            with Memory(url, policy=spec_for(flags), counter=by_length) as memory:
                chat = memory.conversation(str(number))
                chat.add(message)
                expected = expected_window(messages[:size], flags, make_counter(by_length))
                assert actual_window(chat) == expected
