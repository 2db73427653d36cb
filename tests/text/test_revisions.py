import pytest

from memory_core.text.revisions import WEAK_BEARING, bearing, replaces, revises

CORRECTIONS = [
    ("I live in Oslo.", "I moved to Lima."),
    ("i live in oslo", "i moved to lima"),
    ("My flight is on the 12th.", "Sorry, make that the 14th."),
    ("The meeting is at 3.", "Sorry, make that 4:30."),
    ("I'm a nurse.", "Correction: I'm a midwife."),
    ("My manager is Ingrid.", "Pavel has taken over as my manager."),
    ("My tutor is Dr Whitlock.", "Whitlock has left, so I have Amin from now on."),
    ("Each candle retails at $24.", "We're putting the price up to $27."),
    ("My email is a@example.org.", "Write to b@example.org instead."),
    ("我住在杭州。", "我搬到厦门了。"),
    ("我住在杭州。", "我现在住厦门。"),
    ("会议下午三点开始。", "改成四点吧。"),
    ("我的航班是12号。", "抱歉，是14号。"),
    ("我在华为工作。", "我跳槽去小米了。"),
]


@pytest.mark.parametrize(("earlier", "later"), CORRECTIONS)
def test_a_correction_is_known_and_finds_its_fact(earlier, later):
    assert revises(later)
    assert not revises(earlier)
    assert bearing(later, earlier)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("My favourite colour is blue.", "My favourite colour is green."),
        ("The gate code is 4471.", "They gave us 9902 as the gate code."),
        ("预算是五千。", "预算批下来了，六千五。"),
    ],
)
def test_another_value_for_the_same_thing_may_correct_but_never_replaces(earlier, later):
    assert bearing(later, earlier)
    assert not replaces(later, earlier)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("My son is 7.", "My daughter is 9."),
        ("I'm allergic to peanuts.", "Sorry, make that the 14th."),
        ("I live in Oslo.", "Actually, that was easier than expected."),
        ("我儿子7岁。", "我对花生过敏。"),
        ("", ""),
    ],
)
def test_unrelated_passages_do_not_correct(earlier, later):
    assert not bearing(later, earlier)


def test_a_shared_subject_bears_more_than_a_shared_kind_of_value():
    later = "The launch moved to the 14th."
    assert bearing(later, "The launch is on the 12th.") == 1.5
    assert bearing(later, "My flight is on the 12th.") == WEAK_BEARING


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("I live in Oslo.", "I moved to Lima.", True),
        ("My rent is 900.", "My rent is now 950.", True),
        ("My rent is 900.", "my rent is 900", True),
        ("我的房租是3200。", "我的房租改成3600了。", True),
        ("My flight is on the 12th.", "Sorry, make that the 14th.", False),
        ("My son is 7.", "Actually my daughter is 9.", False),
        ("My son Tom is 7.", "Actually my son Ben is 7.", False),
        ("She lives in Oslo.", "I moved to Lima.", False),
        ("I live in Oslo.", "My sister moved to Lima.", False),
        ("I live in Oslo with a dog.", "I moved to Lima.", False),
        ("I speak French.", "Actually I also speak German.", False),
        ("I speak French.", "I now speak German.", False),
        ("My flight to Oslo is on the 12th.", "My flight to Lima moved to the 14th.", False),
    ],
)
def test_only_what_is_wholly_said_again_is_replaced(earlier, later, expected):
    assert replaces(later, earlier) is expected


@pytest.mark.parametrize("unit", ["a", "1", "1,", "a.", "不是", "moved ", "\0\ud800{x}"])
def test_a_huge_text_is_read_only_at_its_ends(unit):
    text = unit * (8_000_000 // len(unit)) + ". Sorry, make that the 14th."
    assert revises(text)
    assert not replaces(text, "My flight is on the 12th.")
