import pickle
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from openai.types.chat import ChatCompletionMessage

from memory_core import InvalidInput, Memory, PromptTooLarge, StoreError, fit
from tests.mock_openai import rejection
from tests.talk import (
    TOOLS,
    assistant,
    by_length,
    call,
    chat_under,
    held,
    reasons,
    result,
    system,
    timeline,
    turns,
    user,
)

AWKWARD = [
    user("NUL \0, a lone \ud83d, halves \ud83d\ude00, 你好 😀, \u2028\r\n<|endoftext|>", name="k"),
    assistant(
        '{"a": 1} {name} {{x}}',
        reasoning_content="thinking",
        signature={"deep": [1, 2.5, None, True, 2**70], "\ud800": ""},
        tool_calls=call("c")["tool_calls"],
    ),
    result("c", "word " * 14_000),
    user([{"type": "text", "text": "see"}, {"type": "image_url", "image_url": {"url": "x"}}]),
]


def test_every_message_survives_a_restart_exactly(url):
    when = datetime(2040, 1, 2, 3, 4, 5, 678901, tzinfo=UTC)
    with Memory(url) as memory:
        memory.conversation("c").add(*AWKWARD, metadata={"tags": ["\0"]}, created_at=when)
    with Memory(url) as memory:
        history = memory.conversation("c").history()
    assert [message.to_openai() for message in history] == AWKWARD
    assert {(m.created_at, str(m.metadata)) for m in history} == {(when, str({"tags": ["\0"]}))}
    assert (history[3].seq, history[3].role, history[3].text) == (3, "user", "see")


def test_stored_messages_share_nothing_with_the_caller(memory):
    chat, message, metadata = memory.conversation("c"), call("c"), {"tags": []}
    chat.add(user(), message, result("c"), metadata=metadata)
    metadata["tags"].append("x")
    for handed in (message, chat.history()[1].to_openai(), chat.prompt().messages[1]):
        handed["tool_calls"][0]["id"] = "changed"
    chat.history()[0].metadata["tags"].append("y")
    chat.window().clear()
    assert chat.prompt().messages == [user(), call("c"), result("c")]
    assert chat.history()[0].metadata == {"tags": []}


def test_the_sdks_messages_are_accepted(memory):
    chat = memory.conversation("c")
    chat.add(user(), ChatCompletionMessage(**call("c")))
    assert chat.history()[1].to_openai() == call("c")


def test_a_prompt_is_mended_for_sending_and_the_history_is_not():
    loose = assistant(None, tool_calls=[{"id": "c", "function": {"name": "f", "arguments": {}}}])
    messages = [user("\ud83d"), assistant(None, tool_calls=[]), loose, result("c", None)]
    chat = chat_under("keep-all", messages)
    assert chat.prompt().messages[0] == user("\ufffd")
    assert rejection({"messages": chat.prompt().messages}) is None
    assert [message.to_openai() for message in chat.history()] == messages


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("hello", "must be an object"),
        ({"content": "x"}, "no role"),
        ({"role": "robot", "content": "x"}, "the role 'robot'"),
        ({"role": ["user"], "content": "x"}, "the role"),
        ({"role": "user", "text": "x"}, "no content"),
        (user(5), "a number as its content"),
        (user(["x"]), "content part"),
        (user([{"type": "text"}]), "without text"),
        (user(name=5), "as its name"),
        (user(tool_calls=call("c")["tool_calls"]), "only an assistant"),
        (assistant(tool_calls=[{"id": "c"}]), "without a function name"),
        (assistant(tool_calls=[{"function": {"name": ""}}]), "without a function name"),
        (user(extra={1: 2}), "keys must be text"),
        (user(extra=float("nan")), "nan"),
        (user(extra=b"bytes"), "bytes"),
        (user(extra=nested(5000)), "more than 100 levels"),
        (user("好" * 3_000_000), "limit of 8 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_message_refuses_the_whole_add(bad, cause):
    memory = Memory()
    with pytest.raises(InvalidInput, match=f"Message 2.*{cause}"):
        memory.conversation("c").add(user(), bad)
    assert memory.conversations() == []


def test_a_counter_that_fails_midway_leaves_the_window_as_it_was():
    def counter(message):
        return 1 // (not message["content"] or "removed" not in message["content"])

    chat = chat_under("window:mask_tools_after=1", user(), call("c"), result("c"), counter=counter)
    with pytest.raises(ZeroDivisionError):
        chat.add(assistant())
    assert held(chat) == [message.seq for message in chat.history()] == [0, 1, 2]


def test_nothing_is_stored_until_the_first_write(memory):
    chat = memory.conversation("c", policy="keep-all")
    chat.prompt("hello")
    chat.add()
    chat.clear()
    chat.delete()
    assert chat.history() == chat.window() == chat.steps() == chat.evictions() == []
    assert memory.conversations() == []


def test_ids_are_exact(memory):
    ids = ["Alice", "alice", "alice ", "x" * 256, "x" * 255, "\0", "\ud800", "%", "'; --"]
    for id in ids:
        memory.conversation(id).add(user(id))
    assert {chat.id: chat.history()[0].text for chat in memory.conversations()} == {
        id: id for id in ids
    }


@pytest.mark.parametrize("id", ["", "x" * 257, None, 7])
def test_a_bad_id_is_refused(id):
    with pytest.raises(InvalidInput, match="id must"):
        Memory().conversation(id)


def test_order_comes_from_seq_under_a_frozen_clock(url):
    with Memory(url, clock=lambda: 5) as memory:
        for number in range(50):
            memory.conversation("c").add(user(str(number)))
    with Memory(url) as memory:
        chat = memory.conversation("c")
        chat.set_policy("keep-all")
        assert [(m.text, m.created_at.timestamp()) for m in chat.history()] == [
            (str(number), 5) for number in range(50)
        ]
        assert [m.seq for m in chat.history(-3)] == [47, 48, 49]
        assert [m.seq for m in chat.history(10, 12)] == [10, 11]


def test_steps_are_labelled_and_say_whether_they_were_observed(memory):
    chat = memory.conversation("c")
    chat.add(user(), call("c"), result("c"), assistant())
    prompt = chat.prompt("next", tools=TOOLS, context="a document")
    chat.add(user("next"), assistant(), sent=prompt)
    steps = chat.steps()
    assert [(s.label, s.observed) for s in steps] == [("1.1", False), ("1.2", False), ("2", True)]
    sent = steps[2].prompt
    assert (sent.messages, sent.tokens, sent.tools) == (prompt.messages, prompt.tokens, TOOLS)
    assert "a document" not in str(chat.prompt().messages)


def test_what_context_pushes_out_has_its_reason():
    chat = chat_under("window:max_tokens=60", turns(3, size=9))
    chat.add(user("q"), assistant(), sent=chat.prompt("q", context="d"))
    assert [eviction.seq for eviction in timeline(chat).moments[-1].evicted] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("added", [[user("plain")], []])
def test_an_observed_step_is_what_was_sent_even_if_something_else_is_stored(memory, added):
    chat = memory.conversation("c")
    chat.add(turns(1))
    prompt = chat.prompt("dressed up", context="a document")
    chat.add(*added, assistant(), sent=prompt)
    moment = timeline(chat).moments[-1]
    assert moment.step.prompt.messages == prompt.messages
    assert (moment.problems, moment.tokens_by_kind["framing"]) == ([], 3)


def test_the_user_message_may_be_added_before_its_reply(memory):
    chat = memory.conversation("c")
    prompt = chat.prompt("hello")
    chat.add(user("hello"))
    chat.add(assistant(), sent=prompt)
    assert timeline(chat).moments[0].spans == ((0, 1),)


def test_sent_must_be_this_conversations_prompt_and_have_a_reply(memory):
    chat = memory.conversation("c")
    for wrong in (memory.conversation("other").prompt("x"), fit([user()]), [user()]):
        with pytest.raises(InvalidInput, match="this conversation's prompt"):
            chat.add(user(), assistant(), sent=wrong)
    with pytest.raises(InvalidInput, match="no reply"):
        chat.add(user(), sent=chat.prompt("u"))


def test_a_reply_does_not_revive_a_deleted_conversation(memory):
    chat = memory.conversation("c")
    chat.add(turns(1))
    prompt = chat.prompt("u")
    chat.delete()
    chat.add(user("afresh"))
    with pytest.raises(StoreError, match="deleted"):
        chat.add(user(), assistant(), sent=prompt)
    assert len(chat.history()) == 1


def test_a_new_policy_reworks_the_window_and_leaves_past_steps(memory):
    chat = memory.conversation("c", policy="window:max_messages=4")
    chat.add(turns(5))
    before = [(step, step.prompt.messages) for step in chat.steps()]
    assert held(memory.conversation("c", policy="window:max_messages=8")) == list(range(2, 10))
    assert [e.returned_at for e in chat.evictions()] == [None, None, 5, 5, 5, 5]
    chat.set_policy("window:max_messages=2")
    assert held(chat) == [8, 9]
    assert chat.evictions()[6].explanation.startswith("Left at turn 5, when the policy changed:")
    assert [(step, step.prompt.messages) for step in chat.steps()] == before


def test_a_conversation_keeps_its_policy_and_counter(url):
    with Memory(url, policy="window:max_messages=2", counter="cl100k_base") as memory:
        [first] = memory.conversation("c").add(user("你好，世界，今天天气很好"))
    with Memory(url, policy="keep-all") as memory:
        chat = memory.conversation("c")
        assert chat.policy == "window:max_messages=2"
        assert chat.add(first.to_openai())[0].tokens == first.tokens
        assert memory.conversation("new").add(first.to_openai())[0].tokens < first.tokens


def test_a_conversation_counted_by_a_function_reads_without_it(url):
    with Memory(url, counter=by_length) as memory:
        memory.conversation("c").add(turns(1))
    with Memory(url) as memory:
        assert memory.conversation("c").prompt().tokens == 2
        with pytest.raises(InvalidInput, match="counter="):
            memory.conversation("c").add(user())


def test_a_pin_brings_back_its_whole_turn_and_keeps_it(memory):
    chat = memory.conversation("c", policy="window:max_messages=8")
    chat.add(system(), user(), call("c"), result("c"), assistant(), *turns(5))
    chat.pin(0)
    assert held(chat) == [0, *range(9, 15)]
    chat.pin(3)
    chat.add(turns(3))
    assert held(chat) == [0, 1, 2, 3, 4, 19, 20]
    chat.unpin(1)
    assert held(chat) == [0, *range(15, 21)]


def test_pins_that_do_not_fit_refuse_the_prompt():
    chat = chat_under("window:max_tokens=12", turns(3, size=5))
    chat.pin(0)
    with pytest.raises(PromptTooLarge) as raised:
        chat.prompt("u" * 5)
    assert pickle.loads(pickle.dumps(raised.value)).needed == 15


def test_a_pin_that_cannot_work_is_refused():
    with pytest.raises(InvalidInput, match="from 0 to 1"):
        chat_under("window", turns(1)).pin(2)
    with pytest.raises(InvalidInput, match="spring-ai has no pins"):
        chat_under("spring-ai", turns(1)).pin(0)


def test_clear_forgets_everything_and_keeps_the_history(memory):
    chat, other = memory.conversation("c"), memory.conversation("other")
    for each in (chat, other):
        each.add(system(), *turns(2))
    chat.pin(1)
    chat.clear()
    chat.set_policy("keep-all")
    assert chat.prompt("new").messages == [user("new")]
    assert reasons(chat) == dict.fromkeys(range(5), "cleared")
    assert len(chat.history()) == len(other.window()) == 5
    chat.add(turns(1))
    assert timeline(chat).moments[-1].problems == []
    chat.pin(3)
    assert held(chat) == [3, 4, 5, 6]
    chat.unpin(3)
    assert held(chat) == [5, 6]


def test_delete_erases_the_text_from_the_disk(url, tmp_path):
    with Memory(url) as memory:
        memory.conversation("other").add(user("still here"))
        chat = memory.conversation("c")
        for _ in range(250):
            chat.add(user("secret-48213"))
        chat.delete()
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("chat.db*"))
        assert b"secret-48213" not in stored
        assert b"still here" in stored
        assert [each.id for each in memory.conversations()] == ["other"]


def test_fit_stores_nothing_and_changes_nothing():
    messages = [system(), *turns(5), user("last")]
    assert fit(messages, "window:max_messages=4").messages == [system(), *messages[-3:]]
    assert len(messages) == 12
    assert fit([]).messages == []


def test_importing_the_library_loads_nothing_heavy():
    heavy = "{'streamlit', 'plotly', 'openai', 'sqlalchemy', 'tiktoken', 'numpy', 'onnxruntime'}"
    code = f"import sys, memory_core; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_step_keeps_the_policy_that_made_its_prompt(memory):
    chat = memory.conversation("c", "window:max_messages=9")
    chat.add(turns(3))
    sent = chat.prompt("Hi")
    chat.set_policy("window:max_messages=3")
    chat.add(user("Hi"), assistant(), sent=sent)
    chat.send("Again", lambda _: "Yes")
    made = [(step.policy, len(step.prompt.messages)) for step in chat.steps()[-2:]]
    assert made == [("window:max_messages=9", 7), ("window:max_messages=3", 3)]
    assert [moment.max_messages for moment in timeline(chat).moments[-2:]] == [9, 3]
