"""How Inspect tells a rewritten text from a message that lost only its reasoning."""

import pytest

from memory_core.analysis.timeline import Timeline
from memory_core.ui.inspect.prompt_panel import prompt_html
from memory_core.ui.inspect.view import summary
from tests.talk import assistant, user
from tests.transcripts.call_logs.logs import only, past, row

TEXT = "The tent sleeps four. " * 10 + "It weighs three kilograms."
THINKING = {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"}


def inspected(reply, later):
    """The reply is sent back whole once, and then as `later`."""
    one, two, three = user("How big?"), user("And the price?"), user("Thanks.")
    price = assistant("Ninety euros.")
    rows = row([one], reply), row([one, reply, two], price)
    timeline = Timeline(past(only(*rows, row([one, later, two, price, three], "Bye."))))
    moment = timeline.moments[-1]
    return timeline.edited_seqs(moment), summary(timeline), prompt_html(timeline, moment, ())


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ({"reasoning_content": "Look it up."}, "Its reasoning was not sent."),
        ({"content": [THINKING, {"type": "text", "text": TEXT}]}, "Its reasoning was not sent."),
        ({"name": "clerk"}, "other fields differ"),
    ],
)
def test_a_reply_with_the_same_text_is_not_rewritten(more, why):
    edited, figures, html = inspected(assistant(TEXT) | more, assistant(TEXT))
    assert edited == set()
    assert why in html
    assert "rewritten" not in figures + html
    assert "The history has" not in html


def test_a_rewritten_reply_is_quoted_where_it_differs():
    reply = assistant(TEXT) | {"reasoning_content": "Look it up."}
    edited, figures, html = inspected(reply, assistant(TEXT[:220]))
    assert edited == {1}
    assert "1 rewritten" in figures
    assert "It weighs three kilograms.”" in html
