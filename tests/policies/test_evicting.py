"""The seam for policies: what `choose` is offered, and what its answers do."""

import json
import re
from fractions import Fraction
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

from memory_core import InvalidInput, Memory, fit
from memory_core.policies import Evict, Policy, Shorten, SummarySection, register
from tests.policies.plugin_policies import Smallest
from tests.talk import (
    any_messages,
    assistant,
    by_length,
    call,
    chat_under,
    held,
    result,
    small_talk,
    system,
    text_of,
    told,
    turns,
    user,
    window_specs,
)

pytestmark = pytest.mark.usefixtures("plugins")

LOG = "".join(f"line {number:03} of the log\n" for number in range(100))


def choosing(choose, **attributes):
    """Register a policy named mine."""
    members = {"name": "mine", "choose": lambda _, *given: choose(*given), **attributes}
    register(type("Mine", (Smallest,), members))


def rounds(count, text="t" * 9):
    return [m for _ in range(count) for m in (call("c"), result("c", text))]


def shortened(message, tokens, **more):
    """The message as it is held once a policy has asked for it to be cut down."""
    choosing(lambda parts, _: Shorten(parts[0].messages[message["role"] == "tool"], tokens, **more))
    pair = [call("c"), message] if message["role"] == "tool" else [message, result("c")]
    messages = [user(), *pair, *rounds(1)]
    limit = fit(messages, "keep-all").tokens - 1
    chat = Memory(policy=f"mine:max_tokens={limit}").conversation("c")
    chat.add(messages)
    [found] = chat.shortenings()
    assert tokens * 0.6 < found.tokens <= tokens
    return chat.prompt().messages[found.seq]


def test_candidates_are_older_turns_whole_and_recent_ones_by_round():
    offered = []
    choosing(lambda parts, _: offered.append(list(parts)) or parts[0])
    turn = [user(), *rounds(2), assistant()]
    chat_under("mine:max_messages=19", system(), *turn, *turn, user(), *rounds(3))
    assert [(part.kind, [m.seq for m in part.messages]) for part in offered[-1]] == [
        ("turn", [1, 2, 3, 4, 5, 6]),
        *(("round", [seq, seq + 1]) for seq in (8, 10, 14, 16)),
    ]
    assert [part.tokens for part in offered[-1][0].rounds] == [10, 10]


@settings(suppress_health_check=list(HealthCheck))
@given(messages=any_messages, spec=window_specs)
def test_choosing_the_oldest_is_the_sliding_window(messages, spec):
    ours, theirs = (
        chat_under(each, messages, clock=lambda: 0)
        for each in (spec, spec.replace("window", "test-oldest"))
    )
    assert (ours.window(), ours.evictions()) == (theirs.window(), theirs.evictions())


def test_the_smallest_turn_goes_from_the_middle():
    chat = chat_under("test-smallest:max_tokens=45", *turns(1, 10), *turns(1, 3), *turns(1, 10))
    assert held(chat) == [0, 1, 4, 5]


def test_evict_to_evicts_rounds_in_batches_within_one_turn():
    chat = chat_under("window:max_tokens=101,evict_to=0.5", user(), *rounds(11))
    assert held(chat) == [0, *range(15, 23)]
    assert chat.evictions()[-2].explanation.endswith("evicts in batches, down to 50.")


def test_a_reason_and_a_score_are_in_the_explanation_without_the_plugin(url, monkeypatch):
    with Memory(url, "test-newest:max_tokens=25", counter=by_length) as memory:
        memory.conversation("c").add(turns(3, 5))
    monkeypatch.setattr("memory_core.policies.registry._registered", {})
    with Memory(url) as memory:
        assert memory.conversation("c").evictions()[0].explanation == (
            "Left at turn 3: the prompt would have been 30 tokens, over 25; it was the newest of 2 "
            "(score 1.43)."
        )


@pytest.mark.parametrize(
    "answer",
    [
        lambda parts, window: None,
        lambda parts, window: 0,
        lambda parts, window: [],
        lambda parts, window: parts[0].messages[0],
        lambda parts, window: Evict(parts[0].messages[0]),
        lambda parts, window: Shorten(window.held[0], 1),
        lambda parts, window: Shorten(parts[0].messages[0], "half"),
        lambda parts, window: Evict(parts[0], score="high"),
    ],
)
def test_an_answer_that_is_no_decision_is_refused_and_nothing_is_stored(answer):
    choosing(answer)
    chat = chat_under("mine:max_tokens=20", system("s"), *turns(1, 9))
    with pytest.raises(InvalidInput, match=r"The policy mine chose|must be a number"):
        chat.add(user("u" * 9))
    assert len(chat.history()) == 3


def test_a_shortened_result_keeps_its_ends_in_whole_lines_and_marks_the_gap():
    text = shortened(result("c", LOG), 150)["content"]
    start, omitted, end = re.fullmatch(
        r"(.*)\[... (\d+) lines omitted\]\n(.*)", text, re.S
    ).groups()
    assert LOG.startswith(start)
    assert LOG.endswith(end)
    assert start.count("\n") + int(omitted) + end.count("\n") == 100
    assert start.count("\n") > end.count("\n") > 0


def test_a_rank_chooses_the_lines():
    text = shortened(result("c", LOG), 60, rank=lambda line: "042" in line)["content"]
    assert "omitted]\nline 042 of the log\n[... " in text


def test_one_line_json_loses_whole_records():
    fares = {f"cabin {n}": n for n in range(15)}
    rows = [{"id": f"HAT{n}", "seats": fares, "prices": fares, "note": "}, {"} for n in range(20)]
    text = shortened(result("c", json.dumps(rows)), 900)["content"]
    kept = json.loads(re.sub(r"\[\.\.\. [\d,]+ characters omitted\]", "", text))
    assert kept == [*rows[: len(kept) - 1], rows[-1]]


@pytest.mark.parametrize(
    "value", [LOG, [{"old": LOG}], LOG.split("\n"), "长句子，" * 300, "x9" * 900]
)
def test_shortened_arguments_are_still_a_json_object(value):
    arguments = json.dumps({"path": "src/app.py", "value": value})
    [sent] = shortened(call("c", arguments=arguments), 300)["tool_calls"]
    assert json.loads(sent["function"]["arguments"])["path"] == "src/app.py"
    assert "omitted]" in sent["function"]["arguments"]


def test_a_part_that_cannot_be_shorter_is_evicted():
    chat = chat_under("test-halving:max_tokens=25", turns(3, 5))
    assert held(chat) == [2, 3, 4, 5]
    assert chat.evictions()[0].explanation.endswith("over 25; it could not be shortened.")


def test_an_oversize_result_is_offered_for_shortening_before_it_is_evicted():
    chat = chat_under("test-halving:max_tokens=700", *turns(1), user(), *rounds(1, LOG), *rounds(1))
    assert chat.evictions() == []
    assert chat.shortenings()[0].explanation.startswith("Shortened from 2,000 tokens to ")
    assert chat.shortenings()[0].explanation.endswith("over 700; it was the longest.")


def test_shortened_text_is_not_stored_again_and_reads_the_same_after_a_restart(url, tmp_path):
    with Memory(url, "test-halving:max_tokens=1900", counter=by_length) as memory:
        chat = memory.conversation("c")
        chat.add(user(), *rounds(1, LOG), *rounds(1))
        first = chat.prompt().messages[2]
        for _ in range(20):
            chat.add(rounds(1))
    with Memory(url, counter=by_length) as memory:
        chat = memory.conversation("c")
        assert all(step.prompt.messages[2] == first for step in chat.steps()[2:])
        assert chat.history()[2].text == LOG
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("*.*") if path.is_file())
    assert stored.count(b"line 000 of the log") == 1


def test_a_shortened_reply_stays_short_when_its_reasoning_goes():
    signed = assistant(LOG, reasoning_details=[{"text": "Hm.", "signature": "c2ln"}])
    chat = chat_under("test-halving:max_tokens=2010", user(), signed, user("u" * 50))
    assert chat.prompt().messages[1].keys() == {"role", "content"}
    assert "omitted]" in chat.prompt().messages[1]["content"]


def test_a_change_of_policy_explains_what_it_shortens():
    chat = chat_under("keep-all", user(), *rounds(1, LOG), *rounds(1))
    chat.set_policy("test-halving:max_tokens=1500")
    assert "at turn 1, when the policy changed" in chat.shortenings()[0].explanation


def test_a_plugin_combines_sections_with_its_own_choice():
    choosing(lambda parts, _: max(parts, key=lambda p: p.tokens), sections=(SummarySection(0.4),))
    fact = told("My locker number is 4711. " + "Oh well, there it is. " * 9)
    prompt = fit([*fact, *small_talk(20), user("Which locker?")], "mine:max_tokens=300")
    assert re.search(r"\[Summary.*4711.*\[End of summary", text_of(prompt), re.S)


@pytest.mark.parametrize("name", ["summary", "recall", "hybrid"])
def test_sections_work_on_what_leaves_within_a_turn(name):
    found = result("c", "The parcel's tracking code is ZX4711.")
    noise = [m for n in range(40) for m in rounds(1, f"Nothing new at stop {n}. " * 3)]
    messages = [user("Find the tracking code of my parcel."), call("c"), found, *noise]
    chat = Memory(policy=f"{name}:max_tokens=600").conversation("c")
    chat.add(messages)
    assert 2 not in held(chat)
    assert "ZX4711" in text_of(chat.prompt())
    assert "ZX4711" in text_of(chat.steps()[-1].prompt)


class Numbered(Policy):
    name, title, description = "numbered", "Numbered", "Refuses replies."
    reasons: ClassVar = {"own": "it scored {0}"}
    code, numbers, note = "own", (), 1

    def add(self, window, message):
        window.notes["note"] = self.note
        if message.kind == "assistant":
            window.refuse(message, self.code, *self.numbers)
        else:
            window.append(message)


def explained(url, **attributes):
    policy = type("Mine", (Numbered,), attributes)
    register(policy)
    with Memory(url, policy.name) as memory:
        memory.conversation(policy.name).add(turns(1))
    with Memory(url) as memory:
        [eviction] = memory.conversation(policy.name).evictions()
    return eviction.explanation.removeprefix("Kept out at turn 1: ")


@pytest.mark.parametrize("number", [0.25, np.float32(0.25), Fraction(1, 4)])
def test_any_real_number_reads_back(url, number):
    assert explained(url, numbers=(number,), note=number) == "it scored 0.25."


def test_a_built_in_code_without_its_numbers_is_no_damage(url):
    assert explained(url, code="max_tokens") == "the rule max_tokens applied."


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 2**70, "3", None])
@pytest.mark.parametrize("where", ["numbers", "note"])
def test_a_number_that_would_not_read_back_is_refused_before_the_commit(url, where, value):
    with pytest.raises(InvalidInput, match="must be finite numbers"):
        explained(url, **{where: (value,) if where == "numbers" else value})
    with Memory(url) as memory:
        assert memory.conversations() == []


@pytest.mark.parametrize("code", ["own", "cleared"])
def test_plugins_that_share_a_code_each_have_their_own_sentence(url, code):
    for name in ("first", "second"):
        assert explained(url, name=name, code=code, reasons={code: name}) == f"{name}."
