"""What holds whatever the messages and limits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import Memory, PromptTooLarge, fit
from memory_core.analysis.checker import Checker, Expected
from memory_core.policies.base import limits_of
from memory_core.policies.registry import BUILT_IN
from memory_core.policies.spec import parse_spec
from memory_core.spans import difference, each_seq, split_out, to_spans
from tests.mock_openai import rejection
from tests.talk import (
    TOOLS,
    any_messages,
    assistant,
    by_length,
    call,
    chat_under,
    held,
    result,
    system,
    timeline,
    user,
    window_specs,
)

EVERY_POLICY = [
    f"{name}:max_tokens=40" if hasattr(policy, "max_tokens") else name
    for name, policy in BUILT_IN.items()
    if not policy.needs_future
] + ["langchain4j-messages:max_messages=5", "spring-ai:max_messages=5"]


def assert_accounted_for(chat):
    evictions = chat.evictions()
    out = [eviction.seq for eviction in evictions if eviction.returned_at is None]
    assert sorted(out + held(chat)) == [message.seq for message in chat.history()]
    assert all(eviction.reason != "damaged" and eviction.turn >= 1 for eviction in evictions)


def assert_instructions_open(sent):
    roles = [message["role"] for message in sent]
    instructions = [role for role in roles if role in ("system", "developer")]
    assert roles[: len(instructions)] == instructions == list(dict.fromkeys(instructions))


def assert_sound(prompt, spec, history):
    """Judged by the checker, and apart from it by the mock's rules and by plain counting."""
    sent, (max_tokens, max_messages) = prompt.messages, limits_of(parse_spec(spec))
    newest = {m.role: (-1, m.to_openai()) for m in history if m.kind == "system"}
    expected = Expected(newest.values(), None, max_tokens)
    assert Checker().read(enumerate(sent)).problems(prompt.tokens, expected) == []
    assert not sent or rejection({"messages": sent}) is None
    assert_instructions_open(sent)
    users = [message.text for message in history if message.kind == "user"]
    if users:
        assert [m for m in sent if m["role"] == "user"][-1]["content"].endswith(users[-1])
    assert prompt.tokens >= sum(map(by_length, sent))
    assert len(sent) <= (max_messages or len(sent))


@given(any_messages, window_specs | st.just("keep-all"), st.data())
def test_our_policies_never_give_a_faulty_prompt(messages, spec, data):
    now = [0]
    chat = chat_under(spec, clock=lambda: now[0])
    for size, message in enumerate(messages, 1):
        now[0] += 1
        chat.add(message)
        action = data.draw(st.integers(0, 19))
        if action == 1:
            chat.pin(data.draw(st.integers(0, size - 1)))
        elif action == 2:
            chat.unpin(data.draw(st.integers(0, size - 1)))
        elif action == 3:
            chat.set_policy(spec := data.draw(window_specs))
        has_user = any(message.kind == "user" for message in chat.window())
        extras = {4: {"tools": TOOLS}, 5: {"context": "d" if has_user else None}}.get(action, {})
        try:
            prompt = chat.prompt(**extras)
        except PromptTooLarge as error:
            needed, limit = error.needed, error.limit
        else:
            assert_sound(prompt, spec, chat.history())
            continue
        assert needed > limit
    for moment in timeline(chat).moments:
        assert [problem.code for problem in moment.problems] in ([], ["too_large"])
    assert_accounted_for(chat)


@given(any_messages, st.integers(1, 80), st.integers(0, 2))
def test_a_prompt_is_refused_only_when_the_essentials_do_not_fit(messages, limit, keep_first):
    everything = chat_under("keep-all", messages).prompt().messages
    last_user = max((i for i, m in enumerate(everything) if m["role"] == "user"), default=None)
    essentials = [m for m in everything if m["role"] in ("system", "developer")]
    if last_user is not None:
        calls = [i for i, m in enumerate(everything) if i > last_user and m.get("tool_calls")]
        last_round = everything[calls[-1] :] if calls else []
        essentials += [everything[last_user], *(m for m in last_round if m["role"] == "tool")]
        essentials += last_round[:1]
    chat = chat_under(f"window:max_tokens={limit},keep_first={keep_first}", messages)
    if sum(map(by_length, essentials)) <= limit:
        assert chat.prompt().tokens <= limit


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30))), st.integers(1, 100))
def test_the_window_is_the_longest_run_of_newest_whole_turns(sizes, limit):
    messages = [m for asked, said in sizes for m in (user("u" * asked), assistant("a" * said))]
    messages.append(user())
    limit = max([limit, *map(sum, sizes)])  # A turn that can never fit displaces no other.
    fitting = next(
        messages[start:]
        for start in range(0, len(messages), 2)
        if sum(map(by_length, messages[start:])) <= limit
    )
    assert fit(messages, f"window:max_tokens={limit}", counter=by_length).messages == fitting


@given(any_messages, window_specs | st.sampled_from(EVERY_POLICY))
def test_a_batch_gives_what_its_messages_give_singly(messages, spec):
    batch, singly = (chat_under(spec, clock=lambda: 0) for _ in range(2))
    batch.add(*messages)
    for message in messages:
        singly.add(message)
    assert batch.window() == singly.window()
    assert (batch.evictions(), batch.steps()) == (singly.evictions(), singly.steps())
    assert_accounted_for(batch)


@pytest.mark.parametrize("spec", [*EVERY_POLICY, "window:max_tokens=90,mask_tools_after=1"])
def test_sqlite_reopened_at_every_message_agrees_with_memory(spec, url):
    turn = [system(), user("u" * 9), call("c", "d"), result("d"), result("c"), assistant("a" * 20)]
    reference = chat_under(spec, clock=lambda: 0)
    for message in turn * 4:
        reference.add(message)
        with Memory(url, policy=spec, counter=by_length, clock=lambda: 0) as memory:
            chat = memory.conversation("test")
            chat.add(message)
            assert chat.window() == reference.window()
    with Memory(url) as memory:
        chat = memory.conversation("test")
        assert (chat.evictions(), chat.steps()) == (reference.evictions(), reference.steps())
        prompts = [[step.prompt.messages for step in each.steps()] for each in (chat, reference)]
        assert prompts[0] == prompts[1]


@given(*[st.lists(st.integers(0, 30), unique=True)] * 2, st.integers(0, 30), st.integers(0, 30))
def test_spans_behave_as_the_lists_that_they_stand_for(seqs, others, first, length):
    spans, last = to_spans(seqs), first + length + 1
    kept, taken = (list(each_seq(part)) for part in split_out(spans, first, last))
    assert (kept, taken) == (seqs[:first] + seqs[last:], seqs[first:last])
    assert list(each_seq(difference(spans, to_spans(others)))) == sorted({*seqs} - {*others})
