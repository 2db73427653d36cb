"""A real model's summary and a real embedding, through the engine."""

import time

import pytest

from memory_core import Memory
from memory_core.engine import is_summarising
from tests.talk import small_talk, text_of, told

pytestmark = pytest.mark.real_models


def test_a_streamed_turn_is_followed_by_the_models_summary(llama, url):
    with Memory(url, "summary:max_tokens=300,summariser=model") as memory:
        chat = memory.conversation("c")
        chat.add(*told("I live in Oslo."), *small_talk(12))
        assert "".join(chat.stream("Say hello.", llama)) == chat.history()[-1].text
        # Closing waits only so long, and one thread on a busy machine is slow.
        while is_summarising(chat):
            time.sleep(0.1)
    with Memory(url) as memory:
        chat = memory.conversation("c")
        version = chat.summaries()[-1]
        assert (version.summariser, version.failure, version.seqs[0]) == ("model", None, 0)
        assert version.report["input_tokens"] > version.report["output_tokens"] > 0
        prompt = chat.prompt("Where do I live?")
        assert f"so far]\n{version.text}\n" in text_of(prompt)
        assert prompt.tokens <= 300


def test_the_local_embedder_finds_what_was_said_in_other_words(url):
    with Memory(url, "recall:max_tokens=200,retriever=semantic") as memory:
        memory.conversation("c").add(*small_talk(8), *told("We adopted a beagle."), *small_talk(16))
    with Memory(url) as memory:
        assert "beagle" in text_of(memory.conversation("c").prompt("Which dog breed is mine?"))
        lexical = memory.conversation("c", "recall:max_tokens=200")
        assert "beagle" not in text_of(lexical.prompt("Which dog breed is mine?"))
