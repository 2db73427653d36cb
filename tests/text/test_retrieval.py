import json
import random

import pytest

from memory_core.models.embedders import encode
from memory_core.text.retrieval import Index
from tests.mock_openai import bag_of_words

COST = 10
OTHER_TALK = [("user", "Why is the sky blue?"), ("assistant", "Air scatters light.")]


class Bags:
    name = "bags"

    def __call__(self, texts):
        return [bag_of_words(text.replace("hound", "dog")) for text in texts]


def vector(text):
    return encode(Bags(), [text])[0]


def indexed(*parts, vectors=False):
    """A number stands for that many messages of other talk, and a bare text for the user's."""
    index = Index()
    for part in parts:
        said = [("user", part) if isinstance(part, str) else part]
        for kind, text, *cost in OTHER_TALK * (part // 2) if isinstance(part, int) else said:
            index.append(kind, text, *cost or [COST])
            if vectors:
                index.set_vector(len(index) - 1, vector(text))
    return index


def chosen(index, query, room=COST, barred=(), vector=None):
    return [position for position, _ in index.choose(query, vector, barred, room)[0]]


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("I painted the fence.", "What was I painting?"),
        ("We bought a kayak.", "What did we buy?"),
        ("I moved to Lima.", "Where do I live?"),
        ("Will is my brother.", "Who is Will?"),
        ("See you at the Café Müller.", "cafe muller"),
        ("My order is #0048213.", "0048213?"),
        ("订单号是００４８２１３。", "0048213呢？"),
        ("Book HAT136.", "hat136"),
        ("Book HAT136.", "HAT 136"),
        ("Set max_retry_count.", "How often do we retry?"),
        ("Call getInvoiceTotal.", "get_invoice_total"),
        (json.dumps({"city": "杭州"}), "杭州怎么样？"),
        (json.dumps({"note": "one\nparcel"}), "Which parcel?"),
        ("我对花生过敏。", "我对什么过敏？"),
        ("我养了一只猫。", "我的猫呢？"),
        ("私はラーメンが好きです。", "ラーメンは？"),
        ("У меня есть собака.", "Как зовут собаку?"),
        ("دراجتي خضراء اللون.", "أين الدراجة؟"),
        ("اشتريت سَيّارة.", "وبالسيارة؟"),
        ("كتابها جديد.", "أين الكتاب؟"),
        ("رقم طلبي ٤٨٢١٣.", "48213?"),
        ("मेरा नाम राहुल है", "राहुल कौन"),
    ],
)
@pytest.mark.parametrize("others", [0, 40])
def test_a_message_is_found_by_any_form_of_its_words(said, asked, others):
    assert indexed(others, said, others).choose(asked, None, [], COST)[0] == [(others, 1.0)]


@pytest.mark.parametrize(
    "query", ["Thanks!", "Great, thank you.", "好的，谢谢你！", "zebra", "", "\0"]
)
def test_a_query_that_matches_nothing_recalls_nothing(query):
    index = indexed(10, "Great, thanks!", "好的，谢谢你", 10)
    assert index.choose(query, None, [], 1000) == ([], [])


def test_an_empty_index_and_one_without_words_recall_nothing():
    for index in (indexed(), indexed("", "?!")):
        assert index.choose("anything?", vector("anything"), [], 100) == ([], [])


def test_a_match_brings_its_neighbours_and_first_the_answer_to_it():
    index = indexed(20, "What breed is Rex?", ("assistant", "A beagle."), 20)
    assert chosen(index, "Rex's breed", 2 * COST) == [20, 21]
    assert sorted(chosen(index, "Rex's breed", 1000)) == list(range(16, 25))
    assert chosen(index, "Rex's breed", barred=[20]) == [21]


def test_of_equal_messages_the_newer_wins_and_the_next_five_are_reported():
    index = indexed(10, *["Parrots talk.", 10] * 8)
    fitted, missed = index.choose("parrots", None, [], COST)
    assert fitted == [(87, 1.0)]
    assert missed == [(position, 1.0) for position in (76, 65, 54, 43, 32)]


def test_a_match_that_is_too_long_is_reported_and_takes_no_room():
    index = indexed(("tool", "Parrots talk a lot.", 500), 20, "Parrots fly.", 20)
    fitted, missed = index.choose("Do parrots talk?", None, [], COST)
    assert [position for position, _ in fitted] == [21]
    assert missed[0] == (0, 1.0)
    assert index.choose("parrots", None, [], -5)[0] == []


@pytest.mark.parametrize("asked", [None, vector("parrots?")], ids=["words", "meaning"])
def test_a_best_match_that_is_too_long_brings_no_neighbour(asked):
    index = indexed(20, ("user", "Parrots talk.", 500), ("assistant", "Noted."), 20, vectors=True)
    fitted, missed = index.choose("parrots?", asked, [], 100)
    assert (fitted, missed[0]) == ([], (20, 1.0))


def test_a_lesser_match_still_brings_its_own_neighbours():
    index = indexed(20, ("user", "Parrots talk.", 500), 20, "Parrots fly.", 20)
    assert sorted(chosen(index, "Do parrots talk?", 400)) == list(range(37, 46))


def test_a_best_match_whose_correction_does_not_fit_brings_no_neighbour():
    index = indexed(10, "I live in Oslo.", 60, ("user", "I moved to Lima last week.", 500), 10)
    assert chosen(index, "How is Oslo?", 100) == []


def test_a_short_statement_goes_before_its_long_echo():
    echo = ("assistant", "Allergic to peanuts, understood. " + "Read every label. " * 20, 95)
    index = indexed(20, "I'm allergic to peanuts.", echo, 20)
    assert chosen(index, "What am I allergic to?", 100)[0] == 20


def test_one_rare_match_wins_a_place_among_many_that_share_more_words():
    result = ("tool", json.dumps({"id": "0048213", "items": ["lamp"] * 30}), 90)
    index = indexed(result, 10, *["Check the delivery status of the order."] * 50)
    assert 0 in chosen(index, "Check the delivery status of order 0048213", 100)


@pytest.mark.parametrize(
    ("fact", "echo", "correction", "question"),
    [
        ("My rent is 1150.", "1150, noted.", "Sorry, the rent is 1240.", "Is it 1150?"),
        ("I live in Oslo.", "Oslo is lovely.", "I moved to Lima last week.", "How is Oslo?"),
        ("我的预算是八万元。", "八万元，好的。", "预算改成九万五了。", "八万元够吗？"),
        (
            "The launch party is on October 6.",
            "October 6 it is.",
            "I have been going through the list of guests with the caterers all morning. "
            "The launch party is postponed to November 3. Could you draft a note for everyone?",
            "What happens in October?",
        ),
    ],
)
def test_a_fact_and_its_echo_never_come_without_the_correction(fact, echo, correction, question):
    index = indexed(10, fact, ("assistant", echo), 60, correction, 10)
    assert {10, 11}.isdisjoint(chosen(index, question))
    assert sorted(chosen(index, question, 3 * COST)) == [10, 11, 72]
    assert sorted(chosen(index, question, 2 * COST, barred=[72])) == [10, 11]
    index.truncate(72)
    assert sorted(chosen(index, question, 2 * COST)) == [10, 11]


def test_a_correction_brings_its_own_correction():
    index = indexed("Table for 4 at Nopa.", "No, make it 6.", "Sorry, make that 7.", 10)
    assert 0 not in chosen(index, "Nopa", 2 * COST)
    assert chosen(index, "Nopa", 3 * COST) == [2, 1, 0]


def test_vectors_find_what_words_do_not():
    index = indexed(20, "Our hound snores.", 20, vectors=True)
    assert chosen(index, "dog?") == []
    assert chosen(index, "dog?", vector=vector("dog?")) == [20]
    assert chosen(index, "Thanks!", vector=vector("dog")) == []
    index.set_vector(20, vector("Nothing alike."))
    assert chosen(index, "dog?", vector=vector("dog?")) == []


def test_a_passage_deep_in_a_long_message_is_found_by_its_vector():
    index = indexed(20, "Air scatters light. " * 60 + "Our hound. " * 40, 20, vectors=True)
    assert chosen(index, "dog?", vector=vector("dog?")) == [20]


@pytest.mark.parametrize("odd", [b"", b"\x01\x00\x00", b"\x01\x02\x00\x05\x06", b"\x09junk"])
def test_a_vector_that_cannot_be_compared_leaves_the_words_to_decide(odd):
    index = indexed(20, "Parrots talk.", 20, vectors=True)
    assert index.choose("parrots", odd, [], 50) == index.choose("parrots", None, [], 50)
    index.set_vector(20, odd)
    assert chosen(index, "parrots", vector=vector("parrots")) == [20]


def test_a_huge_message_is_found_by_its_two_ends():
    huge = "alpha " + "lorem 字 " * 1_000_000 + "\ud800 omega"
    index = indexed(10, huge, 10)
    assert [chosen(index, query) for query in ("alpha", "omega", huge)] == [[10]] * 3


def test_a_long_query_keeps_its_rare_terms():
    common = " ".join(str(number) for number in range(300))
    index = indexed(f"{common} zebra", *[common] * 200)
    assert chosen(index, f"{common} zebra") == [0]


@pytest.mark.parametrize("seed", range(10))
def test_any_appends_and_truncations_give_what_a_new_index_would(seed):
    rng, index, kept = random.Random(seed), Index(), []
    words = ["rent", "cat", "Lima", "12", "14", "actually", "changed", "?", "杭州", "猫", "today"]

    def text():
        return " ".join(rng.choices(words, k=rng.randint(0, 5)))

    for _ in range(150):
        if rng.random() < 0.1:
            del kept[rng.randint(len(kept) // 2, len(kept)) :]
            index.truncate(len(kept))
        kept.append((rng.choice(["user", "assistant", "tool"]), text(), rng.randint(3, 40)))
        index.append(*kept[-1])
        for position in (len(kept) - 1, rng.randrange(len(kept))):
            index.set_vector(position, vector(kept[position][1]))

    new = indexed(*kept, vectors=True)
    for query in (text() for _ in range(20)):
        barred, room = rng.sample(range(len(kept)), len(kept) // 4), rng.randint(0, 200)
        for asked in (None, vector(query)):
            fitted, missed = index.choose(query, asked, barred, room)
            assert (fitted, missed) == new.choose(query, asked, barred, room)
            assert sum(kept[position][2] for position, _ in fitted) <= room
            positions = [*barred, *(position for position, _ in fitted + missed)]
            assert len(set(positions)) == len(positions)
            assert all(type(score) is float and 0 < score <= 1 for _, score in fitted + missed)
            assert fitted == sorted(fitted, key=lambda each: -each[1])
