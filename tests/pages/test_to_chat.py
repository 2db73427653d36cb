from functools import cache
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from memory_core import Memory
from memory_core.analysis.replay import no_tick, replay, simulate
from memory_core.engine import snapshot
from memory_core.messages import data_of
from memory_core.models.quoting_reader import quoting_reader
from memory_core.scenarios.transcripts import sample_bytes
from memory_core.transcripts import read_bytes
from memory_core.ui.chat.lanes import Lane
from memory_core.ui.common.workspace import workspace
from memory_core.ui.explore.to_chat import store_lanes
from tests.pages.conftest import labelled, press, words
from tests.talk import turns

SPECS = [f"{name}:max_tokens=3000" for name in ("window", "lru", "ranked", "largest", "middle-out")]


@cache
def agent_run():
    (transcript,) = read_bytes(sample_bytes("coding-agent"), "coding-agent.jsonl")
    return replay(transcript, "keep-all")


def dialog(specs, seq=None, earlier=None):
    app = AppTest.from_file(str(Path(__file__).with_name("to_chat_entry.py")), default_timeout=60)
    seq = agent_run().steps[20].seq if seq is None else seq
    app.session_state["arguments"] = "A <b>run</b>", agent_run(), seq, specs
    if earlier:
        app.session_state["lanes"] = earlier
    return app.run()


def continued(past, step, spec):
    space = workspace()
    (lane,) = store_lanes("A run", past, step, [spec], space, no_tick)
    return lane.chat(space.memory)


def contents(messages):
    return [(message.seq, message.tokens, data_of(message)) for message in messages]


@pytest.mark.parametrize(
    "spec",
    [
        *SPECS,
        "random:max_tokens=3000",
        "hybrid:max_tokens=3000",
        "window:max_tokens=3000,mask_tools_after=2,evict_to=0.6",
        "langchain-summary:trigger=3000,keep=4",
        "langchain-clear-tools:trigger=3000",
        "langchain-trim:max_tokens=3000",
        "langchain4j-tokens:max_tokens=3000",
    ],
)
def test_a_lane_holds_the_window_of_its_step_even_in_the_middle_of_a_turn(spec):
    past = agent_run()
    simulated = simulate(past, spec)
    assert simulated.evictions or simulated.shortenings
    for step, expected in list(zip(past.steps, simulated.steps, strict=True))[::4]:
        chat = continued(past, step, spec)
        assert contents(chat.history()) == contents(past.messages[: step.seq])
        assert contents(chat.window()) == contents(expected.prompt.held())


def test_pins_clears_and_the_counter_are_carried_over():
    source = Memory(policy="keep-all", counter="cl100k_base").conversation("source")
    source.add(turns(2))
    source.clear()
    source.add(turns(6))
    source.pin(4)
    past = snapshot(source)
    chat = continued(past, past.steps[-1], "window:max_messages=5")
    assert [message.seq for message in chat.window()] == [4, 5, 12, 13, 14]
    assert snapshot(chat).state.counter == "cl100k_base"


@pytest.mark.parametrize("number", [0, 20])
def test_a_question_is_sent_with_the_tool_definitions_and_within_the_budget(number):
    past = agent_run()
    chat = continued(past, past.steps[number], SPECS[2])
    chat.send("What was the task?", quoting_reader)
    prompt = chat.steps()[-1].prompt
    assert past.tools
    assert (prompt.tools, prompt.tokens <= 3000) == (past.tools, True)


def test_nothing_is_stored_until_the_button_and_the_earlier_lanes_come_back(memory):
    memory.conversation("mine").add(turns(1))
    earlier = [Lane("mine", "keep-all")]
    app = dialog([*SPECS[:2], "clairvoyant:max_tokens=3000", "as-observed"], earlier=earlier)
    step = agent_run().steps[20]
    assert f"2 new conversations named “A <b>run</b>, from step {step.label}”" in words(app)
    assert f"each with {step.seq} messages and the tool definitions" in words(app)
    assert [box.disabled for box in app.checkbox] == [False, False, True, True]
    assert "reads the later replies" in app.caption[0].value
    assert len(memory.conversations()) == 1

    press(app, "Store and open 2 lanes")
    assert [memory.conversation(x.id).policy for x in app.session_state["lanes"]] == SPECS[:2]
    assert "These lanes continue “A <b>run</b>" in words(app)
    app.switch_page("../../pages/chat.py").run()
    press(app, "Earlier lanes")
    assert app.session_state["lanes"] == earlier
    assert len(memory.conversations()) == 3


def test_with_more_policies_than_lanes_the_user_picks(memory):
    app = dialog(SPECS)
    assert [box.value for box in app.checkbox] == [True, True, True, True, False]
    app.checkbox[4].check().run()
    assert labelled(app.button, "Store and open 5 lanes").disabled
    assert app.warning[0].value == "Chat has 4 lanes. Untick 1 of these."
    app.checkbox[0].uncheck().run()
    press(app, "Store and open 4 lanes")
    assert [lane.policy for lane in app.session_state["lanes"]] == SPECS[1:]


def test_a_tenants_lanes_go_to_its_own_space(memory, sign_in):
    space = sign_in("acme")
    press(dialog(SPECS[:1]), "Store and open 1 lane")
    assert (len(space.memory.conversations()), memory.conversations()) == (1, [])


def test_a_message_that_is_no_reply_is_refused():
    assert "Message 1 is no reply of this conversation" in words(dialog(SPECS, seq=1))


def test_stopping_half_way_leaves_nothing_stored(memory):
    def stop_at_the_second_lane(_):
        if len(memory.conversations()) == 2:
            raise KeyboardInterrupt

    past = agent_run()
    with pytest.raises(KeyboardInterrupt):
        store_lanes("A run", past, past.steps[-1], SPECS, workspace(), stop_at_the_second_lane)
    assert memory.conversations() == []
