"""The full format: what is exported comes back exactly, and what was tampered with is refused."""

import json
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import InvalidInput, Memory
from memory_core.analysis.replay import load_recorded
from memory_core.calls import Altered, LoggedCall
from memory_core.engine import listing
from memory_core.policies.registry import BUILT_IN
from memory_core.stores import InMemoryStore
from memory_core.transcripts import Transcript, read_bytes
from memory_core.transcripts.full import checksum
from memory_core.transfer import export_one, import_all
from tests import talk
from tests.talk import TOOLS, assistant, call, result, small_talk, system, text_of, told, user
from tests.transfer.moving import everything_in, exported, imported, moved

FIXTURES = Path(__file__).parents[1] / "fixtures"
ODD = "NUL \0, half \ud800 a pair, \u2028 {braces} <|endoftext|> 你好 🙂"
PROFILED = "hybrid:max_tokens=600,profile=true"
SPECS = [
    *(f"{name}:max_tokens=200" for name in ("ranked", "lru", "middle-out", "largest", "random")),
    "keep-all",
    "window:max_tokens=150,mask_tools_after=1,keep_first=1",
    "window:max_tokens=45",
    "summary:max_tokens=300",
    "summary:max_tokens=300,summariser=model",
    "recall:max_tokens=300",
    "recall:max_tokens=300,retriever=semantic",
    "hybrid:max_tokens=400,placement=system",
    "langchain4j-messages:max_messages=5",
    "langchain4j-tokens:max_tokens=120",
    "spring-ai:max_messages=5",
    "spring-ai-1:max_messages=5",
    "langchain-trim:max_tokens=120,allow_partial=true",
    "langchain-clear-tools:trigger=50,keep=0,clear_tool_inputs=true",
    "langchain-summary:trigger=120,keep=3",
]


def letters(texts):
    return [[text.count(letter) + 1 for letter in "aeiou"] for text in texts]


letters.name = "letters"


def lab(store=None):
    clock = count(1_700_000_000.000001, 7).__next__
    return Memory(store, clock=clock, embedder=letters, summariser=lambda _: "They gave a number.")


def live(memory, spec, id="chat"):
    chat = memory.conversation(id, spec)
    chat.add(system(), *told("My order number is 0048213."), metadata={"ticket": [ODD, 1.5]})
    chat.add(user(ODD, name="mira"), call("c"), result("c", "a\nb\n" * 9), tools=TOOLS)
    chat.add(assistant(reasoning_content="Hm.", unknown={"b": 1, "a": None}), created_at=86_400.5)
    for turn in (small_talk(8), [result("stray")], told("Which order number?")):
        chat.add(turn)
        chat.summaries()
    chat.rename(f"Title {ODD}")
    return chat


def eventful(memory):
    chat = live(memory, "window:max_tokens=200", "eventful")
    chat.pin(1)
    chat.send("Sent for real", lambda _: "Yes", tools=TOOLS, context="A document.")
    chat.set_policy("hybrid:max_tokens=300")
    chat.add(user("Unsaved?"), assistant(), sent=chat.prompt("Never added"))
    chat.unpin(1)
    chat.clear()
    chat.add(system("Anew."), *small_talk(2))
    chat.pin(len(chat.history()) - 1)


def logged(memory):
    messages = [system(), *told("I am Mira."), *told(ODD), *told("Who am I?")]
    summary = Altered(system("Summary: she is Mira."), "summary")
    calls = [
        LoggedCall(2, (0, Altered(user("[doc] I am Mira."), "context", 1)), TOOLS, {}),
        LoggedCall(4, (0, 1, Altered(assistant("Not…"), "rewritten", 2), 3), None, {"model": "m"}),
        LoggedCall(6, (0, summary, 5), None, {"input_tokens": 40, "cached_tokens": 0}),
    ]
    import_all(memory, [Transcript("log", messages, None, [10**15] * 7, calls)])


def returning(memory):
    """The first is written last, so its lines arrive after the steps that sent them."""
    first = memory.conversation("first", PROFILED, owner="klaus")
    first.add(*told("My name is Klaus."), *told("I live in Oslo."))
    profile = memory.profile("klaus")
    profile.add("Prefers trains.")
    second = memory.conversation("second", PROFILED, owner="klaus")
    second.add(told("Hello."))
    profile.edit(profile.lines()[0].id, "Is called Klaus.")
    second.add(*told("I moved to Lima."), *told("Any tips?"))
    first.add(told("Hello again."))


def test_every_policy_is_covered():
    assert {spec.partition(":")[0] for spec in SPECS} == BUILT_IN.keys() - {"clairvoyant"}


@pytest.mark.parametrize("spec", SPECS)
def test_a_conversation_comes_back_exactly_and_goes_on_alike(spec, url):
    with lab() as source, lab(url) as target:
        live(source, spec)
        assert everything_in(moved(source, target)) == everything_in(source)
        assert exported(target, "full") == exported(source, "full")
        ours, theirs = (memory.conversation("chat") for memory in (source, target))
        assert ours.evictions() == theirs.evictions()
        for chat in (ours, theirs):
            for _ in range(2):
                chat.add(*small_talk(2), *told("My order?"), created_at=1_800_000_000)
                chat.summaries()
        assert everything_in(target) == everything_in(source)


@pytest.mark.parametrize("fill", [eventful, logged, returning])
def test_pins_clears_policy_changes_logged_calls_and_profiles_come_back(fill, memory):
    source = lab()
    fill(source)
    assert everything_in(moved(source, memory)) == everything_in(source)
    assert listing(memory) == listing(source)
    assert exported(memory, "full") == exported(source, "full")
    assert not any(each.is_new for each in imported(memory, exported(source, "full")))
    assert everything_in(memory) == everything_in(source)


@given(talk.any_messages, talk.any_messages, st.one_of(talk.window_specs, talk.extended_specs))
def test_any_history_comes_back_and_goes_on_alike(before, after, spec):
    source = Memory(policy=spec, counter=talk.by_length)
    source.conversation("c").add(user(), *before)
    target = moved(source, Memory(counter=talk.by_length))
    for memory in (source, target):
        memory.conversation("c").add(after, created_at=2_000_000_000)
    assert everything_in(target) == everything_in(source)


def test_a_profiles_line_goes_with_the_conversation_that_it_quotes():
    source, warnings = lab(), []
    returning(source)
    alone = export_one(source.conversation("second"), "full", warnings.append)
    assert "Oslo" not in alone
    assert '"first"' not in alone
    assert 'read "erased" unless that one is imported too' in warnings[0]
    imported(apart := Memory(), alone)

    together = moved(source)
    assert "Oslo" in text_of(together.conversation("second").steps()[0].prompt)
    together.conversation("first").delete()
    for memory in (apart, together):
        prompt = memory.conversation("second").steps()[0].prompt
        assert ("erased" in text_of(prompt), "Oslo" in text_of(prompt)) == (True, False)
        assert "Prefers trains." in text_of(prompt)
        assert prompt.tokens == source.conversation("second").steps()[0].prompt.tokens


def test_a_failed_import_leaves_no_profile(memory):
    returning(source := lab())

    def stop(count):
        if count == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        imported(memory, exported(source, "full"), tick=stop)
    assert (memory.conversations(), memory.profiles()) == ([], [])


def test_an_id_that_another_conversation_has_is_never_overwritten(memory):
    live(source := lab(), "keep-all")
    memory.conversation("chat").add(user("Mine"))
    [first], [again] = (imported(memory, exported(source, "full")) for _ in range(2))
    assert (first.id[:5], first.is_new, again.id, again.is_new) == ("chat~", True, first.id, False)
    assert [message.text for message in memory.conversation("chat").history()] == ["Mine"]


def test_a_conversation_that_has_gone_on_since_its_export_is_already_stored():
    chat = live(memory := lab(), "window:max_tokens=200")
    text = exported(memory, "full")
    chat.add(told("More"))
    assert [(each.id, each.is_new) for each in imported(memory, text)] == [("chat", False)]


def test_a_damaged_conversation_moves_with_its_gap(url, tmp_path):
    with lab(url) as memory:
        live(memory, "window:max_tokens=200")
    with closing(sqlite3.connect(tmp_path / "chat.db")) as database, database:
        for row, body in database.execute("SELECT rowid, body FROM memory_entries").fetchall():
            spoilt = body.replace(b"Which order", b"Whxch order")
            database.execute("UPDATE memory_entries SET body = ? WHERE rowid = ?", (spoilt, row))
    with lab(url) as source:
        exported(source, "full", warnings := [])
        assert warnings == ["In 'chat', placeholders stand for damaged messages (1)."]
        assert everything_in(moved(source)) == everything_in(source)


def test_a_file_shows_its_own_steps_without_being_stored():
    eventful(source := lab())
    [transcript] = read_bytes(exported(source, "full").encode(), "moved.jsonl")
    past, chat = load_recorded(transcript, "cl100k_base"), source.conversation("eventful")
    assert (past.steps, past.evictions) == (chat.steps(), chat.evictions())
    assert load_recorded(Transcript("plain", told("Hi")), "cl100k_base") is None


def test_spacing_and_encoding_may_change():
    live(source := lab(), "keep-all")
    saved = json.dumps(json.loads(exported(source, "full")), indent=2).replace("\n", "\r\n")
    import_all(target := Memory(), read_bytes(saved.encode("utf-16"), "saved.json"))
    assert everything_in(target) == everything_in(source)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0048213", "0048214", "was edited or damaged after its export"),
        ('"sha256"', '"sha"', "was edited or damaged after its export"),
        ('"version": 2', '"version": 9', "version 9 of the full format, from a newer release"),
        ('"format": "memory-lab", ', "", "not in Memory Lab's full format"),
        ('"sha256": "', '"sha256": ', "line 2"),
    ],
)
def test_an_edited_file_gets_one_sentence_and_stores_nothing(old, new, cause, memory):
    live(source := lab(), "keep-all")
    line = exported(source, "full")
    with pytest.raises(InvalidInput, match=cause):
        imported(memory, line + line.replace(old, new))
    assert memory.conversations() == []


def _paths(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [path, *(found for key in keys for found in _paths(value[key], (*path, key)))]


LINES = (FIXTURES / "release-1" / "full.jsonl").read_bytes().splitlines()


@given(st.sampled_from(LINES), st.data(), st.sampled_from([None, -1, 0, 3, 10**6, "x", [], {}]))
def test_a_log_that_another_program_got_wrong_is_refused_or_readable(line, data, wrong):
    line = parent = json.loads(line)
    *path, last = data.draw(st.sampled_from(_paths(line["log"], ("log",))))
    for key in path:
        parent = parent[key]
    parent[last] = wrong
    memory = lab()
    try:
        imported(memory, json.dumps({**line, "sha256": checksum(line)}))
    except InvalidInput:
        assert memory.conversations() == []
    else:
        assert len(everything_in(memory)["conversations"]) == 1
        assert all(exported(memory, format) for format in ("csv", "markdown", "full"))


DAY = 86_400


def on_day(day, store=None, **options):
    return Memory(store, clock=lambda: 1_700_000_000 + day * DAY, **options)


@pytest.fixture
def backup():
    """Export a conversation that expires on day 30, and typed lines that no step has sent."""
    memory = on_day(0, ttl="30d")
    memory.conversation("c", owner="klaus").add(told("I live in Oslo."))
    memory.profile("klaus").add("Allergic to penicillin.")
    memory.profile("mira").add("Prefers trains.")
    return exported(memory, "full")


def lines_in(memory):
    return {each.owner: [line.text for line in each.lines()] for each in memory.profiles()}


def test_a_conversation_expires_when_it_would_have_and_keeps_its_time_to_live(backup):
    for renews in (False, True):
        imported(on_day(20, store := InMemoryStore()), backup)
        if renews:
            on_day(25, store).conversation("c").add(user())
        last_day = 54 if renews else 29
        assert len(on_day(last_day, store).conversations()) == 1
        assert on_day(last_day + 1, store).conversations() == []


def test_an_expired_conversation_is_not_stored_unless_the_importer_has_a_ttl(backup):
    imported(late := on_day(31, store := InMemoryStore()), backup)
    assert store.heads("", "conversation") == []
    assert lines_in(late) == {"klaus": ["Allergic to penicillin."], "mira": ["Prefers trains."]}
    imported(on_day(31, store, ttl="never"), backup)
    assert len(on_day(1000, store).conversations()) == 1


def test_typed_lines_come_back_once_and_stay_removed(backup):
    target = on_day(1)
    assert [each.is_new for each in imported(target, backup)] == [True, True]
    assert lines_in(target) == {
        "klaus": ["I live in Oslo.", "Allergic to penicillin."],
        "mira": ["Prefers trains."],
    }
    assert exported(target, "full") == backup
    target.profile("mira").remove(target.profile("mira").lines()[0].id)
    assert [each.is_new for each in imported(target, backup)] == [False, False]
    assert lines_in(target)["mira"] == []


@pytest.mark.parametrize(
    ("number", "field", "wrong"),
    [
        (0, "expires_at", 0),
        (0, "expires_at", 2**63 - 1),
        (1, "profile", ""),
        (1, "passages", [{"id": "a", "rank": 0, "place": [0, 1, 0, 5]}]),
    ],
)
def test_an_impossible_expiry_or_profile_is_refused(backup, number, field, wrong):
    line = json.loads(backup.splitlines()[number])
    line["log"][field] = wrong
    with pytest.raises(InvalidInput, match=r"is damaged|An owner"):
        imported(on_day(1), json.dumps({**line, "sha256": checksum(line)}))


def test_an_expired_conversation_is_reported_and_its_file_can_still_be_read(backup):
    assert [each.has_expired for each in imported(on_day(31), backup)] == [True, False]
    transcript, _ = read_bytes(backup.encode(), "backup.jsonl")
    assert len(load_recorded(transcript, "cl100k_base").steps) == 1
