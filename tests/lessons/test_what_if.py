import pytest

from memory_core.scenarios.lessons.reading import read_lesson, shipped_files
from memory_core.scenarios.lessons.running import run
from memory_core.scenarios.lessons.what_if import (
    ask,
    choose_lanes,
    is_unanswerable,
    own_question,
    split_at_question,
)
from tests.lessons.example import EXAMPLE, changed, ran


@pytest.mark.parametrize(("name", "data"), shipped_files().items(), ids=shipped_files())
def test_every_setting_gets_the_lessons_own_lanes_and_others_that_end_otherwise(name, data):
    found = run(read_lesson(data, name))
    for setting, outcome in enumerate(found.outcomes):
        lanes = choose_lanes(found, setting)
        assert len({lane.name for lane in lanes}) == 4
        assert all(lane.always_fitted for lane in lanes)
        for lane, scene in zip(lanes, outcome.scenes, strict=False):
            assert (lane.scene.prompt, lane.scene.reply) == (scene.prompt, scene.reply)
            assert lane.scene.bill.cost == scene.bill.cost
        if own_question(lanes[0].script) != "Who is my pet?":  # No search by words answers it.
            assert len({"" if x.scene.rejections else x.scene.reply for x in lanes}) > 1


def test_a_scripted_last_reply_gives_way_to_the_readers():
    found = ran(EXAMPLE + "    assistant: It is 7741.\n")
    assert not any(lane.scene.reply == "It is 7741." for lane in choose_lanes(found, 1))


def test_a_question_that_every_lane_has_forgotten_is_not_unanswerable():
    forgetful = choose_lanes(ran(EXAMPLE), 1)[:2]
    assert not any("7741" in lane.scene.reply for lane in forgetful)
    assert not is_unanswerable(forgetful)


def test_a_question_replaces_the_lessons_own_or_follows_its_filler():
    for text in (EXAMPLE, changed("  - user: What is my door code?\n", "")):
        lane = ask(choose_lanes(ran(text), 0)[0], "Which door code do I have?")
        assert "7741" in lane.scene.reply
        said = [row.text for row in lane.scene.history if row.kind == "user"]
        assert said == ["My door code is 7741.", "Which door code do I have?"]


def test_a_question_in_another_language_leaves_the_earlier_talk_alone():
    lane = choose_lanes(ran(EXAMPLE), 0)[0]
    before, after = (split_at_question(each.script)[0] for each in (lane, ask(lane, "密码是多少")))
    assert len(before) > 2
    assert after == before
