import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import Memory
from memory_core.engine import snapshot
from memory_core.scenarios.examples import examples, play_example
from memory_core.scenarios.playing import play
from memory_core.scenarios.reading import read_scenarios
from memory_core.scenarios.writing import (
    CheckRequest,
    left_out,
    likely_turn,
    notable_text,
    scenario_text,
)
from tests.talk import TOOLS, assistant, call, result, small_talk, system, user

WISH = CheckRequest("A check", {"valid": True}, question="And now?")


def again(past, wish=WISH):
    [found] = read_scenarios(scenario_text(past, wish), "saved.yaml")
    return play(found, found.policies[0]).timelines["main"].past


def windows(past):
    return [step.record.spans for step in past.steps]


@pytest.mark.parametrize(
    "example", [x for x in examples().values() if not x.owner], ids=lambda x: x.name
)
def test_a_saved_example_plays_as_it_happened(example):
    for lane in range(len(example.policies)):
        past = play_example(example, "o200k_base", lane)
        copy = again(past, CheckRequest("A check", {"valid": True}, past.state.turn))
        assert [m.text for m in copy.messages[:-1]] == [m.text for m in past.messages[:-1]]
        assert [s.prompt.tokens for s in copy.steps] == [s.prompt.tokens for s in past.steps]


def test_pins_clears_pauses_tools_and_system_messages_carry_over():
    now = [0]
    chat = Memory(policy="window:max_messages=8,max_age=10m", clock=lambda: now[0]).conversation(
        "c"
    )
    chat.add(system(), assistant("Welcome."), *small_talk(1))
    chat.clear()
    chat.add(system("Be kind."), user("Keep me."), assistant(), tools=TOOLS)
    chat.pin(5)
    for pause in (200, 200, 250, 30):
        now[0] += pause
        round = [call("a", "b"), result("b", "two"), result("a", "one")]
        chat.add(user(), *round[: 3 * (pause == 30)], assistant(), tools=TOOLS)
    past = snapshot(chat)
    copy = again(past)
    assert windows(copy)[:-1] == windows(past)
    assert [e.reason for e in copy.evictions][: len(past.evictions)] == [
        e.reason for e in past.evictions
    ]
    assert copy.tools == TOOLS


@given(
    st.text(
        st.sampled_from("a0 :#-\n\r\t\"'\\{&*!|\0\x85\u2028\ud800\ufeff你😀"), max_size=12
    ).filter(str.strip)
)
def test_any_text_reads_back_as_it_was(text):
    chat = Memory().conversation("c")
    chat.add(system(text), user(text), assistant(text))
    assert [message.text for message in again(snapshot(chat)).messages[:3]] == [text] * 3


def test_a_check_at_an_earlier_turn_ends_there():
    chat = Memory().conversation("c")
    chat.add(small_talk(5))
    assert again(snapshot(chat), CheckRequest("A check", {"valid": True}, 2)).state.turn == 2
    assert again(snapshot(chat), WISH._replace(filler=3)).state.turn == 9


def test_a_profile_becomes_an_earlier_conversation():
    example = examples()["returning"]
    copy = again(
        play_example(example, "o200k_base", 1), CheckRequest("A check", {"valid": True}, 1)
    )
    assert example.fact in str(copy.steps[-1].prompt.messages)


def test_the_form_offers_the_turn_that_failed_and_not_the_retry():
    chat, asked = Memory(policy="window:max_messages=4").conversation("c"), "Which order number?"
    [told, _] = chat.add(user("My order number is 48213."), assistant())
    chat.add(small_talk(4))
    for text in (asked, told.text, asked, "Goodbye."):
        chat.add(user(text), assistant())
    assert likely_turn(snapshot(chat), told, "48213") == 6


def test_what_cannot_be_carried_is_named():
    chat = Memory().conversation("c")
    assert left_out(snapshot(chat)) == []
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    chat.send(user([image]), lambda _: "Nice.", context="A leaflet.")
    assert left_out(snapshot(chat)) == ["one-turn context", "images and files"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Hello, my name is Klaus.", "Klaus"),
        ("In Oslo my order is FH-48213.", "FH-48213"),
        ("Write to bo@example.org.", "bo@example.org"),
        ("我的订单号是0048213。", "0048213"),
        ("Nice weather on the 20th.", ""),
    ],
)
def test_the_form_guesses_what_to_remember(text, wanted):
    assert notable_text(Memory().conversation("c").add(user(text))[0]) == wanted
