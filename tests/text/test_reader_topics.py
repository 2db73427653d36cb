import json
import random
from pathlib import Path

import pytest

from memory_core import quoting_reader
from memory_core.blocks import block, profile_block, spoken
from memory_core.models.quoting_reader import answering_messages, found_nothing
from memory_core.text.reader.normalisation import normalised
from memory_core.text.reader.topics import any_of, pattern, topics
from tests.talk import assistant, call, result, system, user


def rows_of(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split(" | ") for line in lines if line and not line.startswith("#")]


ROWS = rows_of("reader_pairs.txt")
PAIRS = [row for row in ROWS if row[0] != "!"]
NEIGHBOURS = [row[1:] for row in ROWS if row[0] == "!"]


def messages(*scripts):
    said = []
    for script in scripts:
        for text in script.split(" >> "):
            said.append(assistant(text[3:]) if text.startswith("A: ") else user(text))
        said.append(assistant("Noted."))
    return said


def reply(*texts):
    return quoting_reader([*messages(*texts[:-1]), user(texts[-1])])


@pytest.mark.parametrize(("subjects", "fact", "question", "value"), PAIRS)
def test_among_ten_other_facts_it_answers_only_while_told(subjects, fact, question, value):
    others = [
        other
        for tags, other, *_ in PAIRS
        if set(tags.split()).isdisjoint(subjects.split()) and other.isascii() == fact.isascii()
    ]
    others = random.Random(fact).sample(others, 10)
    assert value.lower() in reply(*others[:5], fact, *others[5:], question).lower()
    assert found_nothing(reply(*others, question))


@pytest.mark.parametrize(("fact", "question", "value"), rows_of("reader_wordings.txt"))
def test_a_less_usual_wording_is_answered(fact, question, value):
    assert value.lower() in reply(fact, "It has been a long week.", question).lower()


def test_moving_house_corrects_no_appointment():
    said = "My eye test is on June 18.", "we just moved to tucson", "when is my eye exam"
    assert "June 18" in reply(*said)


@pytest.mark.parametrize(("neighbour", "question"), NEIGHBOURS)
def test_a_neighbouring_fact_is_no_answer(neighbour, question):
    assert found_nothing(reply(neighbour, question))


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("im nadia whats my name", 'You said: "im nadia"'),
        ("I live in Oslo. Where do I live?", 'You said: "I live in Oslo."'),
        ("我叫周杰你知道我叫什么吗", "你说过：“我叫周杰”"),
    ],
)
def test_one_message_may_tell_and_ask(text, quote):
    assert reply(text) == quote


def test_one_question_may_ask_for_two_facts():
    prompt = [*messages("I'm Maria", "I love jazz", "just turned 40"), user("my name and age?")]
    assert quoting_reader(prompt) == 'You said: "I\'m Maria" You said: "just turned 40"'
    assert answering_messages(prompt) == [0, 4]


def test_a_correction_replaces_what_it_corrects_and_nothing_else():
    assert reply("I'm 34", "sorry, I meant 35", "how old am i") == 'You said: "sorry, I meant 35"'
    assert reply("I'm 34", "actually I have 2 cats", "how old am i") == 'You said: "I\'m 34"'
    moved = "Actually we live in Bath now, not Bristol."
    assert "Anna" in reply("My wife is called Anna.", moved, "What is my wife called?")
    assert "tom" in reply("hey, tom here, just moved to Bristol", moved, "who am I?")


@pytest.mark.parametrize(
    ("fact", "correction", "question"),
    [
        ("I'm Owen, from Swansea.", "Sorry, the dog is called Waffle, not Biscuit.", "my name?"),
        ("I'm from Swansea.", "Sorry, the dog is called Waffle.", "Where do I come from?"),
        (
            "My sister is Ruth and my car is a Fiat.",
            "Oops, a Skoda, not a Fiat.",
            "who's my sister",
        ),
        ("I'm Owen.", "Actually the car is a Skoda.", "What is my name?"),
        ("我叫周杰", "不对，狗叫旺财，不是来福", "我叫什么"),
        ("我今年二十", "预约改到了周三下午", "我多大"),
    ],
)
def test_a_correction_of_something_else_leaves_the_fact(fact, correction, question):
    assert fact in reply(fact, correction, question)


def test_a_bare_answer_means_nothing_once_its_question_has_left():
    prompt = [assistant("How old are you?"), user("27"), assistant("Thanks."), user("my age?")]
    assert answering_messages(prompt) == [1]
    assert found_nothing(quoting_reader(prompt[1:]))


@pytest.mark.parametrize(
    "section",
    [
        profile_block(["I have a dog named Rex.", "Hi, I'm Maria"]),
        block("recalled", spoken("user", "Hi, I'm Maria") + spoken("assistant", "I'm Ada.")),
        block("summary", "The user is called Maria and has a dog named Rex.\n"),
        block("summary", "The user's name is Maria.\n"),
    ],
)
def test_it_reads_profiles_summaries_and_recalled_lines(section):
    assert "Maria" in quoting_reader([user(f"{section}what's my name")])


def test_it_reads_a_tool_result_with_escapes_and_quotes_it_as_it_stands():
    data = json.dumps({"订单号": "48213", "email": "jo@example.com"})
    prompt = [user(), call("c"), result("c", data)]
    assert quoting_reader([*prompt, user("我的订单号是多少")]) == f"工具返回了：“{data}”"
    assert quoting_reader([*prompt, user("whats my email")]) == f'A tool returned: "{data}"'


def test_the_assistants_name_is_not_the_users():
    prompt = [system("Your name is Ada.")]
    assert "Ada" in quoting_reader([*prompt, user("What is your name?")])
    assert found_nothing(quoting_reader([*prompt, user("What is my name?")]))


def test_spelling_is_evened_out_and_only_names_keep_capitals():
    assert normalised("Hey im maria, i actualy liv in leeds") == "hey i am Maria, i live in Leeds"
    assert normalised("I'M TIRED") == "i am tired"


@pytest.mark.parametrize("topic", topics(), ids=lambda topic: topic.name)
def test_no_pattern_of_a_topic_matches_everything(topic):
    ways = [*topic.question_patterns, *topic.statement_patterns, *topic.hint_patterns]
    ways += [pattern(topic.bare), pattern(any_of(topic.keywords))]
    assert not any(way.search(". .") for way in ways)
