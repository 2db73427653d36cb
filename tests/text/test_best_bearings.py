"""Weighing claims in the order of their limits finds what weighing them all does."""

import random

import pytest

from memory_core.text import revisions
from memory_core.text.revisions import bearing_of, best_bearings, claim_of

WORDS = (
    "my flight train hotel Oslo oslo Lima Tom tom 7 12 $40 14th Monday 48213 also not sorry "
    "instead actually moved price 火车 车票 酒店 周三 改成 现在 三点"
)


@pytest.mark.parametrize("bits", [7, 1020], ids=["many collisions", "few collisions"])
def test_the_best_bearings_are_the_first_of_all_of_them(bits, monkeypatch):
    monkeypatch.setattr(revisions, "_SIGNATURE_BITS", bits)
    monkeypatch.setattr(revisions, "_claim", revisions._claim.__wrapped__)
    rng = random.Random(1)
    texts = (" ".join(rng.choices(WORDS.split(), k=rng.randint(1, 9))) for _ in range(150))
    claims = list(map(claim_of, texts))
    for new in claims:
        fits = sorted(((bearing_of(new, old), at) for at, old in enumerate(claims)), reverse=True)
        for count in (1, 4, len(claims)):
            assert best_bearings(new, claims, count) == [x for x in fits[:count] if x[0]]
