import re
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest

from memory_core import Memory, quoting_reader
from memory_core.scenarios.lessons.claims import NUMBERS, TEXTS
from memory_core.scenarios.lessons.lesson import READER_WORDS
from memory_core.scenarios.lessons.reading import read_lesson, shipped_files
from memory_core.scenarios.lessons.running import run
from memory_core.ui.learn.pictures import picture_html
from tests.lessons.example import DOCS

each_lesson = pytest.mark.parametrize("name", shipped_files())


@cache
def shipped(name):
    return run(read_lesson(shipped_files()[name], name))


@each_lesson
def test_its_claims_are_true(name):
    assert shipped(name).falsehoods == ()


@each_lesson
def test_the_engine_would_refute_any_other_answer(name):
    lesson = shipped(name).lesson
    figures = shipped(name).outcomes[lesson.start].figures
    true = [all(claim.is_true(figures) for claim in each.true_if) for each in lesson.choices]
    assert true == [index == lesson.answer for index in range(len(true))]
    assert run(replace(lesson, answer=(lesson.answer + 1) % len(true))).falsehoods


@each_lesson
def test_no_figure_is_typed_into_its_texts(name):
    lesson = shipped(name).lesson
    texts = [*lesson.idea, lesson.question, lesson.reveal, lesson.takeaway]
    texts += [each.text for each in lesson.choices] + [each.note for each in lesson.options]
    assert [text for text in texts if re.search(r"\d", text)] == []


@each_lesson
def test_each_setting_has_its_own_label_and_a_visible_effect(name):
    found = shipped(name)
    pairs = list(zip(found.lesson.options, found.outcomes, strict=True))
    assert len({outcome.fill(option.label) for option, outcome in pairs}) == len(pairs)
    pictures = [picture_html(found, "try", setting) for setting in range(len(pairs))]
    assert all(one != other for one, other in pairwise(pictures))
    for option, outcome in pairs:
        assert "{" not in outcome.fill(option.note)
        assert outcome.fill(option.note)


@each_lesson
def test_the_picture_gives_nothing_away_before_the_reveal(name):
    found = shipped(name)
    telling = re.compile(r"ln-(left|not_sent|in_\w+|was_recalled|block|fault|size|cached)|\$\d")
    covered = picture_html(found, "predict", found.lesson.start)
    assert telling.search(picture_html(found, "reveal", found.lesson.start))
    assert not telling.search(covered)
    assert not any(phrase in covered for phrase in READER_WORDS.values())


def test_figures_are_those_of_a_real_conversation():
    found = shipped("2-history.yaml")
    script = found.lesson.options[found.lesson.start].scripts[0]
    with Memory(policy=script.policy) as memory:
        chat = memory.conversation("klaus")
        for say in (move.action for move in script.moves[:-1]):
            chat.send(say.user, lambda _, say=say: say.assistant)
        prompt = chat.prompt(script.moves[-1].action.user)
        left_at = chat.evictions()[2].turn
    figures = found.outcomes[found.lesson.start].figures
    assert (figures["a.tokens"], figures["a.messages"]) == (prompt.tokens, len(prompt.messages))
    assert (figures["a.left_at"], figures["a.reply"]) == (left_at, quoting_reader(prompt.messages))


def test_the_bars_add_up_to_the_bill_and_a_sliding_window_loses_its_cache():
    kept, sliding = (scene.bill for scene in shipped("9-cost.yaml").outcomes[0].scenes)
    for bill in (kept, sliding):
        assert sum(bar.tokens for bar in bill.bars) == bill.tokens
        assert sum(bar.cached for bar in bill.bars) == bill.cached
        paid = bill.tokens - 0.9 * bill.cached
        assert bill.cost == pytest.approx(1000 * paid * 1.25 / 1e6)
    assert kept.bars[-1].cached > 0.9 * kept.bars[-1].tokens
    full = next(n for n, bar in enumerate(sliding.bars) if bar.tokens < kept.bars[n].tokens)
    assert not any(bar.cached for bar in sliding.bars[full:])


def test_the_cost_has_one_scale_and_the_tiny_window_is_cheapest():
    found = shipped("9-cost.yaml")
    pictures = [picture_html(found, "try", setting) for setting in range(3)]
    assert len({re.search(r'ln-track"><i style="(.*?)"', each)[1] for each in pictures}) == 1
    costs = [each.figures["b.cost"] for each in found.outcomes]
    assert min(costs) == costs[-1]


def test_an_idea_s_picture_shows_the_idea():
    assert "left after turn" in picture_html(shipped("2-history.yaml"), "idea", 1)
    assert "messages + Summary" in picture_html(shipped("6-summaries.yaml"), "idea", 1)


def test_tokens_are_not_shown_before_the_lesson_that_explains_them():
    for name in ("1-no-memory.yaml", "2-history.yaml"):
        assert not re.search("token|ln-marks", picture_html(shipped(name), "try", 0))


def test_a_shortened_message_says_what_is_left_of_it_from_the_reveal_on():
    found = shipped("10-eviction.yaml")
    scene = found.outcomes[0].scenes[1]
    [whole], [sent] = ([r for r in rows if r.is_watched] for rows in (scene.history, scene.prompt))
    assert sent.tokens < whole.tokens
    assert f"shortened to {sent.tokens} tokens" in picture_html(found, "reveal", 0)
    assert "shortened" not in picture_html(found, "predict", 0)


def test_a_covered_question_shows_from_the_reveal_on():
    found = shipped("6-summaries.yaml")
    assert "How was the box?" not in picture_html(found, "predict", 1)
    assert "How was the box?" in picture_html(found, "reveal", 1)


def test_the_outline_follows_the_question():
    found = shipped("7-recall.yaml")
    watched = [[r.text for r in each.scenes[0].history if r.is_watched] for each in found.outcomes]
    assert watched[1:] == [["My dog is called Biscuit."], ["My door code is 7741."]]
    assert not any("pet" in row.text.split() for row in found.outcomes[0].scenes[0].history[:-1])


def test_a_conversation_is_named_again_after_a_restart():
    for outcome in shipped("8-users.yaml").outcomes:
        kinds = [row.kind for row in outcome.scenes[0].history]
        assert kinds[kinds.index("event") + 1] == "conversation"


def test_a_profile_is_traced_to_its_owner_s_message_alone():
    [scene] = shipped("8-users.yaml").outcomes[-1].scenes
    assert [row.text for row in scene.history if row.state == "in_profile"] == ["My name is Klaus."]
    assert [row.kind for row in scene.prompt] == ["profile", "user"]


def test_the_docs_name_every_lesson_and_figure():
    titles = [f"{n}. {shipped(name).lesson.title}" for n, name in enumerate(shipped_files(), 1)]
    assert re.findall(r"\| (\d+\. [^|]+) \|", DOCS) == titles
    figures = shipped("1-no-memory.yaml").outcomes[0].figures
    assert set(figures) == {"setting", *(f"a.{name}" for name in (*NUMBERS, *TEXTS))}
    assert [name for name in (*NUMBERS, *TEXTS) if f"`{name}`" not in DOCS] == []


def meters(name, setting):
    """Return the widths of each lane's frame (None without one) and bar, as shares of the panel."""
    picture = picture_html(shipped(name), "try", setting)
    pattern = (
        r'(?:ln-room" style="width:([\d.]+)%"></div><div class=")?ln-used" style="width:(.*?)%'
    )
    return [
        (float(frame) / 100 if frame else None, float(bar) / 100)
        for frame, bar in re.findall(pattern, picture)
    ]


@pytest.mark.parametrize("name", ["4-system.yaml", "6-summaries.yaml", "7-recall.yaml"])
def test_a_token_bar_is_full_at_its_printed_limit(name):
    for setting, outcome in enumerate(shipped(name).outcomes):
        share = outcome.figures["a.tokens"] / outcome.figures["a.limit"]
        assert meters(name, setting) == [(1, pytest.approx(share, abs=0.001))]


def test_bars_side_by_side_share_a_scale_in_the_unit_of_their_limits():
    figures = shipped("3-tokens.yaml").outcomes[2].figures
    (no_frame, whole), (frame, bar) = meters("3-tokens.yaml", 2)
    assert (no_frame, whole) == (None, 1)
    assert frame == pytest.approx(500 / figures["a.tokens"], abs=0.001)
    assert bar == pytest.approx(figures["b.tokens"] / figures["a.tokens"], abs=0.001)
    assert meters("5-tools.yaml", 1) == [(1, 1), (1, 0.5)]
