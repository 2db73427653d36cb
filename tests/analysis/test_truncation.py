import pytest

from memory_core import Memory
from tests.talk import timeline, user

CLIP = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}


def reporting(tokens):
    reply = {"message": {"role": "assistant", "content": "Yes."}}
    return lambda _: {"choices": [reply], "usage": {"prompt_tokens": tokens}}


def explanations(message, reported):
    chat = Memory(policy="keep-all").conversation("c")
    chat.send(message, reporting(reported))
    return list(timeline(chat).truncated.values())


def test_far_fewer_reported_tokens_mean_that_the_prompt_was_cut():
    [explanation] = explanations("word " * 10_100, 4096)
    assert "4,096 of the 10,108 tokens" in explanation
    assert "OLLAMA_CONTEXT_LENGTH=16384" in explanation


@pytest.mark.parametrize(
    ("message", "reported"),
    [("word " * 5000, 4600), ("word " * 5000, 0), ("word " * 60, 41), (user([CLIP]), 50)],
    ids=["another vocabulary", "no count", "a short prompt", "an estimate"],
)
def test_no_other_difference_is_taken_for_that(message, reported):
    assert explanations(message, reported) == []
