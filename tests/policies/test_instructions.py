"""A conversation keeps one instruction of each role; a list or a file keeps them all."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import Memory, PromptTooLarge, fit
from memory_core.analysis.replay import replay, simulate
from memory_core.analysis.timeline import Timeline
from memory_core.engine import snapshot
from memory_core.scenarios.checking import check
from memory_core.scenarios.reading import read_path
from memory_core.transcripts import Transcript, open_file
from memory_core.transcripts.files import read_bytes
from memory_core.transfer import import_all
from tests.mock_openai import rejection
from tests.talk import (
    PROMPTS,
    any_messages,
    assistant,
    by_length,
    call,
    chat_under,
    developer,
    extended_specs,
    reasons,
    result,
    sample,
    small_talk,
    system,
    text_of,
    turns,
    user,
    window_specs,
)
from tests.transfer import moving

OURS = ["keep-all", "window:max_tokens=500", "summary:max_tokens=500", "hybrid:max_tokens=500"]
NOTICED = [system("Rules"), user("1"), assistant(), system("Notice"), assistant(), user("2")]


@pytest.mark.parametrize("spec", OURS)
@pytest.mark.parametrize("name", ["system-mid-conversation", "system-two-at-start"])
def test_a_list_and_a_file_send_every_instruction_where_it_stands(name, spec):
    messages = sample(name)
    assert fit(messages, spec).messages == messages
    [transcript] = open_file(PROMPTS / f"{name}.json")
    past = replay(transcript, spec)
    assert [s.prompt.messages for s in past.steps] == [messages[: s.seq] for s in past.steps]
    assert not any(moment.problems for moment in Timeline(past).moments)


def test_in_a_conversation_each_role_replaces_only_its_own():
    chat = chat_under("window", system("one"), developer("one"), user(), assistant())
    chat.add(developer("two"), system("two"), system("two"), user())
    assert chat.prompt().messages[:3] == [system("two"), developer("two"), user()]
    assert reasons(chat) == {0: "replaced_system", 1: "replaced_system", 6: "repeated_system"}


def test_a_list_leaves_out_only_exact_repeats():
    messages = [system(), developer("Be brief."), user(), assistant(), system(), user()]
    assert fit(messages).messages == [*messages[:4], user()]


def test_a_notice_outlives_its_turn():
    sent = fit([*NOTICED, assistant(), *turns(2), user("3")], "window:max_messages=5").messages
    assert sent == [system("Rules"), system("Notice"), user(), assistant(), user("3")]


def test_instructions_are_essential():
    with pytest.raises(PromptTooLarge, match="needs 12 tokens"):
        fit(NOTICED, "window:max_tokens=11", counter=by_length)


def test_no_instruction_parts_a_call_from_its_results():
    messages = [system(), user(), call("a", "b"), result("a"), system("Hurry"), result("b")]
    rounds = [call("a", "b"), result("a"), result("b")]
    assert fit(messages).messages == [system(), user(), system("Hurry"), *rounds]
    assert chat_under("window", messages).prompt().messages == [system("Hurry"), user(), *rounds]


def test_a_summary_and_recall_are_sent_when_a_notice_comes_last():
    messages = [user("My locker is 4187."), assistant("Noted."), *small_talk(20)]
    prompt = fit([*messages, user("Which locker?"), system("Be quick.")], "hybrid:max_tokens=300")
    assert "4187" in text_of(prompt)
    assert prompt.messages[-1] == system("Be quick.")


def test_an_imported_notice_stays_through_an_export_a_new_policy_and_a_new_system_prompt(url):
    with Memory(url) as memory:
        import_all(source := Memory(), [Transcript("Shop", NOTICED)])
        [imported] = moving.imported(memory, moving.exported(source, "full"))
    with Memory(url) as memory:
        chat = memory.conversation(imported.id, "keep-all")
        assert chat.prompt().messages == NOTICED
        assert simulate(snapshot(chat), "window").steps[-1].prompt.messages == NOTICED[:4]
        chat.add(system("New rules"))
        assert chat.prompt().messages == [system("New rules"), *NOTICED[1:]]


def test_the_checker_names_an_instruction_that_an_emulation_replaced():
    past = replay(Transcript("Shop", NOTICED), "langchain4j-messages:max_messages=9")
    [problem] = Timeline(past).moments[-1].problems
    assert problem.explanation == "The system message #0 is not in the prompt."


@given(any_messages, window_specs | extended_specs | st.just("keep-all"))
def test_any_list_keeps_each_of_its_instructions_once_and_in_order(messages, spec):
    spec = spec.replace("placement=system", "placement=user")
    try:
        sent = fit(messages, spec, counter=by_length).messages
    except PromptTooLarge:
        return
    given, kept = (
        [(m["role"], m["content"]) for m in each if m["role"] in ("system", "developer")]
        for each in (messages, sent)
    )
    assert kept == list(dict.fromkeys(given))
    assert not sent or rejection({"messages": sent}) is None
    talk = [m["role"] for m in sent if m["role"] not in ("system", "developer")]
    assert talk[:1] in ([], ["user"])


def test_a_logs_second_instruction_is_simulated_beside_its_changing_system_prompt():
    rows, said = [], []
    for turn, persona in enumerate(["You sell ferry tickets."] * 2 + ["Act as a pirate."] * 2):
        said.append(user(f"Question {turn}?"))
        request = {"messages": [system(persona), system("Never give discounts."), *said]}
        said.append(assistant(f"Answer {turn}."))
        rows.append({"session_id": "s", "request": request, "response": said[-1]["content"]})
    [transcript] = read_bytes("\n".join(map(json.dumps, rows)).encode(), "calls.jsonl")
    prompts = [step.prompt.messages for step in replay(transcript, "keep-all").steps]
    assert prompts == [row["request"]["messages"] for row in rows]
    assert transcript.messages[:2] == rows[0]["request"]["messages"][:2]


def test_a_scenarios_transcript_keeps_its_instructions(tmp_path):
    shutil.copy(PROMPTS / "system-mid-conversation.json", tmp_path / "shop.json")
    ask = "- user: Well?\n  expect:\n    prompt_contains: [Never give discounts, ten seconds]\n"
    (tmp_path / "shop.yaml").write_text(f"steps:\n- transcript: shop.json\n{ask}", encoding="utf-8")
    [scenario] = read_path(tmp_path / "shop.yaml")
    assert check(scenario, "keep-all").passed
