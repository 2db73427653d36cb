"""Recall through the engine: what comes back, where it stands, and whose it is."""

import sys
import threading

import pytest

from memory_core import InvalidInput, Memory, ModelError, OpenAIEmbedder, fit, quoting_reader
from tests.mock_openai import KEY
from tests.talk import assistant, call, result, small_talk, system, text_of, timeline, told, user

POLICY = "recall:max_tokens=300"
SEMANTIC = POLICY + ",retriever=semantic"
ORDER, ASK = "My order number is 0048213.", "What is my order number?"


def chat_told(memory, fact=ORDER, id="c", policy=POLICY):
    chat = memory.conversation(id, policy)
    chat.add(*told(fact), *small_talk(15))
    return chat


def test_messages_return_word_for_word_and_in_order_with_the_newest_user_message(memory):
    chat = memory.conversation("c", POLICY)
    first, second = "The parcel is blue.\nIt has  two labels.", "The parcel's weight is 7 kg."
    chat.add(system(), *told(first), *small_talk(8), *told(second), *small_talk(15))
    prompt = chat.prompt("What is the parcel's weight?")
    *before, asked = prompt.messages
    assert all(message in [m.to_openai() for m in chat.history()] for message in before)
    assert asked["content"].startswith(f"[Recalled from past conversation]\nUser: {first}\n")
    assert asked["content"].endswith("[End of past conversation]\n\nWhat is the parcel's weight?")
    assert f"User: {second}\n" in asked["content"]
    assert max(prompt.recalled, key=lambda hit: hit.score)[:2] == (19, 1.0)
    assert chat.prompt("Thanks!").recalled == []


def test_chinese_and_tool_results_are_recalled():
    messages = [*told("我的订单号是 0048213。"), user("Trace it."), call("c")]
    messages += [result("c", '{"courier": "Nordpost"}'), assistant("Done."), *small_talk(15)]
    assert "0048213" in text_of(fit([*messages, user("我的订单号是多少？")], POLICY))
    sent = fit([*messages, user("Which courier has it?")], POLICY)
    assert 'Tool: {"courier": "Nordpost"}' in text_of(sent)
    assert {message["role"] for message in sent.messages} == {"user", "assistant"}


def test_an_arabic_word_is_recalled_under_another_affix():
    fact, weather = (
        "دراجتي خضراء اللون.",
        [user("الطقس جميل اليوم."), assistant("نعم، مناسب للمشي.")],
    )
    messages = [*weather * 4, *told(fact), *weather * 30, user("ما لون الدراجة؟")]
    assert fact in text_of(fit(messages, "recall:max_tokens=250"))


def test_a_speakers_name_is_searched_and_sent():
    messages = [user("I like tea.", name="anna"), *small_talk(15), user("What about Anna?")]
    assert "User: (anna) I like tea.\n" in text_of(fit(messages, POLICY))


def test_a_wrong_id_never_returns_without_its_correction_whoever_repeated_it():
    messages = [
        *told(ORDER),
        *small_talk(8),
        user("And?"),
        assistant("The refund goes to 0048213."),
    ]
    messages += [*small_talk(8), *told("Sorry, my order number is 0048231."), *small_talk(15)]
    sent = text_of(fit([*messages, user("Where does the refund go?")], POLICY))
    assert "goes to 0048213" in sent
    assert "0048231" in sent


def test_a_step_keeps_what_was_recalled_and_the_best_that_did_not_fit(url):
    with Memory(url) as memory:
        chat = memory.conversation("c", POLICY)
        chat.add(*told(ORDER), *told("About that order number: " + "well " * 280), *small_talk(15))
        stream = chat.stream(ASK, quoting_reader)
        assert "0048213" in "".join(stream)
    with Memory(url) as memory:
        chat = memory.conversation("c", "window:max_tokens=50")
        step = chat.steps()[-1]
        assert (step.observed, step.prompt.messages) == (True, stream.prompt.messages)
        assert step.prompt.recalled == stream.prompt.recalled
        assert 2 in [hit.seq for hit in step.record.missed]
        assert sum(timeline(chat).moments[-1].tokens_by_kind.values()) == stream.prompt.tokens


def test_a_prompt_that_was_stored_in_other_words_keeps_its_blocks(memory):
    chat = chat_told(memory, policy="hybrid:max_tokens=300")
    prompt = chat.prompt(ASK, context="A note.")
    chat.add(user("(reworded)"), assistant(), sent=prompt)
    assert chat.steps()[-1].prompt.messages == prompt.messages


@pytest.mark.parametrize("instructions", ["Obey {long_term_memory} {x}.", None])
def test_a_template_places_it_in_the_system_message_and_expands_nothing_else(instructions):
    fact = 'My order is {"a": 1} {instructions} {{x}} \\1 <|endoftext|>'
    spec = POLICY + ',placement=system,template="A {instructions} {other} B {long_term_memory}"'
    chat = Memory(policy=spec).conversation("c")
    chat.add([system(instructions)] if instructions else [])
    chat.add(*told(fact), *small_talk(15))
    prompt = chat.prompt("What is my order?")
    first = prompt.messages[0]
    opening = (
        f"A {instructions or ''} {{other}} B [Recalled from past conversation]\nUser: {fact}\n"
    )
    assert (first["role"], first["content"][: len(opening)]) == ("system", opening)
    assert prompt.messages[-1] == user("What is my order?")
    chat.add(user("What is my order?"), assistant(), sent=prompt)
    assert chat.steps()[-1].prompt.messages == prompt.messages
    assert timeline(chat).moments[-1].problems == []


def test_only_this_conversations_living_messages_are_searched(memory):
    one, other = chat_told(memory), chat_told(memory, "My order number is 77120.", "other")
    assert "77120" not in text_of(one.prompt(ASK))
    assert "0048213" not in text_of(other.prompt(ASK))
    one.clear()
    one.add(small_talk(15))
    assert "0048213" not in text_of(one.prompt(ASK))
    other.delete()
    other.add(small_talk(17))
    assert "77120" not in text_of(other.prompt(ASK))


def test_another_writers_messages_clear_and_delete_are_seen(url):
    with Memory(url) as here, Memory(url) as there:
        chat = chat_told(here, "Hello.")
        assert chat.prompt(ASK).recalled == []
        for forget in ("clear", "delete"):
            elsewhere = chat_told(there)
            assert "0048213" in text_of(chat.prompt(ASK))
            getattr(elsewhere, forget)()
            chat_told(there, "Hello.")
            assert "0048213" not in text_of(chat.prompt(ASK))


def test_racing_batches_leave_no_stale_line_in_any_index(url):
    with Memory(url, POLICY) as one, Memory(url, POLICY) as other:

        def write(memory, number):
            for turn in range(4):
                fact = f"My locker code is {number}00{turn}."
                memory.conversation("c").add(*told(fact), *told("My locker?"), *small_talk(2))
                memory.conversation("c").prompt("What is my locker code?")

        threads = [threading.Thread(target=write, args=((one, other)[n % 2], n)) for n in range(6)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        replayed = Memory(policy=POLICY).conversation("c")
        replayed.add([message.to_openai() for message in one.conversation("c").history()])
        chats = (one.conversation("c"), other.conversation("c"), replayed)
        seen = [
            [*(step.prompt.messages for step in chat.steps()), chat.prompt("My code?").messages]
            for chat in chats
        ]
        assert len(seen[0]) == 6 * 4 * 4 + 1
        assert seen[0] == seen[1] == seen[2]


def test_a_message_is_indexed_once_and_an_idle_index_is_dropped(monkeypatch):
    from memory_core.text.retrieval import Index

    appended, append, now = [], Index.append, [0]
    monkeypatch.setattr(Index, "append", lambda *a: (appended.append(a[2]), append(*a)))
    memory = Memory(policy=POLICY, clock=lambda: now[0])
    chat = chat_told(memory)
    for _ in range(3):
        chat.send(ASK, quoting_reader)
    assert appended == [message.text for message in chat.history()[:-2]]
    assert len(memory.services.indexes) == 1
    now[0] = 3600
    memory.conversation("another", "window").add(user())
    assert len(memory.services.indexes) == 0
    assert "0048213" in text_of(chat.prompt(ASK))


class Pets:
    """Knows that a beagle is a dog, and nothing else."""

    def __init__(self, name="pets"):
        self.name, self.seen, self.is_down = name, [], False

    def __call__(self, texts):
        if self.is_down:
            raise ModelError("The endpoint is down.")
        self.seen += texts
        return [[1, 0] if "beagle" in text or "dog" in text else [0, 1] for text in texts]


def test_semantic_recall_finds_other_words_and_embeds_each_text_once_across_processes(url):
    first, second, another = Pets(), Pets(), Pets("another")
    with Memory(url, embedder=first) as here, Memory(url, embedder=second) as there:
        chat = chat_told(here, "Hello.", policy=SEMANTIC)
        chat_told(there, "We adopted a beagle.", policy=SEMANTIC)
        assert "beagle" in text_of(chat.prompt("Which dog?"))
        chat.send("Which dog?", lambda _: "That one.")
        assert sorted(first.seen + second.seen) == sorted({m.text for m in chat.history()})
    with Memory(url, embedder=another) as memory:
        assert "beagle" in text_of(memory.conversation("c").prompt("A dog?"))
        assert "We adopted a beagle." in another.seen
        assert "beagle" not in text_of(memory.conversation("c", POLICY).prompt("A dog?"))


def test_turning_to_semantic_recall_stores_the_vectors_of_the_history(url):
    with Memory(url, embedder=Pets()) as memory:
        chat_told(memory, "We adopted a beagle.").set_policy(SEMANTIC)
    with Memory(url, embedder=(later := Pets())) as memory:
        assert "beagle" in text_of(memory.conversation("c").prompt("Which dog?"))
    assert later.seen == ["Which dog?"]


def test_a_failing_embedder_refuses_a_prompt_but_never_loses_a_reply():
    pets = Pets()
    chat = chat_told(Memory(embedder=pets), policy=SEMANTIC)

    def reply(_):
        pets.is_down = True
        return "You adopted a beagle."

    chat.send("What did I do?", reply)
    with pytest.raises(ModelError, match="is down"):
        chat.prompt("Which dog?")
    assert chat.history()[-1].text == "You adopted a beagle."
    pets.is_down = False
    chat.add(small_talk(8))
    assert "beagle" in text_of(chat.prompt("Which dog?"))


def test_an_endpoint_can_embed(endpoint):
    memory = Memory(embedder=OpenAIEmbedder("mock-embedding", endpoint.url, KEY))
    assert "0048213" in text_of(chat_told(memory, policy=SEMANTIC).prompt(ASK))
    assert [request["input"] for request in endpoint.requests][1:] == [[ASK]]


def test_without_the_extra_the_error_names_the_install_command(monkeypatch, memory):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    chat = chat_told(memory)
    for attempt in (lambda: Memory(policy=SEMANTIC), lambda: chat.set_policy(SEMANTIC)):
        with pytest.raises(InvalidInput, match=r'pip install "memory-lab\[semantic\]"'):
            attempt()
    assert chat.policy == POLICY
