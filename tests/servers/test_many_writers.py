import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from memory_core import Memory
from memory_core.stores import open_store
from tests.servers import writers
from tests.servers.writers import assert_whole, opened, processes, talk
from tests.talk import told

PATIENCE = 180


def run_together(target, first, names):
    context = processes()
    barrier = context.Barrier(len(names), timeout=PATIENCE)
    children = [context.Process(target=target, args=(first, x, barrier)) for x in names]
    for child in children:
        child.start()
    try:
        deadline = time.monotonic() + PATIENCE
        # One that fails ends the wait, since the others would stand at the barrier.
        while None in (codes := [x.exitcode for x in children]) and not any(codes):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert codes == [0] * len(names)
    finally:
        for child in children:
            child.kill()
            child.join()


def test_eight_threads_write_one_conversation(store_url):
    with opened(store_url) as memory, ThreadPoolExecutor(8) as threads:
        list(threads.map(talk, [memory] * 8, range(8)))
    with opened(store_url) as memory:
        assert_whole(memory.conversation("shared"), range(8))


def test_four_processes_write_one_conversation(store_url):
    run_together(writers.talk_on_two_threads, store_url, "pqrs")
    with opened(store_url) as memory:
        [chat] = memory.conversations()
        assert_whole(chat, [process + thread for process in "pqrs" for thread in "ab"])


def test_a_hundred_conversations_run_at_once(store_url):
    ids = [f"c{number}" for number in range(100)]
    with opened(store_url) as memory, ThreadPoolExecutor(len(ids)) as threads:
        list(threads.map(lambda id: talk(memory, id, id, turns=3), ids))
    with opened(store_url) as memory:
        chats = memory.conversations()
        assert sorted(chat.id for chat in chats) == sorted(ids)
        for chat in chats:
            assert_whole(chat, [chat.id], turns=3)


def test_several_instances_start_at_once_on_an_empty_schema(server, prefix):
    urls = [server.url(prefix=f"{prefix}{number}_") for number in range(3)]
    run_together(writers.start_on_each, urls, "pqrstu")
    for url in urls:
        with opened(url) as memory:
            assert_whole(memory.conversation("shared"), "pqrstu", turns=1)


def test_a_killed_writer_loses_no_acknowledged_turn_and_leaves_no_half(store_url):
    context, moments, acknowledged = processes(), random.Random(6), {}
    for name in "abcdefghijkl":
        inbox, outbox = context.Pipe(duplex=False)
        child = context.Process(target=writers.write_until_killed, args=(store_url, name, outbox))
        child.start()
        outbox.close()
        try:
            assert inbox.poll(PATIENCE), "What the last writer left blocks this one."
            acknowledged[name] = [inbox.recv()]
            time.sleep(moments.uniform(0, 0.05))
            assert child.is_alive()
        finally:
            child.kill()
            child.join()
        with inbox, suppress(EOFError):
            while True:
                acknowledged[name].append(inbox.recv())

    with opened(store_url) as memory:
        chat = memory.conversation("shared")
        chat.send("last of 1", lambda _: "re last of 1")
        texts = [message.text for message in chat.history()]
        assert [message.text for message in chat.window()] == texts[-6:]
    assert texts[1::2] == [f"re {text}" for text in texts[::2]]
    commits = [(label, len(list(run))) for label, run in itertools.groupby(texts[::2])]
    assert [label for label, size in commits if not label.endswith(f" of {size}")] == []
    for name, labels in acknowledged.items():
        stored = [label for label, _ in commits if label.startswith(f"{name}-")]
        # The last may have landed just before its writer could say so.
        assert labels in (stored, stored[:-1])
        assert len(set(stored)) == len(stored)


def test_one_owners_conversations_that_race_all_reach_the_profile(store_url):
    facts = [
        "My name is Klaus.",
        "I am allergic to peanuts.",
        "I live in Oslo.",
        "My order number is 0048213.",
    ]
    with Memory(store_url) as memory, ThreadPoolExecutor(len(facts)) as threads:
        for owner in "abcde":
            chats = [memory.conversation(owner + fact, owner=owner) for fact in facts]
            list(threads.map(lambda chat, fact: chat.add(told(fact)), chats, facts))
            assert sorted(line.text for line in memory.profile(owner).lines()) == sorted(facts)
    with closing(open_store(store_url)) as store:
        assert store.heads("", "pending") == []
