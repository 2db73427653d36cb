import io
import json

import pytest

from memory_core import Memory, quoting_reader
from memory_core.analysis.compare.conversations import prepare_conversation
from memory_core.analysis.compare.rows import Pricer
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.terms import terms_for
from memory_core.analysis.explore.exploration import Exploration
from memory_core.analysis.facts.presence import IN_ADDED_TEXT
from memory_core.analysis.lost_text import lost_to_edit, written_out
from memory_core.analysis.misses import needs_by_step
from memory_core.analysis.timeline import Timeline
from memory_core.counting import DEFAULT_COUNTER
from memory_core.edits import Edit, gap_mark, has_lost_text
from memory_core.engine import snapshot
from memory_core.messages import data_of
from memory_core.scenarios.transcripts import sample_bytes
from memory_core.transcripts import open_stream
from tests.talk import assistant, call, result, small_talk, system, told, user

SPECS = [
    *(f"{name}:max_tokens=3000" for name in ("window", "lru", "ranked", "clairvoyant", "hybrid")),
    "window:max_tokens=6000,mask_tools_after=2",
    "langchain-clear-tools:trigger=4000",
    "langchain-summary:trigger=6000",
    "langchain-trim:max_tokens=2000,allow_partial=true",
    "keep-all",
]


def explore(source):
    if isinstance(source, list):
        source = json.dumps(source).encode()
    if isinstance(source, bytes):
        (source,) = open_stream(io.BytesIO(source), "file")
    return Exploration(prepare_conversation("", "", source, DEFAULT_COUNTER))


@pytest.fixture(scope="module")
def run():
    return explore(sample_bytes("coding-agent"))


def fate_at(row, seq, step):
    return [fate for fate in row.fates[seq] if fate.step <= step][-1]


@pytest.mark.parametrize("spec", SPECS)
def test_a_row_shows_exactly_what_each_prompt_was_sent(run, spec):
    row, timeline = run.row(spec), Timeline(run.past(spec))
    for moment, step in zip(timeline.moments, row.steps, strict=True):
        fates = {seq: fate_at(row, seq, moment.index) for seq in range(moment.step.seq)}
        shown = {
            seq: fate[1:3] for seq, fate in fates.items() if fate.state in ("held", "shortened")
        }
        assert shown == {
            m.seq: ("shortened" if has_lost_text(m) else "held", m.tokens)
            for m in timeline.sent(moment)
        }
        recalled = {seq for seq, fate in fates.items() if fate.state == "recalled"}
        assert recalled == {hit.seq for hit in moment.step.record.recalled}
        assert sum(tokens for _, tokens in shown.values()) + sum(step.added.values()) == step.tokens
        assert all(fate.reason for fate in fates.values() if fate.state != "held")


@pytest.mark.parametrize("spec", SPECS[:4])
def test_misses_and_cost_are_those_of_compare(run, spec):
    terms = terms_for([run.conversation])
    row, study = run.row(spec), Study([run.conversation], terms.rules)
    compared = Pricer(study, terms).row(spec, study.trial(spec))
    assert row.misses == run.misses(spec) == compared.steps_with_miss > 0
    assert row.cost == compared.relative_cost
    measured = needs_by_step(Timeline(run.past(spec)))
    for step, outline, needs in zip(row.steps, run.outline.steps, measured, strict=True):
        places = zip(outline.needs, step.places, strict=True)
        assert [need for need, place in places if place is None] == needs.missed


@pytest.mark.parametrize("name", ["ranked", "clairvoyant"])
def test_striking_out_the_lost_text_leaves_what_was_sent(run, name):
    spec = f"{name}:max_tokens=3000"
    row, timeline, checked = run.row(spec), Timeline(run.past(spec)), set()
    for moment in timeline.moments:
        for sent in filter(has_lost_text, timeline.sent(moment)):
            text = run.outline.messages[sent.seq].text
            for start, stop in reversed(fate_at(row, sent.seq, moment.index).lost):
                text = text[:start] + gap_mark(text[start:stop]) + text[stop:]
            assert text == written_out(data_of(sent))
            checked.add(sent.kind)
    assert checked >= {"tool", "assistant"}


def test_a_call_is_written_out_without_escapes():
    arguments = {"path": "a.py", "edit": {"new": 'x = "1"\ny = 2'}, "lines": [3, 4]}
    assert written_out(call("1", arguments=json.dumps(arguments))) == (
        '→ look_up\npath: a.py\nedit.new: x = "1"\ny = 2\nlines.0: 3\nlines.1: 4'
    )
    assert written_out(call("1", arguments="{broken")) == "→ look_up\n{broken"


def test_a_masked_result_has_lost_all_its_text():
    assert lost_to_edit(result("1", "order 4711"), Edit(0, "mask", 0, 5)) == [(0, 10)]


ORDER = [
    system(),
    *told("My name is Ottilie, and my order is ZX-48213."),
    *small_talk(20),
    user("What was my order number?"),
    assistant("It is ZX-48213."),
]


@pytest.mark.parametrize(
    ("spec", "state", "place"),
    [
        ("keep-all", "held", 1),
        ("window:max_tokens=300", "evicted", None),
        ("summary:max_tokens=300", "summarised", IN_ADDED_TEXT),
        ("recall:max_tokens=300", "recalled", 1),
    ],
)
def test_a_row_says_where_it_has_a_needed_value(spec, state, place):
    row = explore(ORDER).row(spec)
    assert (row.fates[1][-1].state, row.steps[-1].places) == (state, [place])
    assert row.misses == (place is None)


def test_a_message_that_the_summary_does_not_quote_is_evicted():
    row = explore(ORDER).row("summary:max_tokens=300")
    assert row.fates[2][-1].state == "evicted"  # "Noted."


def test_a_message_is_used_until_the_last_step_that_answers_or_needs_it():
    outline = explore(ORDER).outline
    last = len(outline.steps) - 1
    assert [message.used_until for message in outline.messages[1:5]] == [last, 1, 1, 2]
    assert outline.messages[0].used_until >= last


def test_a_result_belongs_to_the_nearest_call_with_its_id():
    second = call("1")
    second["tool_calls"][0]["function"]["name"] = "cancel"
    messages = [user(), call("1"), result("1"), second, result("1"), assistant()]
    tools = [message.tool for message in explore(messages).outline.messages]
    assert tools == ["", "look_up", "look_up", "cancel", "cancel", ""]


def test_a_prompt_that_cannot_fit_misses_all_that_it_needs():
    last = explore(ORDER).row("window:max_tokens=5").steps[-1]
    assert (last.places, last.problems[0][0]) == ([None], "Could not fit")


def test_a_record_has_its_own_row_and_gives_the_budget():
    chat = Memory(policy="window:max_tokens=90").conversation("c")
    for message in ORDER[1:12:2]:
        chat.send(message["content"], quoting_reader)
    exploration = explore(snapshot(chat))
    assert exploration.usual_budget == 90
    row = exploration.row("as-observed")
    assert [step.tokens for step in row.steps] == [step.prompt.tokens for step in chat.steps()]


def test_a_short_run_opens_at_a_budget_that_its_last_step_fits():
    chat = Memory(policy="keep-all").conversation("c")
    chat.add(user("List the files."), call("a"), result("a", "notes.txt " * 40), assistant("One."))
    exploration = explore(snapshot(chat))
    assert exploration.row(f"window:max_tokens={exploration.usual_budget}").steps[-1].is_sent


def test_the_curves_reach_the_budget_at_which_nothing_is_missed(run):
    budgets = run.curve_budgets
    assert budgets[:2] == [min(budgets), max(budgets)]
    assert min(budgets) < run.usual_budget < max(budgets)
    assert run.misses(f"window:max_tokens={max(budgets)}") == 0
