"""The watch proxy in front of a real server, as a process of its own."""

import httpx2
import openai
import pytest

from memory_core import Memory
from tests.browser.conftest import COMMAND, serving
from tests.talk import assistant, user

pytestmark = pytest.mark.real_models


def test_whole_and_streamed_calls_of_both_kinds_become_one_conversation(llama, tmp_path):
    settings = {"OPENAI_BASE_URL": llama.base_url, "OPENAI_API_KEY": llama._key}
    with serving([*COMMAND[:-1], "serve", "--port"], tmp_path, **settings) as address:
        app = openai.OpenAI(base_url=f"{address}/watch/a/v1", api_key=llama._key)
        asked, said = {"model": llama.name}, [user("Name a colour.")]
        chat = {**asked, "messages": said, "max_tokens": 8}
        text = app.chat.completions.create(**chat).choices[0].message.content
        said += [assistant(text), user("Name a tree.")]
        chunks = app.chat.completions.create(**chat, stream=True)
        text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        said += [assistant(text), user("Name a fish.")]
        items = [{"type": "message", **message} for message in said]
        events = app.responses.create(**asked, input=items, max_output_tokens=8, stream=True)
        said.append(assistant(list(events)[-1].response.output_text))

        (id,) = httpx2.get(f"{address}/api/v1/watches/a", timeout=40).json()["conversations"]

    with Memory(f"sqlite:///{tmp_path / 'home' / 'conversations.db'}") as memory:
        recorded = memory.conversation(id)
        assert [m.text for m in recorded.history()] == [m["content"] for m in said]
        assert [step.observed for step in recorded.steps()] == [True] * 3
