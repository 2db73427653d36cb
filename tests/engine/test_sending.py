import threading

import pytest
from openai.types.chat import ChatCompletion
from openai.types.chat.chat_completion_chunk import ChoiceDelta

from memory_core import InvalidInput, ModelError, PromptTooLarge
from tests.talk import assistant, call, chat_under, result, user


def contents(chat):
    return [message.to_openai() for message in chat.history()]


def chunk(**delta):
    return {"choices": [{"delta": delta}]}


COMPLETION = {"id": "1", "created": 1, "model": "m", "object": "chat.completion"}
COMPLETION["choices"] = [{"index": 0, "finish_reason": "stop", "message": assistant("Hello you")}]


@pytest.mark.parametrize(
    "answer",
    [
        "Hello you",
        ["Hello", "", " you"],
        assistant("Hello you"),
        [chunk(role="assistant"), chunk(content="Hello"), chunk(content=" you")],
        [assistant("Hello"), {"content": " you"}],
        [ChoiceDelta(content="Hello"), ChoiceDelta(content=" you")],
        ChatCompletion(**COMPLETION),
        ChatCompletion(**COMPLETION).choices[0].message,
    ],
)
def test_every_form_of_reply_gives_the_same_history_streamed_or_not(memory, answer):
    sent, streamed = memory.conversation("sent"), memory.conversation("streamed")
    assert sent.send("Hi", lambda _: answer) == sent.history()[-1]
    assert "".join(streamed.stream("Hi", lambda _: answer)) == "Hello you"
    assert contents(sent) == contents(streamed) == [user("Hi"), assistant("Hello you")]
    assert [step.observed for step in sent.steps()] == [True]


def test_a_tool_loop_continues_from_the_window(memory):
    chat = memory.conversation("c")
    chat.send("Look it up", lambda _: call("c"))
    chat.add(result("c", "42"))
    assert chat.send(None, lambda messages: messages[-1]["content"]).text == "42"
    assert [step.label for step in chat.steps()] == ["1.1", "1.2"]


def test_a_failed_reply_stores_nothing_and_a_retry_stores_once(memory):
    def breaks(_):
        yield "half"
        raise ConnectionError

    chat = memory.conversation("c")
    with pytest.raises(ConnectionError):
        chat.send("Hi", breaks)
    assert memory.conversations() == []
    chat.send("Hi", lambda _: "a")
    assert contents(chat) == [user("Hi"), assistant()]


NO_REPLIES = [None, "", [], 5, [5], user(), [user()], {"choices": ["x"]}, {"content": 5}]
NO_REPLIES.append(["half", {"choices": [{"finish_reason": "error"}]}])


async def later(_):
    return "a"


@pytest.mark.parametrize("model", [later, *(lambda _, bad=bad: bad for bad in NO_REPLIES)])
def test_what_is_no_reply_is_refused(model):
    chat = chat_under("window")
    with pytest.raises(ModelError):
        chat.send("Hi", model)
    assert chat.history() == []


def test_bad_arguments_are_refused_before_the_model_is_called():
    chat, model = chat_under("window:max_tokens=5"), lambda _: pytest.fail("It was called.")
    with pytest.raises(PromptTooLarge):
        chat.send("too long", model)
    for options in ({"metadata": {"x": object()}}, {"tools": "x"}, {"context": [1]}):
        with pytest.raises(InvalidInput):
            chat.send("Hi", model, **options)
    with pytest.raises(InvalidInput, match="OpenAIModel or a function"):
        chat.send("Hi", "gpt-4o")


def test_a_stopped_stream_never_writes_late(memory):
    chat, waiting, go = memory.conversation("c"), threading.Event(), threading.Event()

    def slow(_):
        yield "old"
        waiting.set()
        go.wait(30)

    stream = chat.stream("first", slow)
    reader = threading.Thread(target=list, args=(stream,))
    reader.start()
    assert waiting.wait(30)
    stream.close()
    chat.send("second", lambda _: "a")
    go.set()
    reader.join()
    assert contents(chat) == [user("second"), assistant()]


def test_a_write_during_the_call_lands_and_the_step_stays_true(memory):
    chat, calls = memory.conversation("c"), []

    def model(messages):
        calls.append(messages)
        rival = threading.Thread(target=chat.send, args=("rival", lambda _: "won"))
        rival.start()
        rival.join(30)  # This would hang if a lock or a transaction were held.
        return "a"

    chat.send("mine", model, context="a document")
    assert [message.text for message in chat.history()] == ["rival", "won", "mine", "a"]
    assert calls == [chat.steps()[1].prompt.messages]
    assert len(calls[0]) == 1
