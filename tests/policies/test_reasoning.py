"""Which reasoning is sent, and that just that is counted."""

import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import Memory, PromptTooLarge, fit
from memory_core.analysis.replay import replay
from memory_core.counting import make_counter
from memory_core.transcripts import open_file
from tests.talk import PROMPTS, TOOLS, assistant, call, result, system, user

count = make_counter("o200k_base").message
MUSING = "Let me think about it. " * 80
PLAIN = {
    "reasoning_content": {"reasoning_content": MUSING},
    "reasoning": {"reasoning": MUSING},
    "Ollama's": {"thinking": MUSING},
    "OpenRouter's": {
        "reasoning": MUSING,
        "reasoning_details": [{"type": "reasoning.text", "text": MUSING}],
    },
    "LiteLLM's": {"provider_specific_fields": {"reasoning_content": MUSING}},
    "Mistral's": {
        "content": [
            {"type": "thinking", "thinking": [{"type": "text", "text": MUSING}]},
            {"type": "text", "text": "a"},
        ]
    },
}


def assert_counted(prompt):
    assert prompt.tokens == 3 + sum(map(count, prompt.messages))


@pytest.mark.parametrize("spec", ["keep-all", "window:max_tokens=4000", "hybrid:max_tokens=4000"])
@pytest.mark.parametrize("form", PLAIN)
def test_plain_reasoning_of_earlier_replies_is_neither_sent_nor_counted(form, spec):
    reply = {**assistant(), **PLAIN[form]}
    assert count(reply) == count(assistant()) + count(user(MUSING)) - 4
    chat = Memory(policy=spec).conversation("c")
    chat.add(user("My name is Ines."), reply, *[user(), reply] * 9)
    prompt = chat.prompt("Who am I?")
    assert (len(prompt.messages), chat.evictions()) == (21, [])
    assert "Let me think" not in json.dumps(prompt.messages)
    assert_counted(prompt)
    assert chat.history()[1].to_openai() == reply


@pytest.mark.parametrize("name", ["keep-all", "window"])
def test_a_parameter_keeps_it(name):
    messages = [user(), assistant(reasoning_content=MUSING), user()]
    prompt = fit(messages, f"{name}:keep_reasoning=true")
    assert prompt.messages == messages
    assert_counted(prompt)


def test_reasoning_behind_calls_and_in_the_current_turn_is_sent():
    asks = {**call("c"), "reasoning_content": MUSING}
    messages = [user(), asks, result("c"), assistant(), user(), assistant(reasoning=MUSING)]
    assert fit(messages).messages == messages


def test_reasoning_that_the_next_turn_drops_evicts_nothing():
    chat = Memory(policy="window:max_tokens=500").conversation("c")
    chat.add([user("word " * 30), assistant(reasoning_content=MUSING)] * 3)
    assert chat.evictions() == []


def test_signed_thinking_in_a_tool_loop_is_sent_and_counted():
    [transcript] = open_file(PROMPTS / "thinking-in-tool-loop.json")
    prompt = replay(transcript, "keep-all").steps[-1].prompt
    assert prompt.messages[1]["reasoning_details"][0]["signature"] == "c2ln"
    assert 1200 < prompt.tokens < 1300


@pytest.mark.parametrize(
    "sealed",
    [
        {"extra_content": {"google": {"thought_signature": "c2ln"}}},
        {"reasoning_details": [{"data": "c2ln", "format": "google-gemini-v1"}]},
        {"reasoning_details": [{"text": "Hm.", "signature": "c2ln", "format": "google-gemini-v1"}]},
        {"reasoning_details": [{"data": "c2ln", "format": "openai-responses-v1"}]},
    ],
)
def test_other_seals_than_claudes_outlive_an_eviction(sealed):
    messages = [user(), assistant(**sealed), user(), {**call("c"), **sealed}, result("c")]
    assert fit([user(), assistant(), *messages], "window:max_messages=5").messages == messages


@pytest.mark.parametrize(
    "signed",
    [
        {"reasoning_details": [{"text": "Hm.", "signature": "c2ln"}], "reasoning": "Hm."},
        {"reasoning_details": [{"data": "c2ln", "format": "anthropic-claude-v1"}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}]},
        {"provider_specific_fields": {"thinking_blocks": [{"thinking": "", "signature": "c2ln"}]}},
        {"content": [{"type": "redacted_thinking", "data": "c2ln"}, {"type": "text", "text": "a"}]},
    ],
)
def test_claudes_thinking_is_sent_until_what_precedes_it_changes(signed):
    messages = [user(), assistant(), user(), {**assistant(), **signed}, user()]
    assert fit(messages).messages == messages
    prompt = fit(messages, "window:max_messages=4")
    assert len(prompt.messages) == 3
    assert "c2ln" not in json.dumps(prompt.messages)
    assert "Hm." not in json.dumps(prompt.messages)
    assert_counted(prompt)


class Claude:
    """Signs each reply against its prompt, and fails on a signature that no longer holds."""

    def __init__(self):
        self.verified = 0

    def reply(self, prompt, calls):
        messages = prompt.messages
        for position, message in enumerate(messages):
            for block in message.get("reasoning_details", ()):
                assert block["signature"] == self._sign(messages[:position], prompt.tools)
                self.verified += 1
        thinking = {"text": "I wonder. " * 3, "signature": self._sign(messages, prompt.tools)}
        return {**(call("c") if calls else assistant("Done.")), "reasoning_details": [thinking]}

    def _sign(self, messages, tools):
        return hashlib.sha256(json.dumps([messages, tools]).encode()).hexdigest()


SPECS = st.sampled_from(
    [
        "keep-all",
        "window:max_tokens=250",
        "window:max_tokens=400,evict_to=0.5,keep_first=1",
        "window:mask_tools_after=2",
        "summary:max_tokens=300",
        "hybrid:max_tokens=300,placement=system",
        "recall:max_tokens=300",
    ]
)
QUESTION = user("My order number is 48213. Where is my order?")


@given(SPECS, st.lists(st.integers(0, 15), max_size=25), st.data())
def test_no_signature_is_sent_after_what_it_signs_has_changed(spec, actions, data):
    chat, claude, waits = Memory(policy=spec).conversation("c"), Claude(), False
    for action in actions:
        if action == 0:
            chat.add(system(f"Rule {len(chat.history())}."))
        elif action == 1 and chat.history():
            chat.pin(data.draw(st.integers(0, len(chat.history()) - 1)))
        elif action == 2:
            chat.set_policy(data.draw(SPECS))
        question = None if waits else QUESTION
        tools = TOOLS if action != 3 else [*TOOLS, *TOOLS]
        try:
            prompt = chat.prompt(question, tools=tools, context="Oslo" if action == 4 else None)
        except PromptTooLarge:
            return
        assert sum(map(count, prompt.messages)) <= prompt.tokens
        waits = action % 2 == 1
        reply = claude.reply(prompt, waits)
        chat.add(*filter(None, [question, reply]), *[result("c", "In Oslo.")] * waits, sent=prompt)


@pytest.mark.parametrize("spec", ["window:max_tokens=400,evict_to=0.5", "recall:max_tokens=400"])
def test_under_fit_thinking_from_after_the_last_change_is_sent_again(spec):
    messages, claude, early = [], Claude(), 0
    for _ in range(15):
        messages.append(QUESTION)
        messages += [claude.reply(fit(messages, spec, tools=TOOLS), True), result("c")]
        messages.append(claude.reply(fit(messages, spec, tools=TOOLS), False))
        early = claude.verified if len(messages) <= 40 else early
    assert claude.verified > early


def test_under_fit_a_turns_context_ends_its_signatures_with_the_turn():
    messages, claude = [], Claude()
    for context in ("Oslo", "Lima", "Kyiv"):
        messages.append(user())
        messages += [claude.reply(fit(messages, context=context), True), result("c")]
        messages.append(claude.reply(fit(messages, context=iter([context])), False))
    assert claude.verified == 3


def test_a_window_stored_without_notes_on_its_signatures_drops_them(url, monkeypatch):
    with monkeypatch.context() as patch, Memory(url) as memory:
        for module in ("policies.evicting", "engine.write.steps"):
            patch.setattr(f"memory_core.{module}.note_signature", lambda *_: None)
        signed = assistant(reasoning_details=[{"text": "Hm.", "signature": "c2ln"}])
        memory.conversation("c").add(user(), signed)
    with Memory(url) as memory:
        prompt = memory.conversation("c").prompt(user())
    assert prompt.messages == [user(), assistant(), user()]
    assert_counted(prompt)


def test_thinking_goes_back_to_a_caller_who_gives_tools_only_to_prompt(url):
    claude = Claude()
    with Memory(url) as memory:
        chat = memory.conversation("c")
        chat.add(user(), claude.reply(chat.prompt(user(), tools=TOOLS), True), result("c"))
    with Memory(url) as memory:
        claude.reply(memory.conversation("c").prompt(tools=TOOLS), False)
    assert claude.verified == 1
