import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from memory_core import Memory
from tests.talk import by_length, user

TURNS = 12


def talk(memory, name):
    calls = []
    for number in range(TURNS):
        memory.conversation("shared").send(
            f"{name}-{number}", lambda sent: calls.append(1) or f"re {sent[-1]['content']}"
        )
    return len(calls)


def open_and_talk(url, name):
    memory = Memory(url, policy="window:max_messages=6", counter=by_length)
    with memory, ThreadPoolExecutor(2) as threads:
        return sum(threads.map(talk, [memory] * 2, [f"{name}a", f"{name}b"]))


def assert_whole(memory, writers):
    [chat] = memory.conversations()
    texts = [message.text for message in chat.history()]
    assert len(set(texts)) == len(texts) == 2 * writers * TURNS
    assert texts[1::2] == [f"re {text}" for text in texts[::2]]
    assert [step.prompt.messages[-1]["content"] for step in chat.steps()] == texts[::2]


def test_eight_threads_on_one_new_id(memory):
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(talk, [memory] * 8, range(8))) == [TURNS] * 8
    assert_whole(memory, 8)


def test_four_processes_on_one_new_file(url):
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as processes:
        assert list(processes.map(open_and_talk, [url] * 4, "pqrs")) == [2 * TURNS] * 4
    with Memory(url) as memory:
        assert_whole(memory, 8)


def test_a_stale_instance_sees_another_ones_writes_and_deletes(url):
    with Memory(url) as one, Memory(url) as two:
        one.conversation("c").add(user("old"))
        two.conversation("c").delete()
        two.conversation("c").add(user("new"))
        one.conversation("c").add(user("newer"))
        assert [m.text for m in two.conversation("c").window()] == ["new", "newer"]
