import pytest
from markupsafe import Markup

from memory_core.ui.common.bubbles import text_bubble
from memory_core.ui.common.html import join_html, note, one_line

TEXT = "{{ 7 * 7 }} {% raw %} <b>\"'&\n  indented \0 \ud800"
SHOWN = "{{ 7 * 7 }} {% raw %} &lt;b&gt;&quot;&#x27;&amp;\n  indented ␀ \ufffd"


@pytest.mark.parametrize("render", [note, one_line, lambda text: text_bubble("user", text)])
def test_text_runs_neither_as_a_template_nor_as_html_and_keeps_its_spacing(render):
    assert f">{SHOWN}</div>" in render(TEXT)


def test_text_cannot_leave_an_attribute():
    assert f'title="{SHOWN}">' in one_line("A title", TEXT)


def test_only_markup_passes_as_html():
    assert join_html([Markup("<br>"), "<br>"]) == "<br>&lt;br&gt;"


def test_a_templates_own_line_breaks_do_not_show_in_a_bubble():
    assert '<div class="ml-text">Hello</div></div>' in text_bubble("user", "Hello")
    assert "\n" not in text_bubble("user", "Hello", "1 token", tags=["new"], why="Because.")
