import sys
from pathlib import Path

import pytest

from memory_core import InvalidInput, Memory
from memory_core.policies.spec import in_words, parse_spec, spec_of
from tests.talk import chat_under, held, turns


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("window:max_tokens=0", "max_tokens takes a whole number from 1 up, not '0'"),
        ("window:max_tokens=-5", "max_tokens takes a whole number"),
        ("window:max_tokens=2k", "max_tokens takes a whole number from 1 up, not '2k'"),
        ("window:max_tokens=", "max_tokens takes"),
        ("window:max_token=5", "no parameter 'max_token' (did you mean max_tokens?)"),
        ("window:max_tokens=5,max_tokens=6", "gives max_tokens twice"),
        ("window:evict_to=nan", "evict_to takes a share"),
        ("window:evict_to=75", "evict_to takes a share"),
        ("window:max_age=soon", "max_age takes a duration"),
        ("window:max_age=999999999999999w", "max_age takes a duration"),
        ("window:2000", "name:key=value"),
        ('window:max_age="1h', "cannot be read"),
        ("windows", "no policy 'windows' (did you mean window?)"),
        ("os.path:join=1", "no policy 'os.path'"),
        ("", "no policy ''"),
        ("keep-all:max_tokens=5", "no parameter 'max_tokens'"),
        ("langchain4j-messages:max_tokens=5", "no parameter 'max_tokens'"),
        ("langchain4j-tokens:system_first=maybe", "takes true or false"),
        ("langchain-trim:start_on=robot", "start_on takes human, ai"),
        ("langchain-trim:strategy=first,include_system=true", "only with strategy=last"),
        (2000, "A policy is a spec"),
    ],
)
def test_a_bad_spec_is_refused_by_name(spec, message):
    with pytest.raises(InvalidInput) as raised:
        Memory(policy=spec)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        (' window : max_age = "90m" , max_messages=4 ', "window:max_messages=4,max_age=90m"),
        ("window:max_age=999999999w", "window:max_age=6999999993d"),
        ("window:evict_to=1,keep_first=0", "window"),
        ('langchain-trim:end_on="human,tool"', "langchain-trim:end_on=human+tool"),
        ("langchain4j-tokens:system_first=True", "langchain4j-tokens:system_first=true"),
    ],
)
def test_a_spec_has_one_spelling_that_means_the_same(typed, canonical):
    assert spec_of(parse_spec(typed)) == canonical
    assert parse_spec(canonical) == parse_spec(typed)


def test_a_spec_in_words():
    assert in_words("window:max_tokens=2000,evict_to=0.75") == (
        "Sliding window · 2,000 tokens · evicts to 75%"
    )
    assert in_words("spring-ai") == "Spring AI 2 · 20 messages"


def test_a_limit_left_out_is_off():
    assert len(held(chat_under("window", turns(50, size=1000)))) == 100


def test_another_package_adds_a_policy_through_its_entry_point(tmp_path, monkeypatch):
    source = (Path(__file__).parents[2] / "docs/plugin/last_turns.py").read_text(encoding="utf-8")
    (tmp_path / "plugin.py").write_text(source, encoding="utf-8")
    info = tmp_path / "plugin-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n", encoding="utf-8")
    points = "[memory_core.policies]\nlast-turns = plugin:LastTurns\nbroken = plugin:Missing\n"
    (info / "entry_points.txt").write_text(points, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "plugin", raising=False)

    chat = chat_under("last-turns:turns=2", turns(3))
    assert held(chat) == [2, 3, 4, 5]
    assert chat.evictions()[0].explanation == "Left at turn 3: only the newest 2 turns may stay."
    with pytest.raises(InvalidInput, match="broken failed to load"):
        Memory(policy="broken")
