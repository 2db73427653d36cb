"""Counting only the ends of a text gives what counting all of it does."""

import random

import pytest

from memory_core.counting import ENCODINGS, make_counter, text_tokens, tokens_around

PIECES = ["the", "Tom", "'s", " ", " ", "  ", "\n", "/", ".", "_", "1234", "火车", "，", "。", "\t"]


@pytest.mark.parametrize("name", ENCODINGS)
@pytest.mark.parametrize(("before", "after"), [("User: ", "\n"), ("[End of summary]\n\n", "")])
def test_what_surrounds_a_text_adds_the_difference_of_the_whole_counts(name, before, after):
    counter, rng = make_counter(name), random.Random(1)
    for _ in range(2000):
        text = "".join(rng.choices(PIECES, k=rng.randrange(12)))
        added = text_tokens(counter, before + text + after) - text_tokens(counter, text)
        assert tokens_around(counter, before, text, after) == added, text
