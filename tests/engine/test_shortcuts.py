"""A turn reuses what it has already found out, and must behave as if it had not."""

import pytest

from memory_core import Memory, StoreError
from tests.talk import assistant, call, result, user


def test_every_prompt_is_a_private_and_sendable_copy(memory):
    chat, parts = memory.conversation("c"), [{"type": "text", "text": "a"}]
    chat.add(user("é \ud800"), call("c"), result("c"), assistant(parts), user("plain"))
    for _ in range(3):
        sent = chat.prompt().messages
        assert sent == [user("é \ufffd"), call("c"), result("c"), assistant(parts), user("plain")]
        sent[1]["tool_calls"].clear()
        sent[3]["content"][0]["text"] = sent[2]["content"] = sent[4]["content"] = "changed"


def test_a_reply_lands_after_what_another_process_wrote_since_its_prompt(url):
    with Memory(url) as ours, Memory(url) as theirs:
        chat = ours.conversation("c")
        chat.add(user("1"), assistant("2"))
        prompt = chat.prompt("5")
        theirs.conversation("c").add(user("3"), assistant("4"))
        chat.add(user("5"), assistant("6"), sent=prompt)
        assert [message.text for message in chat.history()] == list("123456")
        assert chat.steps()[-1].prompt.messages == prompt.messages


def test_a_reply_does_not_land_in_a_successor_that_another_process_made(url):
    with Memory(url) as ours, Memory(url) as theirs:
        chat = ours.conversation("c")
        chat.add(user("old"))
        prompt = chat.prompt()
        theirs.conversation("c").delete()
        theirs.conversation("c").add(user("new"))
        with pytest.raises(StoreError, match="deleted after this prompt"):
            chat.add(assistant(), sent=prompt)
        assert [message.text for message in chat.history()] == ["new"]
