import json
import os
import random
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.facts import CHATS, Fact, talk
from memory_core.blocks import Line, spoken
from memory_core.counting.vocabularies import encoding
from memory_core.messages import Message, readable
from memory_core.text.extractive import Digest, fold
from tests.talk import assistant, call, result, user


def cost(kind, text):
    return len(encoding("o200k_base").encode_ordinary(spoken(kind, text)))


def numbered(*said, start=0):
    """A plain string is the user's."""
    dicts = [user(data) if isinstance(data, str) else data for data in said]
    return [Message(seq, 1, 0, 0, 0, data) for seq, data in enumerate(dicts, start)]


def folded(*said, room=470, each=1000, lasting=False):
    messages, digest = numbered(*said), Digest()
    for at in range(0, len(messages), each):
        digest = fold(digest, messages[at : at + each], room, cost, lasting=lasting)
    return digest


def texts(digest):
    return [line.text for line in digest.lines]


def turns_of(name, number):
    data = tomllib.loads((CHATS / f"{name}.toml").read_text(encoding="utf-8"))
    facts = [Fact(**fact) for fact in data["chat"][number]["fact"]]
    turns = talk(facts, [tuple(turn) for turn in data["filler"]], number)
    return facts, [data for said, reply in turns for data in (user(said), assistant(reply))]


@pytest.mark.parametrize("name", ["english-oblique", "chinese-oblique"])
@pytest.mark.parametrize("each", [6, 400])
def test_ten_of_twelve_facts_outlast_200_turns(name, each):
    facts, said = turns_of(name, 0)
    kept = "\n".join(texts(folded(*said, each=each)))
    assert sum(fact.answer in kept for fact in facts) >= 10


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("My order is 48213, where is it?", "My order is 48213"),
        ("my order is 48213 where is it", "my order is 48213"),
        ("我的订单号是48213，到哪儿了？", "我的订单号是48213"),
        ("Ugh, what a day. By the way, I'm allergic to nuts. Any ideas?", "I'm allergic to nuts."),
        ("I have a cat. Her name is Mia.", "I have a cat. Her name is Mia."),
        ("```\nmy_id = 48213\n```\nMy name is Ana.", "My name is Ana."),
        ("My key is {a} {{b}} <|endoftext|>\0\ud800", "My key is {a} {{b}} <|endoftext|>\0\ud800"),
    ],
)
def test_the_fact_is_cut_out_of_its_message(said, kept):
    assert texts(folded(said)) == [kept]


@pytest.mark.parametrize(
    "said",
    [
        *("Thanks!", "ok cool", "Haha, that's a good one.", "Why is the sky blue?", "谢谢！"),
        *("天空为什么是蓝色的？", ""),
    ],
)
def test_worthless_talk_is_left_out_even_with_room(said):
    assert texts(folded(said, assistant("The Moon is 384,400 km away."))) == []


def test_a_text_to_work_on_is_not_taken_for_a_statement():
    assert "I am allergic to nuts." not in texts(folded("Translate this: I am allergic to nuts."))


def test_a_plain_statement_is_kept_while_there_is_room():
    said = ["The fence needs paint.", "My name is Ana.", "Ich wohne in Köln."]
    assert texts(folded(*said)) == said
    assert texts(folded(*said, room=9)) == ["My name is Ana."]


@pytest.mark.parametrize("each", [1, 2, 10])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is your order number?", "48213"),
        ("Are you allergic to anything?", "Yes, shellfish."),
        ("你住在哪个城市？", "成都"),
    ],
)
def test_a_bare_answer_keeps_its_question(question, answer, each):
    digest = folded("Hi", assistant(f"Hello. {question}"), answer, assistant("Thanks."), each=each)
    assert texts(digest) == [question, answer]
    assert texts(fold(digest, [], cost("user", answer) + 1, cost)) == []


def test_a_question_that_gets_no_answer_goes():
    said = ["Hi", assistant("What is your name?"), "Thanks, bye!", assistant("Bye.")]
    assert texts(folded(*said, each=2)) == []


def test_a_code_from_a_tool_is_kept_until_the_assistant_says_it_better():
    found = json.dumps({"status": "ok", "booking_code": "QX7-4421", "note": "Have a nice trip"})
    said = ["Hi", call("c1"), result("c1", found)]
    assert texts(folded(*said)) == ['"booking_code": "QX7-4421"']
    told = assistant("All done. Your booking code is QX7-4421.")
    assert texts(folded(*said, told)) == ["Your booking code is QX7-4421."]


def test_a_long_list_from_a_tool_does_not_push_out_the_user():
    rows = json.dumps([{"id": f"SKU-{number}"} for number in range(1000, 1500)])
    digest = folded("I keep kosher.", call("c1"), result("c1", rows), room=16)
    assert texts(digest) == ["I keep kosher."]


def test_an_echo_adds_nothing():
    said = ["My order number is 48213.", assistant("Your order number is 48213.")]
    assert texts(folded(*said)) == texts(folded(*said, each=1)) == [said[0]]


def test_a_full_correction_takes_the_place_of_its_fact():
    assert texts(folded("I live in Oslo.", "I moved to Lima.", each=1)) == ["I moved to Lima."]
    updates = [f"My budget is now {number} euros." for number in range(500, 540)]
    assert texts(folded(*updates, each=1)) == updates[-1:]


def test_facts_with_the_same_frame_both_stay():
    said = ["My son is 7.", "My daughter is 9.", "Actually my nephew is 11."]
    assert texts(folded(*said, each=1)) == said


@pytest.mark.parametrize(
    ("fact", "correction"),
    [
        ("My flight to Rome is on the 12th.", "Sorry, make that the 14th."),
        ("My name is Ana and I live in Oslo.", "well i guess i moved to lima, kind of"),
        ("The gate code is 4471.", "They gave us 9902 as the gate code yesterday."),
        ("My flight is at 6:40.", "I have to correct what I said of my flight. Take-off is 9:15."),
        ("我的航班是12号。", "抱歉，是14号。"),
    ],
)
def test_a_fact_never_stands_without_its_correction_however_small_the_room(fact, correction):
    said = [fact, "I'm allergic to peanuts.", "I prefer aisle seats.", "Thanks!", correction]
    digest = folded(*said, each=1)
    assert {fact, correction} <= set(texts(digest))
    for room in range(80):
        for kept in texts(fold(digest, [], room, cost)), texts(folded(*said, room=room, each=1)):
            assert correction in kept or fact not in kept


def test_chatter_that_shares_a_word_with_a_fact_does_not_take_its_rank():
    said = ["My flight to see my son is NZ5716.", "I keep kosher.", "Now I want to see that film!"]
    room = cost("user", said[0]) + cost("user", said[2])
    assert texts(folded(*said, room=room, each=1)) == said[:2]


def test_a_fact_that_leaves_after_its_correction_is_bound_to_it():
    fact, correction = numbered("My flight number is LH4410.", "Oops, my flight is LH4401 really.")
    digest = fold(fold(Digest(), [correction], 99, cost), [fact], 99, cost)
    assert texts(digest) == [fact.text, correction.text]
    assert texts(fold(digest, [], cost("user", correction.text), cost)) == [correction.text]


def test_talk_that_recurs_gives_way_to_what_is_said_once():
    chance = random.Random(0)
    subjects = ["opera", "chess", "sailing", "pottery", "jazz", "origami", "baking"]
    stock = [
        f"My view is that {chance.choice(subjects)} needs {number} more years."
        for number in range(100, 160)
    ]
    digest = folded(*stock[:30], "The spare key is under the mat.", *stock[30:], room=100, each=4)
    assert "The spare key is under the mat." in texts(digest)
    assert digest.notes.isascii()
    assert len(digest.notes) <= 3000


def test_a_fact_said_many_times_is_kept_once():
    said = ["My name is Ana.", "The fence needs paint."] + ["My name is Ana."] * 5
    assert texts(folded(*said, room=9, each=1)) == ["My name is Ana."]


@pytest.mark.parametrize("notes", ["", "?", "AAAA", "é\ud800"])
def test_unreadable_notes_are_ignored(notes):
    lines = (Line(0, "user", 0, "My name is Ana."), Line(1, "user", 0, "I am 41.", (7, 30, 5)))
    digest = fold(Digest(lines, notes), numbered("I live in Oslo.", start=2), 99, cost)
    assert texts(digest) == ["My name is Ana.", "I am 41.", "I live in Oslo."]


@pytest.mark.parametrize(
    "said",
    [
        *("My name is Ana.", "I'm allergic to peanuts.", "I work as a nurse."),
        *("I moved to Lima last week.", "Always answer in metric units.", "i dont eat pork"),
        *("我住在杭州。", "我女儿今年9岁。", "我叫李雷。", "I'm Klaus.", "I like cats."),
    ],
)
def test_a_profile_takes_lasting_facts(said):
    assert folded(said, lasting=True)._replace(lines=()) == Digest()
    assert texts(folded(said, lasting=True)) == [said]


@pytest.mark.parametrize(
    "said",
    [
        *("Thanks!", "What is my name?", "I'm so tired today.", "I'm back."),
        *("I watched Casablanca last night.", "The Eiffel Tower is 330 metres tall."),
        *("Sorry, I was wrong about that.", "今天我有点累。", "我叫什么名字？"),
    ],
)
def test_a_profile_is_unchanged_by_other_talk(said):
    profile = folded("My name is Ana.", lasting=True)
    assert fold(profile, numbered(said, start=1), 470, cost, lasting=True) == profile


@pytest.mark.parametrize("role", [user, assistant, lambda text: result("c1", text)])
@pytest.mark.parametrize("unit", ["a", "1", " ", "I am 7, ", "我是", '"a":', "`"])
def test_a_huge_message_is_read_only_at_its_ends(role, unit):
    text = unit * (2_000_000 // len(unit)) + "\n\nYour booking code is QX7-4421."
    assert sum(cost(line.kind, line.text) for line in folded(role(text)).lines) <= 470


_PIECES = [
    *("My name is Ana", "I live in Oslo", "Sorry, make that 14", "what is it", "Your code is A123"),
    *("我住在杭州", "改成四点", "你叫什么", '"id": "X991"', "48213", "Yes", "by the way", "```"),
    *(". ", "? ", ", ", ": ", "。", "，", "？", "\n", " ", "—", "\0", "\ud800", "İ", "x" * 230),
]
_TEXTS = st.lists(st.sampled_from(_PIECES), max_size=8).map("".join)
_SAID = st.one_of(_TEXTS.map(user), _TEXTS.map(assistant), st.builds(result, st.just("c"), _TEXTS))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(_SAID, max_size=12), st.integers(0, 120), st.integers(1, 5), st.randoms())
def test_lines_are_exact_in_order_and_within_the_room(said, room, each, chance):
    messages, digest = numbered(*said), Digest()
    batches = [messages[at : at + each] for at in range(0, len(messages), each)]
    chance.shuffle(batches)
    for batch in batches:
        digest = fold(digest, batch, room, cost)
        places = [(line.seq, line.start) for line in digest.lines]
        assert places == sorted(set(places))
        assert sum(cost(line.kind, line.text) for line in digest.lines) <= room
        for seq, kind, start, text, _ in digest.lines:
            assert text
            assert kind == messages[seq].kind
            assert readable(messages[seq])[start : start + len(text)] == text
        assert fold(digest, [], room, cost) == digest


def test_another_process_folds_alike():
    script = (
        "from tests.text.test_extractive import folded, turns_of;"
        "print(ascii(folded(*turns_of('chinese-oblique', 1)[1], each=6)))"
    )
    other = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "PYTHONHASHSEED": "1"},
        cwd=CHATS.parents[1],
        capture_output=True,
        text=True,
        check=True,
    )
    assert other.stdout.strip() == ascii(folded(*turns_of("chinese-oblique", 1)[1], each=6))
