"""The pages as on a slow machine, where every stage of the work shows its bar."""

import pytest

from memory_core.ui import progress
from tests.pages.conftest import visit, words
from tests.talk import told, turns


@pytest.mark.parametrize(
    ("page", "params", "answer"),
    [
        ("compare", {"policy": "window"}, "facts"),
        ("inspect", {"policy": "window:max_messages=2", "find": "48213"}, "keeps it to the end"),
    ],
)
def test_one_slow_stage_may_follow_another(memory, monkeypatch, page, params, answer):
    monkeypatch.setattr(progress, "_PAUSE_SECONDS", 0)
    memory.conversation("c").add(*told("My order is 48213."), *turns(5))
    app = visit(page, conversation="c", **params)
    assert not app.error
    assert answer in words(app)
