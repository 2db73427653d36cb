"""What each release wrote must open whole in every later one.

The folders are from `tests/fixtures/write_release.py`, and are never written again.
"""

import json
import re
import shutil
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest

from memory_core import Memory, records
from memory_core.analysis.provider_edits import cache_markers, provider_edits
from memory_core.blocks import ORDER, Line
from memory_core.edits import Edit, EditKind
from memory_core.engine.portable import layout
from memory_core.engine.profiles.records import Item, Source, StoredProfile, decode_profile
from memory_core.hosting.host import current_host
from memory_core.scenarios.checking import check
from memory_core.scenarios.reading import read_path
from memory_core.stores import InMemoryStore, open_store
from memory_core.stores.scoped import Scoped
from tests.fixtures.write_release import (
    RETRIED,
    VISITOR,
    WATCHED,
    Letters,
    cities,
    client_for,
    plain,
    records_in,
)
from tests.public_names import scenario_keys
from tests.talk import assistant, text_of, user
from tests.transfer.moving import everything_in, imported

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
FIRST = FIXTURES / "release-1"
RELEASES = sorted(FIXTURES.glob("release-*"))
SOON_AFTER = 1_760_000_000
TEN_YEARS = 3650 * 86_400


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def expected(release, name):
    return json.loads((release / f"{name}.json").read_bytes())


def copied(release, tmp_path):
    return f"sqlite:///{shutil.copyfile(release / 'store.sqlite', tmp_path / f'{release.name}.db')}"


def reopened(store, **options):
    return Memory(store, clock=lambda: SOON_AFTER, **options)


@pytest.fixture(params=["store.sqlite", "full.jsonl"])
def store(request, release, tmp_path):
    if request.param == "full.jsonl":
        imported(reopened(made := InMemoryStore()), (release / "full.jsonl").read_bytes().decode())
        yield made
    else:
        with closing(open_store(copied(release, tmp_path))) as opened:
            yield opened


def as_far_as(old, new):
    """`new` without the fields that records have gained since `old`."""
    if isinstance(old, dict) and isinstance(new, dict) and "is" in old:
        return {name: as_far_as(old[name], new[name]) for name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def test_conversations_and_profiles_read_as_they_did(store, release):
    assert json.loads(json.dumps(everything_in(reopened(store)))) == expected(release, "library")


def test_every_record_reads_as_it_did(release, tmp_path):
    with closing(open_store(copied(release, tmp_path))) as store:
        found = records_in(store)
    old = expected(release, "records")
    assert {id: as_far_as(old[id], plain(each)) for id, each in found.items()} == old


def test_every_conversation_goes_on_and_keeps_its_past(store, release):
    memory = reopened(store, embedder=Letters())
    for old in expected(release, "library")["conversations"]:
        chat = memory.conversation(old["names"][0])
        assert chat.send("More", lambda _: "Yes").seq == len(old["history"]) + 1
        *past, _ = (step.prompt.messages for step in chat.steps())
        assert past == [prompt[0] for prompt in old["prompts"]]


def test_pins_vectors_profiles_and_waiting_messages_still_do_their_work(store):
    with reopened(store, embedder=(letters := Letters()), summariser=cities) as memory:
        assert "0048213" in text_of(memory.conversation("hybrid").prompt("Which order?"))
        assert letters.seen == ["Which order?"]
        known = text_of(memory.conversation("later").prompt("Hello"))
        assert ("No peanuts." in known, "Prefers trams." in known) == (True, True)
        assert "Greta" not in known
        chat = memory.conversation("window")
        chat.add([user("Filler"), assistant("Yes")] * 5)
        assert [each.text for each in chat.window()[:2]] == ["Be kind.", "My door code is 7741."]
        memory.conversation("model").add(user("More"))
    assert reopened(store).conversation("model").summaries()[-1].text == "Oslo Lima"


def test_a_pending_turn_still_reaches_its_profile(tmp_path):
    with closing(open_store(copied(FIXTURES / "release-2", tmp_path))) as store:
        lines = Memory(Scoped(store, "clinic")).profile("ines").lines()
    assert [line.text for line in lines] == ["I am allergic to peanuts."]


def test_a_time_to_live_still_runs_out(release, tmp_path):
    url = copied(release, tmp_path)
    with Memory(url, clock=lambda: SOON_AFTER + TEN_YEARS) as memory:
        left = {chat.id for chat in memory.conversations()}
    assert expected(release, "records").keys() - left == {"expiring"}


@pytest.fixture
def hosted(release, tmp_path, monkeypatch):
    """What was done over HTTP. Idempotency records and visits expire, so the clock is put back."""
    found = SimpleNamespace(**expected(release, "hosted"))
    clock = SimpleNamespace(time_ns=lambda: found.written_at)
    monkeypatch.setattr("memory_core.hosting.key_value.time", clock)
    monkeypatch.setenv("MEMORY_LAB_STORE", copied(release, tmp_path))
    return found


def ids_seen_by(client):
    return {each["id"] for each in client.get("/api/v1/conversations").json()["items"]}


def test_a_watched_call_keeps_its_cache_markers_and_the_providers_edits(tmp_path):
    with closing(open_store(copied(FIXTURES / "release-2", tmp_path))) as store:
        [chat] = Memory(Scoped(store, "claude")).conversations()
        report = chat.steps()[0].report
    assert provider_edits(report).startswith("It cleared 1 tool result (9 tokens)")
    assert (cache_markers(report), report["written_tokens"]) == ("the request's message 1 (1h)", 7)


def test_a_stored_key_opens_its_tenant_and_no_other(hosted):
    with client_for(hosted.key) as client:
        assert ids_seen_by(client) == {hosted.answer["id"], *hosted.watch["conversations"]}
    with client_for(hosted.key[:-8] + "0" * 8) as client:
        assert client.get("/api/v1/conversations").status_code == 401


def test_a_stored_idempotency_record_answers_a_retry(hosted):
    with client_for(hosted.key) as client:
        again = client.post(**RETRIED)
    assert again.headers["Idempotent-Replayed"] == "true"
    assert hosted.answer["id"] == again.json()["id"]


def test_a_recording_goes_on_and_a_replacement_that_was_cut_short_lands(hosted):
    with client_for(hosted.key) as client:
        assert hosted.watch.items() <= client.get("/api/v1/watches/app").json().items()
        assert "cut short" in ids_seen_by(client)
        said = [*WATCHED, assistant('You said: "My order is 48213."'), user("Thanks.")]
        client.post("/watch/app/v1/chat/completions", json={"model": "any", "messages": said})
        watch = client.get("/api/v1/watches/app").json()
    assert (watch["recorded"], watch["conversations"]) == (2, hosted.watch["conversations"])


def test_a_visitor_finds_their_space_until_it_runs_out(hosted):
    with client_for(VISITOR, demo=True) as client:
        assert ids_seen_by(client) == {"visited"}
        hosted.written_at += 5 * 3600 * 10**9
        current_host().sweep()
        assert ids_seen_by(client) == set()


def test_the_first_releases_scenarios_give_the_same_verdicts():
    scenarios = read_path(FIRST / "every-key.yaml")
    results = [check(each, policy) for each in scenarios for policy in each.policies]
    assert [(each.scenario.name, each.word, len(each.verdicts)) for each in results] == [
        ("Every key", "FAIL", 13),
        ("Every key", "PASS", 13),
        ("every-key", "PASS", 1),
    ]
    # A window has no profile, so it cannot know the order number in another conversation.
    assert [v.expectation.value for v in results[0].verdicts if v.cause] == ["0048213"]


def test_the_scenarios_use_every_key():
    text = "".join(each.read_text(encoding="utf-8") for each in FIXTURES.glob("release-*/*.yaml"))
    used = set(re.findall(r"^[ -]*(\w+):", text, re.M))
    assert {key for keys in scenario_keys().values() for key in keys} - used == set()


def note_fields(value, seen):
    """Gathers, by kind of record and field, the values that are not the field's default."""
    if hasattr(value, "_fields"):
        for name, each in value._asdict().items():
            if each != value._field_defaults.get(name, ...):
                seen[type(value).__name__, name].append(each)
    for each in value if isinstance(value, tuple | list) else ():
        note_fields(each, seen)


def fields_of(*kinds):
    return {(kind.__name__, name) for kind in kinds for name in kind._fields}


def declared_in(module):
    found = vars(module).values()
    return [x for x in found if hasattr(x, "_fields") and x.__module__ == module.__name__]


def test_the_stores_use_every_kind_of_log_and_record_and_every_field(tmp_path):
    seen, kinds = defaultdict(list), set()
    for release in RELEASES:
        with closing(open_store(copied(release, tmp_path))) as store:
            kinds |= {kind for _, kind in store.scopes()}
            note_fields(list(records_in(store).values()), seen)
            note_fields([decode_profile(head.body) for head in store.heads("", "profile")], seen)
    assert (
        fields_of(*declared_in(records), Edit, Line, StoredProfile, Item, Source) - seen.keys()
        == set()
    )
    assert set(seen["Edit", "kind"]) == set(get_args(EditKind))
    assert set(seen["Attachment", "kind"]) == {*ORDER, "tools", "message"}
    assert set(seen["Alteration", "kind"]) == {"summary", "context", "rewritten"}

    code = "".join(x.read_text(encoding="utf-8") for x in (ROOT / "memory_core").rglob("*.py"))
    item_kinds = re.findall(r'KeyValueStore\([\w.]+, "(\w+)"', code)
    manual = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(\w+)` \|", manual.split("| Kind |")[1].split("\n\n")[0], re.M)
    assert kinds == set(listed) == {"conversation", "profile", "pending", "spare", *item_kinds}


def test_the_exports_use_every_kind_of_record_and_every_field():
    seen = set()

    def note(kind, fields):
        unset = json.loads(json.dumps(kind._field_defaults))
        seen.update((kind.__name__, n) for n, each in fields.items() if each != unset.get(n, ...))

    for release in RELEASES:
        for line in (release / "full.jsonl").read_bytes().splitlines():
            if "profile" in (log := json.loads(line)["log"]):
                note(layout.LoneProfile, log)
                continue
            note(layout.PortableLog, log)
            note(layout.PortableHead, log["head"])
            for passage in log.get("passages", ()):
                note(layout.Passage, passage)
            for record in log["records"]:
                note(layout.KINDS[record["type"]], record)
    assert fields_of(*declared_in(layout), *layout.KINDS.values()) - seen == set()
