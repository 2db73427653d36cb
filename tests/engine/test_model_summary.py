"""The summary that a chat model writes after the turn."""

import itertools
import re
import threading

import pytest

from memory_core import Memory, ModelError, OpenAIModel, StoreError, quoting_reader
from memory_core.engine.sections import summary_worker
from memory_core.stores import InMemoryStore
from tests.mock_openai import KEY, MODEL
from tests.talk import call, result, small_talk, text_of, timeline, told, user

POLICY = "summary:max_tokens=300,summariser=model"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine must not decide whether a prompt sees the summary."""
    monkeypatch.setattr(summary_worker, "_GRACE_SECONDS", 30)


class Scribe:
    """Writes down every capitalised word after "in" or "to", old and new."""

    def __init__(self):
        self.calls = []
        self.fault = None

    def __call__(self, messages):
        self.calls.append(messages)
        if self.fault:
            return self.fault()
        places = re.findall(r"\b(?:in|to) ([A-Z]\w+)", messages[1]["content"])
        return "Notes: " + ", ".join(f"in {place}" for place in dict.fromkeys(places))

    @property
    def read(self):
        return "".join(messages[1]["content"] for messages in self.calls)


class Slow(Scribe):
    def __init__(self):
        super().__init__()
        self.started, self.go = threading.Event(), threading.Event()

    def __call__(self, messages):
        self.started.set()
        assert self.go.wait(30)
        return super().__call__(messages)


def fold(chat, fact):
    chat.add(*told(fact), *small_talk(10))
    return chat.summaries()[-1]


def test_one_summary_is_built_from_the_old_one_and_the_newly_evicted(url):
    scribe = Scribe()
    with Memory(url, POLICY + ',instruction="Keep {places}."', summariser=scribe) as memory:
        fold(memory.conversation("c"), "I live in Oslo.")
        version = fold(memory.conversation("c"), "I moved to Lima.")
    assert (version.text, version.summariser) == ("Notes: in Oslo, in Lima", "model")
    assert scribe.calls[0][0] == {"role": "system", "content": "Keep {places}."}
    assert scribe.read.count("I live in Oslo.") == 1
    with Memory(url, summariser=lambda _: pytest.fail("prompt() called the model")) as memory:
        assert "Notes: in Oslo, in Lima" in text_of(memory.conversation("c").prompt("why " * 90))


def test_by_default_it_is_the_model_that_replies_and_its_tokens_count(endpoint):
    model = OpenAIModel(MODEL, endpoint.url, KEY)
    chat = Memory(policy=POLICY).conversation("c")
    for _ in range(5):
        chat.send("word " * 60, model)
    [version] = [each for each in chat.summaries() if each.summariser == "model"]
    assert version.text == "Hello from the mock."
    assert version.report == {"calls": 1, "input_tokens": 41, "output_tokens": 5, "model": MODEL}
    assert timeline(chat).summariser_tokens == 46
    assert len(endpoint.requests) == 6


def test_without_a_model_the_extractive_summary_stands_in_until_there_is_one():
    chat, scribe = Memory(policy=POLICY).conversation("c"), Scribe()
    fold(chat, "I live in Oslo.")
    assert chat.send("Where do I live?", quoting_reader).text == 'You said: "I live in Oslo."'
    assert {version.summariser for version in chat.summaries()} == {"extractive"}
    chat.send("Hello.", lambda sent: scribe(sent) if sent[0]["role"] == "system" else "Hi.")
    assert chat.summaries()[-1].text == "Notes: in Oslo"


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("fault", "shown"),
    [
        (lambda: fail(ValueError("bad key sk-abc123")), "ValueError: bad key [hidden]."),
        (lambda: fail(TimeoutError()), "raised TimeoutError."),
        (lambda: fail(ModelError("It timed out.")), "It timed out."),
        (lambda: "", "empty"),
        (lambda: " \n", "empty"),
        (lambda: None, "returned None"),
    ],
)
def test_a_failure_is_shown_loses_nothing_and_is_tried_again(fault, shown):
    scribe = Scribe()
    chat = Memory(policy=POLICY, summariser=scribe).conversation("c")
    fold(chat, "I live in Oslo.")
    scribe.fault = fault
    assert shown in fold(chat, "I moved to Lima.").failure
    prompt = chat.prompt("Where?")
    assert prompt.tokens <= 300
    assert "Notes: in Oslo\n" in text_of(prompt)
    assert "User: I moved to Lima." in text_of(prompt)
    assert len(chat.history()) == 44
    scribe.fault = None
    chat.add(user("Hello."))
    assert chat.summaries()[-1].text == "Notes: in Oslo, in Lima"


@pytest.mark.parametrize(
    "growing", [lambda sent: sent[1]["content"] * 2, lambda _: itertools.repeat("on and ")]
)
def test_a_summary_that_grows_without_end_is_capped(growing):
    chat = Memory(policy=POLICY, summariser=growing).conversation("c")
    for _ in range(4):
        assert 50 < fold(chat, "I live in Oslo.").tokens <= 180
        assert chat.prompt("Where?").tokens <= 300


def test_a_summary_that_is_cut_says_so_and_keeps_the_newest_fact_as_a_quote():
    chat = Memory(policy=POLICY, summariser=lambda _: "Lives in Oslo. " * 80).conversation("c")
    version = fold(chat, "I moved to Lima.")
    assert version.report["cut"]
    assert version.text.endswith("Lives in Oslo.\nUser: I moved to Lima.")


def test_reasoning_is_no_part_of_the_summary():
    reply = ["<think>", *["Let me see. "] * 400, "</think>", "In Oslo."]
    chat = Memory(policy=POLICY, summariser=lambda _: iter(reply)).conversation("c")
    assert fold(chat, "I live in Oslo.").text == "In Oslo."


def test_no_prompt_waits_for_a_model_that_has_proved_slow(monkeypatch):
    slow = Slow()
    with Memory(policy=POLICY, summariser=slow) as memory:
        monkeypatch.setattr(summary_worker, "_GRACE_SECONDS", 0)
        slow.go.set()
        memory.conversation("first").add(small_talk(12))
        memory.close()
        monkeypatch.setattr(summary_worker, "_GRACE_SECONDS", 3600)
        slow.go.clear()
        assert fold(memory.conversation("c"), "I live in Oslo.").summariser == "extractive"
        slow.go.set()


def test_a_limit_too_low_for_the_models_text_starts_again_from_the_history():
    def wordy(sent):
        return "Well, well. " * 20 + Scribe()(sent)

    chat = Memory(policy=POLICY, summariser=wordy).conversation("c")
    fold(chat, "I live in Oslo.")
    chat.set_policy("summary:max_tokens=80,summariser=model")
    chat.set_policy(POLICY)
    assert "in Oslo" in text_of(chat.prompt())


def test_more_than_the_model_can_read_is_folded_in_chunks_and_nothing_is_skipped():
    scribe = Scribe()

    def narrow(sent):
        if len(sent[1]["content"]) > 900:
            raise ValueError("This model's maximum context length is 200 tokens.")
        return scribe(sent)

    chat = Memory(policy=POLICY, summariser=narrow).conversation("c")
    chat.add(user(" ".join(f"w{n}x" for n in range(900))), *small_talk(40))
    assert all(version.failure is None for version in chat.summaries())
    assert re.findall(r"w(\d+)x", scribe.read) == [str(n) for n in range(900)]
    assert scribe.read.count("studied") + scribe.read.count("explain") + 1 == len(chat.evictions())


def test_tool_rounds_are_folded_though_no_user_message_is_among_them():
    scribe = Scribe()
    chat = Memory(policy=POLICY, summariser=scribe).conversation("c")
    rounds = [(call(f"c{n}"), result(f"c{n}", "Parcel in Oslo. " * 25)) for n in range(3)]
    chat.add(user("Trace it."), *itertools.chain(*rounds))
    latest = chat.summaries()[-1]
    assert (latest.text, latest.seqs) == ("Notes: in Oslo", [1, 2, 3, 4])


def while_it_runs(monkeypatch, act, store=None):
    monkeypatch.setattr(summary_worker, "_GRACE_SECONDS", 0)
    slow = Slow()
    with Memory(store, POLICY, summariser=slow) as memory:
        chat = memory.conversation("c")
        chat.add(*told("I live in Oslo."), *small_talk(10))
        assert slow.started.wait(30)
        act(chat)
        slow.go.set()
    return chat


def test_a_turn_goes_ahead_while_it_runs_and_both_land(monkeypatch):
    def ask(chat):
        assert "Oslo" in chat.send("Where do I live?", quoting_reader).text

    chat = while_it_runs(monkeypatch, ask)
    assert chat.history()[-2].text == "Where do I live?"
    assert "Notes: in Oslo" in text_of(chat.prompt())


@pytest.mark.parametrize("name", ["clear", "delete"])
def test_it_is_dropped_after_a_clear_or_a_delete(monkeypatch, name):
    def forget(chat):
        getattr(chat, name)()
        chat.add(small_talk(11))

    chat = while_it_runs(monkeypatch, forget)
    assert "Oslo" not in text_of(chat.prompt())
    assert all("Oslo" not in v.text for v in chat.summaries() if v.summariser == "model")
    dropped = [v.report["calls"] for v in chat.summaries() if "dropped" in (v.failure or "")]
    assert dropped == [1] * (name == "clear")


def test_it_is_dropped_after_a_change_to_a_policy_without_it(monkeypatch):
    chat = while_it_runs(monkeypatch, lambda chat: chat.set_policy("window:max_tokens=100"))
    assert "Notes" not in text_of(chat.prompt())


def test_a_store_that_fails_to_save_it_leaves_all_as_it_was(monkeypatch):
    store = InMemoryStore()

    def break_store(_):
        store.commit = lambda *_: fail(StoreError("The disk is full."))

    chat = while_it_runs(monkeypatch, break_store, store)
    assert len(chat.history()) == 22
    assert "User: I live in Oslo." in text_of(chat.prompt())
    del store.commit
    with Memory(store, summariser=Scribe()) as memory:
        memory.conversation("c").add(user("Hello."))
    assert "Notes: in Oslo" in text_of(chat.prompt())


def test_a_pin_or_a_new_limit_keeps_what_was_paid_for():
    scribe = Scribe()
    chat = Memory(policy=POLICY, summariser=scribe).conversation("c")
    fold(chat, "I live in Oslo.")
    chat.pin(4)
    chat.set_policy("hybrid:max_tokens=250,summariser=model")
    assert "Notes: in Oslo" in text_of(chat.prompt())
    assert fold(chat, "I moved to Lima.").text == "Notes: in Oslo, in Lima"
    assert scribe.read.count("I live in Oslo.") == 1
