"""Copying, the load test, and their commands."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from memory_core import Memory, StoreError, quoting_reader
from memory_core.contract import CHECKS, run_check
from memory_core.load_test import Load, stress
from memory_core.stores import InMemoryStore, Key, open_store
from memory_core.stores.urls import BACKENDS, EXPERIMENTAL
from memory_core.transfer.copying import copy_store
from tests.talk import assistant, small_talk, turns, user
from tests.test_cli import run

SMALL = Load(conversations=6, turns=5, threads=3)


def filled(store):
    with Memory(store, "hybrid:max_tokens=300,profile=true", ttl="30d") as memory:
        memory.conversation("old", owner="k").add(user("My name is Klaus."), assistant())
        new = memory.conversation("新 ", owner="k")
        new.add(small_talk(15))
        new.send("What is my name?", quoting_reader)
    return store


def contents(store):
    heads = [head for scope in sorted(store.scopes()) for head in store.heads(*scope)]
    return [(*x[:5], *x[6:], bytes(x.body), [bytes(e.body) for e in store.read(x)]) for x in heads]


def test_a_copy_has_everything_and_goes_on_where_the_source_stopped(url):
    source = filled(InMemoryStore())
    with closing(open_store(url)) as target:
        copied = copy_store(source, target)
        assert copied.outcomes == {("conversation", "copied"): 2, ("profile", "copied"): 1}
        assert contents(target) == contents(source)
        chat = Memory(target).conversation("新 ")
        assert "Klaus" in str(chat.steps()[-1].prompt.messages)
        assert "Klaus" in chat.send("And what is my name?", quoting_reader).text


def test_a_second_copy_adds_what_is_new_and_overwrites_nothing():
    source, target = InMemoryStore(), InMemoryStore()
    ours, theirs = Memory(source), Memory(target)
    for id in ("same", "grown", "forked", "ahead"):
        ours.conversation(id).add(turns(1))
    copy_store(source, target)
    for memory, ids in (
        (ours, ("grown", "forked", "namesake")),
        (theirs, ("forked", "ahead", "namesake")),
    ):
        for id in ids:
            memory.conversation(id).add(user("ours" if memory is ours else "theirs"))
    copied = copy_store(source, target)
    assert sorted(key.id for key in copied.conflicts) == ["forked", "namesake"]
    assert copied.outcomes["conversation", "ahead"] == 1
    last = {chat.id: chat.history()[-1].text for chat in theirs.conversations()}
    assert last == {"same": "a", "grown": "ours"} | dict.fromkeys(
        ("forked", "ahead", "namesake"), "theirs"
    )


def test_a_profile_edited_on_both_sides_is_not_overwritten():
    source, target = filled(InMemoryStore()), InMemoryStore()
    copy_store(source, target)
    Memory(target).profile("k").add("Edited in the target.")
    for text in ("Edited in the source.", "And again."):
        Memory(source).profile("k").add(text)
    assert copy_store(source, target).conflicts == [Key("", "profile", "k")]
    assert Memory(target).profile("k").lines()[-1].text == "Edited in the target."


def test_writes_during_a_copy_are_reported():
    source = filled(InMemoryStore())
    late = Memory(source).conversation("late")
    copied = copy_store(source, InMemoryStore(), lambda done, _: done == 1 and late.add(user()))
    assert copied.changed == 1


def test_a_copy_that_reads_back_otherwise_is_stopped():
    class Truncating(InMemoryStore):
        def commit(self, head, entries, expected):
            cut = [each._replace(body=bytes(each.body)[:100]) for each in entries]
            return super().commit(head, cut, expected)

    with pytest.raises(StoreError, match="does not read back"):
        copy_store(filled(InMemoryStore()), Truncating())


def test_the_load_test_touches_nothing_else_and_cleans_up_even_if_stopped():
    store = filled(InMemoryStore())
    before = contents(store)
    found = stress(store, SMALL)
    assert (len(found.timings), found.is_sound) == (30, True)

    def stop(_):
        assert len(Memory(store).conversations()) == 2
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stress(store, Load(turns=10_000), stop)
    assert contents(store) == before


def test_the_load_test_stops_by_itself():
    found = stress(InMemoryStore(), Load(10_000, 10_000, seconds=1))
    assert "stopped at its time limit" in found.sentence


def test_the_load_test_counts_the_turns_that_a_store_loses_or_refuses():
    class Careless(InMemoryStore):
        def commit(self, head, entries, expected):
            body = bytes(entries[0].body)
            if b"Turn 1 of load 0" in body:
                raise StoreError("It is full.")
            return b"Turn 2 of" in body or super().commit(head, entries, expected)

    found = stress(Careless(), SMALL)
    assert (found.lost, found.errors, found.is_sound) == (6, {"It is full.": 1}, False)


def test_the_load_test_gives_up_on_a_store_that_is_down():
    class Dying(InMemoryStore):
        calls = 0

        def head(self, key):
            self.calls += 1
            if self.calls > 50:
                raise StoreError("It is down.")
            return super().head(key)

    with pytest.raises(StoreError, match=r"It is down\. The load test stopped after \d+ turns"):
        stress(store := Dying(), Load(turns=10_000))
    assert store.calls < 100


def test_what_a_killed_load_test_left_is_erased_by_a_later_one():
    store = filled(InMemoryStore())
    head = store.head(Key("", "conversation", "old"))
    left = head._replace(key=head.key._replace(tenant="~ load test 1"), updated_at=0)
    store.commit(left, store.read(head), None)
    assert copy_store(store, InMemoryStore()).outcomes["conversation", "copied"] == 2
    stress(store, SMALL)
    assert store.head(left.key) is None


@pytest.mark.parametrize(
    ("method", "broken", "check"),
    [
        ("delete", lambda real: lambda key, expected=None: real(key), "a_delete_can_depend"),
        ("head", lambda real: lambda key: real(key._replace(id=key.id.strip())), "keys_are_exact"),
        ("commit", lambda real: lambda *x: real(*x) or True, "a_stale_commit"),
        ("expired", lambda real: lambda *x: [], "a_conversation_expires"),
    ],
)
def test_the_contract_fails_a_store_that_breaks_it(method, broken, check):
    store = InMemoryStore()
    setattr(store, method, broken(getattr(store, method)))
    with pytest.raises(AssertionError):
        run_check(next(name for name in CHECKS if name.startswith(check)), store)


def test_the_manuals_own_store_keeps_the_contract(capsys):
    manual = (Path(__file__).parents[2] / "docs/reference/stores.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", manual, re.S)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == [f"{len(CHECKS)} checks passed"]


def test_the_commands(url, tmp_path):
    filled(url)
    other = f"sqlite:///{tmp_path / 'other.db'}"
    done = run("copy", url, other)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, b"2 conversations: 2 copied.")
    for each in (url, other):
        with Memory(each) as memory:
            memory.conversation("新 ").add(user(each))
    done = run("copy", url, other)
    assert (done.returncode, "as the conversation '新 '" in done.stderr.decode()) == (1, True)
    for source, words in ((other, b"the same store"), (f"{other}.gone", b"does not exist")):
        done = run("copy", source, other)
        assert (done.returncode, words in done.stderr) == (2, True)

    line = json.loads(run("stress", url, "--conversations", "5", "--turns", "2", "--json").stdout)
    assert (line["turns"], line["lost"], list(line["p99_ms"])[2]) == (10, 0, "store")
    assert b"1 to 10,000 conversations" in run("stress", url, "--conversations", "0").stderr
    assert f"{len(CHECKS)} of {len(CHECKS)} checks passed".encode() in run("contract", url).stdout
    with Memory(url) as memory:
        assert len(memory.conversations()) == 2


@pytest.mark.parametrize(
    "backend", [x for x in BACKENDS if x.title in ("Redis", "Oracle")], ids=lambda x: x.title
)
def test_schema_prints_the_set_up_and_says_what_is_experimental(backend):
    done = run("schema", f"{backend.schemes[0]}://k:hunter2@127.0.0.1:1/0?prefix=shop_")
    assert (done.returncode, b"shop_" in done.stdout, b"hunter2" in done.stdout) == (0, True, False)
    assert (EXPERIMENTAL in done.stderr.decode()) == backend.is_experimental


def test_a_copy_leaves_out_expired_conversations_and_their_profile_lines():
    source, target = InMemoryStore(), InMemoryStore()
    long_ago = Memory(source, clock=lambda: 1000, ttl="1d")
    for owner in ("klaus", "mira"):
        long_ago.conversation(owner, owner=owner).add(user("I live in Oslo."))
        profile = long_ago.profile(owner)
        profile.edit(profile.lines()[0].id, "Lives in Oslo")
    long_ago.profile("klaus").add("Prefers trains.")
    before = contents(source)
    for outcome in ("copied", "already_there"):
        copied = copy_store(source, target)
        left_out = {("conversation", "expired"): 2, ("profile", "expired"): 1}
        assert (copied.outcomes, copied.changed) == ({**left_out, ("profile", outcome): 1}, 0)
    assert "Oslo" not in str(contents(target))
    assert [line.text for line in Memory(target).profile("klaus").lines()] == ["Prefers trains."]
    assert contents(source) == before
