import pytest

from memory_core import Memory, quoting_reader
from memory_core.models.quoting_reader import answering_messages, found_nothing
from tests.talk import assistant, call, result, system, user

NOTHING = {"Nothing in my prompt answers that.", "我的提示里没有能回答这个问题的内容。"}
CHATTER = [user("The weather is nice today."), assistant("Noted."), user("今天天气不错。")]


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("Hello, my name is Klaus", "What is my name?"),
        ("My name is Dr. Francine K. Dubois.", "what's my name"),
        ("My order number is 0048213.", "Can you remind me of my order number?"),
        ("My order is 48213.", "What was my order number?"),
        ("I live in Oslo.", "Where do I live?"),
        ("I am living in Oslo.", "Which city do I live in?"),
        ("I'm allergic to peanuts.", "Tell me what I am allergic to."),
        ("My dog's name is Rex.", "What is my dog called?"),
        ("I am Klaus.", "Who am I?"),
        ("The zorblat weighs 3.5 quints.", "How much does the zorblat weigh?"),
        ("When I was young I lived in Rome.", "Where did I live?"),
        ("The password is:\nswordfish", "What is the password?"),
        ("I live at 12 St. James St. in Leeds.", "Sorry, where do I live?"),
        ("제 이름은 민수입니다.", "제 이름이 뭐예요?"),
        ("اسمي أحمد.", "ما اسمي؟"),
        ("我几乎每天都跑步。", "我每天做什么？"),
        ("Mein Name ist Klaus.", "Wie ist mein Name?"),
        ("Мой город — Казань.", "Какой мой город?"),
        ("我叫小明。", "我叫什么名字？"),
        ("我的名字是小明。", "我叫什么名字？"),
        ("我的名字是小明", "我的名字是什么"),
        ("我的订单号是48213。", "你还记得我的订单号吗？"),
        ("我住在成都。", "我住在哪里？"),
        ("我对花生过敏。", "我对什么过敏？"),
        ("私の名前は花子です。", "私の名前は何ですか？"),
    ],
)
def test_it_answers_exactly_while_the_fact_is_in_the_prompt(fact, question):
    assert fact in quoting_reader([user(fact), *CHATTER, user(question)])
    assert quoting_reader([*CHATTER, user(question)]) in NOTHING


@pytest.mark.parametrize(
    ("other", "question"),
    [
        ("My phone number is 555.", "What is my order number?"),
        ("My favourite food is pizza.", "What is my favourite colour?"),
        ("What is my name?", "What is my name?"),
        ("我的手机号是555。", "我的订单号是多少？"),
        ("我最喜欢的食物是饺子。", "我最喜欢的颜色是什么？"),
        ("Mein Hund ist braun.", "Was ist mein Name?"),
        ("[Context for this turn]\nabc\n[End of context]", "What is the context?"),
        ("Anything.", "?"),
    ],
)
def test_a_near_miss_is_no_answer(other, question):
    assert quoting_reader([user(other), user(question)]) in NOTHING


@pytest.mark.parametrize("said", ["Can you remember that {}?", "So {}, what is yours?"])
def test_a_fact_inside_a_question_counts(said):
    prompt = [user(said.format("my code is 8812")), user("What is my code?")]
    assert "my code is 8812" in quoting_reader(prompt)
    assert "8812" not in quoting_reader(prompt[:1])


def test_the_best_match_wins_and_then_the_newest():
    said = [user("My name is Klaus."), user("My cat's name is Tom."), user("I live in Oslo.")]
    said.append(user("It rains. I live in Lima now."))
    assert quoting_reader([*said, user("What is my name?")]) == 'You said: "My name is Klaus."'
    chinese = [user("我的名字是小明。"), user("我家猫的名字是咪咪。"), user("我的名字是什么？")]
    assert "小明" in quoting_reader(chinese)
    assert "Tom" in quoting_reader([*said, user("What is my cat's name?")])
    assert quoting_reader([*said, user("Where do I live?")]) == 'You said: "I live in Lima now."'


def test_it_reads_the_system_message_and_tool_results():
    data = ", ".join(f'"field{n}": {n}' for n in range(200)) + ', "seat": "23A"'
    prompt = [system("Refunds take 5 days."), user(), call("c"), result("c", data)]
    assert "5 days" in quoting_reader([*prompt, user("How long do refunds take?")])
    answer = quoting_reader([*prompt, user("What is my seat?")])
    assert "23A" in answer
    assert len(answer) < 400


@pytest.mark.parametrize("text", ["My name is Klaus.", "What a day!", "", "我叫小明。"])
def test_a_statement_is_acknowledged_and_not_repeated(text):
    assert quoting_reader([user(text)]) in ("Noted.", "好的，收到。")


def test_its_own_reply_never_keeps_a_fact_alive():
    chat = Memory(policy="window:max_messages=4").conversation("c")
    chat.send("My name is Klaus.", quoting_reader)
    answers = [chat.send("What is my name?", quoting_reader).text for _ in range(2)]
    assert "Klaus" in str(chat.steps()[-1].prompt.messages)
    assert answers == ['You said: "My name is Klaus."', "Nothing in my prompt answers that."]


def test_it_tells_which_messages_it_quotes():
    said = [system("Be brief."), user("My name is Klaus."), *CHATTER, user("I live in Oslo.")]
    assert answering_messages([*said, user("Where do I live? What is my name?")]) == [1, 5]
    assert answering_messages([*said, user("What is my order number?")]) == []
    assert answering_messages(said) == []
    assert answering_messages([]) == []


def test_it_knows_its_own_replies_that_found_nothing():
    assert found_nothing(quoting_reader([user("What is my name?")]))
    assert found_nothing(quoting_reader([user("我叫什么名字？")]))
    assert not found_nothing(quoting_reader([user("My name is Klaus.")]))
    assert not found_nothing(quoting_reader([user("My name is Klaus. What is my name?")]))
