"""How a lane shows a window that has gaps and shortened messages, and how its limit is changed."""

import html
import re

import pytest

from memory_core.analysis.lost_text import written_out
from memory_core.analysis.replay import no_tick, simulate
from memory_core.edits import has_lost_text
from memory_core.engine import snapshot
from memory_core.messages import data_of
from memory_core.models.quoting_reader import quoting_reader
from memory_core.policies.spec import parse_spec
from memory_core.scenarios.examples import examples, play_example
from memory_core.ui.chat import thread
from memory_core.ui.chat.shortened import pieces_of
from memory_core.ui.common.workspace import workspace
from memory_core.ui.explore.to_chat import store_lanes
from tests.pages.conftest import labelled, markup, visit, words
from tests.pages.test_chat import click, lanes, say
from tests.pages.test_to_chat import agent_run
from tests.talk import assistant, turns, user

LOG = "".join(f"<b>line</b> {number} of the log\n" for number in range(100))


def agent_lane(spec):
    past, space = agent_run(), workspace()
    (lane,) = store_lanes("A run", past, past.steps[20], [spec], space, no_tick)
    return lane.chat(space.memory)


def round_with(output, id="1"):
    call = {"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": output},
    ]


def test_at_one_budget_the_window_forgets_the_allergy_and_lru_leaves_a_gap_instead():
    example = examples()["mentioned"]
    window, lru = map(parse_spec, example.policies)
    assert (window.name, lru.name, window.max_tokens) == ("window", "lru", lru.max_tokens)
    forgets, remembers = (play_example(example, "o200k_base", lane) for lane in (0, 1))
    assert forgets.messages[-1].text == "Nothing in my prompt answers that."
    assert remembers.messages[-1].text == 'You said: "Our dog Biscuit is allergic to chicken."'
    assert {message.turn for message in remembers.state.window.held} == {1, 4, 5, 6, 7}


def test_the_guides_larger_limit_brings_the_allergy_back(memory):
    app = visit("chat")
    app.menu_button[0].click("mentioned").run()
    assert "Gap: 4 messages not sent" in words(app)
    app.text_input[0].set_value("250").run()
    say(app, "What is Biscuit allergic to?")
    assert "chicken" in lanes(app, memory)[0].history()[-1].text


def test_a_gap_is_folded_between_what_is_held_and_a_turn_has_one_reason(memory):
    chat = memory.conversation("c", "window:max_messages=6,keep_first=1")
    chat.add(turns(5))
    app = visit("chat", lane="c")
    before, gap, after = re.split(r'<details class="ml-gap">|</details>', markup(app))
    assert [part.count('class="ml-bubble') for part in (before, gap, after)] == [2, 4, 4]
    text = words(app)
    assert "Gap: 4 messages not sent" in text
    assert "The last of them left at turn 5: the prompt would have been 7 messages" in text
    assert re.findall(r"Left at turn (\d)", text) == ["4", "5"]
    assert "1 gap" in text
    assert "sees from here" not in text


def test_a_clear_is_explained_once_and_is_no_gap(memory):
    chat = memory.conversation("c")
    chat.add(turns(4))
    chat.clear()
    chat.add(turns(1))
    text = words(visit("chat", lane="c"))
    assert (text.count("the memory was cleared"), "gap" in text.lower()) == (1, False)


def test_a_task_stays_in_sight_above_a_gap_that_is_longer_than_the_page(memory, monkeypatch):
    chat = memory.conversation("c", "window:max_messages=6,keep_first=1")
    chat.add(user("Mend the parser"), assistant(), *turns(100))
    app = visit("chat", lane="c")
    assert re.search("Mend the parser.*Gap: 196 messages not sent", words(app))
    click(app, monkeypatch, "Show earlier")
    assert "Show later (30)" in words(app)


@pytest.mark.parametrize("later", [0, 60])
def test_a_shortened_message_shows_what_was_kept_and_lost_and_why(memory, later):
    chat = memory.conversation("c", "window:max_tokens=300,shorten_oversize=true,keep_first=1")
    chat.add(user("Read the log"), *round_with(LOG), assistant())
    for _ in range(later):  # These are left out, and push the shortening off the page.
        chat.add({"role": "tool", "tool_call_id": "stray", "content": "x"})
    (shortened,) = filter(has_lost_text, chat.window())
    app = visit("chat", lane="c")
    assert chat.shortenings()[-1].explanation in words(app)
    assert f"What was lost ({shortened.whole.tokens - shortened.tokens:,} of" in words(app)
    (lost,) = map(html.unescape, re.findall("<del>(.*?)</del>", markup(app), re.DOTALL))
    assert re.sub(r"\[\.\.\. \d+ lines omitted\]\n", lost, shortened.text) == LOG
    assert "<b>line" not in markup(app)


@pytest.mark.parametrize(
    "spec",
    [
        "ranked:max_tokens=3000",
        "window:max_tokens=1200,shorten_oversize=true",
        "window:mask_tools_after=2",
        "langchain-clear-tools:trigger=2000,clear_tool_inputs=true",
        "langchain-trim:max_tokens=1500,allow_partial=true",
    ],
)
def test_the_kept_and_the_lost_pieces_add_up_to_the_original(spec):
    checked = 0
    for step in simulate(agent_run(), spec).steps:
        edits = {edit.seq: edit for edit in step.record.edits}
        for message in filter(has_lost_text, step.prompt.held()):
            pieces = pieces_of(message, edits[message.seq])
            whole, sent = (written_out(data_of(each)) for each in (message.whole, message))
            assert "".join(text for text, _ in pieces) == whole
            assert all(text in sent for text, is_lost in pieces if not is_lost)
            checked += 1
    assert checked


def test_a_masked_result_says_which_setting_masked_it():
    text = words(visit("chat", lane=agent_lane("window:mask_tools_after=2").id))
    assert "Masked: this policy sends a tool result whole for 2 steps only." in text


@pytest.mark.parametrize(
    "spec", ["langchain-summary:trigger=3000,keep=4", "lru:max_tokens=3000", "keep-all"]
)
def test_the_meter_counts_what_the_next_prompt_has(spec):
    chat = agent_lane(spec)
    prompt = chat.prompt(tools=snapshot(chat).tools)
    figures = rf"{prompt.tokens:,} (of 3,000 )?tokens · {len(prompt.messages)} messages"
    assert re.search(figures, words(visit("chat", lane=chat.id)))


def test_a_call_that_chat_cannot_answer_is_pointed_out(memory):
    memory.conversation("c").add(user(), round_with("")[0])
    assert "Chat runs none" in words(visit("chat", lane="c"))


def test_a_very_long_history_is_searched_only_on_a_click(memory, monkeypatch):
    monkeypatch.setattr(thread, "_EXPLAINED_UP_TO", 50)
    chat = memory.conversation("c", "window:max_messages=6")
    chat.add(user("My name is Wanjiru."), assistant(), *turns(10))
    chat.send("What is my name?", quoting_reader)
    app = visit("chat", lane="c")
    assert "Said at turn 1" not in words(app)
    click(app, monkeypatch, "Was it said earlier")
    assert "Said at turn 1, and it left at turn 4." in words(app)


@pytest.mark.parametrize(
    ("spec", "label", "then"),
    [
        ("window:max_messages=6", "Max messages", "window:max_messages=1200"),
        ("lru:max_messages=6,max_tokens=90", "Max tokens", "lru:max_messages=6,max_tokens=1200"),
        ("window", "Max tokens", "window:max_tokens=1200"),
        ("spring-ai", "Max messages", "spring-ai:max_messages=1200"),
        ("langchain-clear-tools", "Trigger", "langchain-clear-tools:trigger=1200"),
        (
            "langchain-summary:trigger_messages=9",
            "Trigger messages",
            "langchain-summary:trigger_messages=1200",
        ),
    ],
)
@pytest.mark.parametrize("is_stored", [True, False])
def test_the_header_changes_whichever_limit_a_policy_has(memory, spec, label, then, is_stored):
    if is_stored:
        memory.conversation("c", spec).add(turns(1))
    app = visit("chat", lane="c", policy=spec)
    labelled(app.text_input, label).set_value("1,200").run()
    assert app.session_state["lanes"][0].chat(memory).policy == then
    assert labelled(app.text_input, label).value == "1,200"


@pytest.mark.parametrize("typed", ["2k", "0", "-5", "1,5", "2.5", "", "9" * 30])
def test_a_bad_limit_is_refused_and_the_lane_stays(memory, typed):
    chat = memory.conversation("c", "window:max_tokens=500")
    chat.add(user("Still here"))
    app = visit("chat", lane="c")
    app.text_input[0].set_value(typed).run()
    assert "The token limit takes a whole number from 1 up" in words(app)
    assert ("Still here" in words(app), chat.policy) == (True, "window:max_tokens=500")


def test_the_box_follows_a_change_made_elsewhere_and_keep_all_has_none(memory):
    chat = memory.conversation("c", "window:max_tokens=500")
    chat.add(turns(1))
    app = visit("chat", lane="c")
    chat.set_policy("window:max_tokens=70")
    assert (app.run().text_input[0].value, chat.policy) == ("70", "window:max_tokens=70")
    chat.set_policy("keep-all")
    assert not app.run().text_input
