"""What holds for summary, recall and hybrid, whatever the messages and limits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import InvalidInput, Memory, PromptTooLarge, fit
from memory_core.analysis.checker import Checker, Expected
from memory_core.counting import make_counter
from memory_core.policies.spec import in_words, parse_spec, spec_of
from memory_core.stores import InMemoryStore
from tests.mock_openai import rejection
from tests.policies.test_properties import assert_accounted_for, assert_instructions_open
from tests.talk import (
    TOOLS,
    any_messages,
    assistant,
    extended_specs,
    held,
    small_talk,
    system,
    text_of,
    timeline,
    told,
    user,
)

SAYINGS = st.sampled_from(
    [
        "My order number is 0048213.",
        "Actually, my order number is 77120.",
        "What is my order number?",
        "我住在成都，我的订单号是 5521。",
        "我的订单号是多少？",
        '/order {"a": 1} {instructions} \0\ud800<|endoftext|> ',
        "\n\norder number  \n",
        "My order has forty parts, and " * 12,
    ]
)
COUNTERS = st.sampled_from(["o200k_base", "cl100k_base", lambda m: len(str(m["content"])) // 4 + 2])


@st.composite
def conversations(draw):
    """Every shape and defect, in words that the summariser keeps and the retriever matches."""
    messages = draw(any_messages)
    for index, message in enumerate(messages):
        if message["content"] and message["role"] not in ("system", "developer"):
            text = draw(SAYINGS)
            as_parts = message["role"] == "user" and draw(st.integers(0, 5)) == 0
            content = [{"type": "text", "text": text}] if as_parts else text
            messages[index] = {**message, "content": content}
    return messages


def recounted(prompt, choice):
    counter = make_counter(choice)
    return sum(map(counter.message, prompt.contents())) + counter.priming


def owned(spec, counter="o200k_base", store=None):
    memory = Memory(store, spec, counter=counter, clock=lambda: 0)
    if not memory.profile("k").lines():
        memory.profile("k").add("Is called Klaus")
    return memory.conversation("test", owner="k")


@given(conversations(), extended_specs, COUNTERS, st.data())
def test_every_prompt_is_sound_and_counted_exactly(messages, spec, counter, data):
    chat = owned(spec, counter)
    for size, message in enumerate(messages, 1):
        chat.add(message)
        action = data.draw(st.integers(0, 19))
        if action == 1:
            chat.pin(data.draw(st.integers(0, size - 1)))
        elif action == 2:
            chat.unpin(data.draw(st.integers(0, size - 1)))
        elif action == 3:
            chat.set_policy(spec := data.draw(extended_specs))
        question = "What is my order number?" if action % 2 else None
        try:
            prompt = chat.prompt(question, context="An order." if action == 5 else None)
        except PromptTooLarge:
            continue
        assert prompt.tokens == recounted(prompt, counter) <= parse_spec(spec).max_tokens
        sent = prompt.messages
        assert Checker().read(enumerate(sent)).problems(prompt.tokens, Expected()) == []
        assert not sent or rejection({"messages": sent}) is None
        assert_instructions_open(sent)
        assert len(sent) <= (parse_spec(spec).max_messages or len(sent))
        assert {hit.seq for hit in prompt.recalled}.isdisjoint(m.seq for m in prompt.held())
    for moment in timeline(chat).moments:
        assert [problem.code for problem in moment.problems] in ([], ["too_large"])
        assert moment.step.prompt.tokens == recounted(moment.step.prompt, counter)
    assert_accounted_for(chat)


class StoreOfBytes(InMemoryStore):
    """Keeps no objects, so that whatever is read has been through the stored format."""

    def commit(self, head, entries, expected):
        encoded = [entry._replace(body=bytes(entry.body)) for entry in entries]
        return super().commit(head._replace(body=bytes(head.body)), encoded, expected)


@given(conversations(), extended_specs)
def test_a_batch_single_adds_and_a_restart_at_every_message_agree(messages, spec):
    batch, singly, store = owned(spec), owned(spec), StoreOfBytes()
    batch.add(*messages)
    for message in messages:
        singly.add(message)
        owned(spec, store=store).add(message)
        for asked in (None, "Which order?"):  # Asking moves the index to and fro.
            try:
                singly.prompt(asked)
            except PromptTooLarge:
                continue

    def past(chat):
        prompts = [(step.prompt.messages, step.prompt.recalled) for step in chat.steps()]
        return prompts, chat.window(), chat.evictions(), chat.summaries()

    assert past(batch) == past(singly) == past(owned(spec, store=store))


@pytest.mark.parametrize("name", ["summary", "recall", "hybrid"])
def test_nothing_leaves_while_everything_fits(name):
    messages = small_talk(5)
    whole = fit(messages, "keep-all")
    assert fit(messages, f"{name}:max_tokens={whole.tokens}").messages == whole.messages


@pytest.mark.parametrize("name", ["summary", "recall", "hybrid"])
def test_memories_give_way_before_a_long_message_is_refused(name):
    chat = Memory(policy=f"{name}:max_tokens=300").conversation("c")
    chat.add(*told("My order number is 0048213."), *small_talk(20))
    question = "order " * 290
    assert chat.prompt(question).messages == [user(question)]
    assert "0048213" in text_of(chat.prompt("What is my order number?"))


def test_the_turn_before_stays_for_a_follow_up_though_it_outgrows_the_windows_share():
    chat = Memory(policy="recall:max_tokens=400").conversation("c")
    chat.add(*small_talk(20), user("Write a poem."), assistant("la " * 200))
    assert chat.prompt("Shorter, please.").messages[1] == assistant("la " * 200)


def test_shares_are_of_what_the_system_message_and_tools_leave():
    chat = Memory(policy="hybrid:max_tokens=1000").conversation("c")
    chat.add(
        system("rule " * 600), *told("My order number is 0048213."), *small_talk(30), tools=TOOLS
    )
    prompt = chat.prompt("What is my order number?", tools=TOOLS)
    assert prompt.tokens <= 1000
    assert text_of(prompt).count("0048213") == 2
    assert len(held(chat)) >= 5


def test_a_limit_in_messages_alone_is_enough():
    chat = Memory(policy="hybrid:max_messages=4").conversation("c")
    chat.add(*told("My order number is 0048213."), *small_talk(6))
    prompt = chat.prompt("What is my order number?")
    assert len(prompt.messages) <= 4
    assert text_of(prompt).count("0048213") == 2


def test_evictions_say_what_the_room_was_for():
    chat = Memory(policy="recall:max_tokens=100", counter=lambda _: 10).conversation("c")
    chat.add(small_talk(7))
    first, *_, last = (eviction.explanation for eviction in chat.evictions()[::2])
    assert first == (
        "Left at turn 6: the prompt would have been 110 tokens, over 100, so the window shrinks "
        "toward 18, to leave room for what is remembered."
    )
    assert last == (
        "Left at turn 7: with 75 tokens kept free for recall, the prompt would have been 125, "
        "over 100."
    )


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ('recall:placement=system,template="{instructions}"', "{long_term_memory}"),
        ('recall:placement=system,template="{long_term_memory}"', "{instructions}"),
        ('recall:template="{instructions}{long_term_memory}"', "needs placement=system"),
        ("summary:instruction=Shorten", "needs summariser=model"),
        ('summary:summariser=model,instruction=" "', "takes text"),
        ("hybrid:summary_share=0.7", "summary_share and recall_share would take 100%"),
        ("summary:retriever=lexical", "no parameter 'retriever'"),
        ("recall:retriever=vectors", "lexical or semantic"),
    ],
)
def test_a_spec_that_cannot_mean_what_it_says_is_refused(spec, cause):
    with pytest.raises(InvalidInput) as refusal:
        parse_spec(spec)
    assert cause in str(refusal.value)


def test_a_spec_carries_any_text():
    spec = 'hybrid:max_tokens=300,summariser=model,instruction="总结, \\"a=b\\"\\n"'
    assert parse_spec(spec).instruction == '总结, "a=b"\n'
    assert spec_of(parse_spec(spec)) == spec
    assert in_words(spec) == "Summary + recall · 300 tokens · by the model · own instruction"
