"""Each figure is worked out by hand from the provider's published rules."""

import json
from dataclasses import replace
from itertools import takewhile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.texts import messages as filler
from memory_core import Memory
from memory_core.analysis.compare.advice import sliding_note
from memory_core.analysis.compare.costs import traffic_of
from memory_core.analysis.compare.tariffs import Tariff
from memory_core.analysis.prefixes import Layouts, shared_messages
from memory_core.calls import Altered, LoggedCall
from memory_core.counting import make_counter
from memory_core.engine import snapshot
from memory_core.errors import InvalidInput
from memory_core.transcripts import Transcript
from tests.compare.conftest import compared, sized
from tests.talk import TOOLS, any_messages, call, extended_specs, result, window_specs

MINUTE = 60_000_000
OPENAI = Tariff("OpenAI", "prefix", 128, 1.25, 10, 0.1, 1, 1024, 5)
ANTHROPIC = Tariff("Anthropic", "breakpoints", 0, 3, 15, 0.1, 1.25, 1024, 5)
WORDS = ("apple", "bread", "chair", "dog", "earth", "fire", "glass", "house", "ice", "juice")


def chat(system, turns, each=100):
    roles = ("user", "assistant") * turns
    return [sized("system", system), *(sized(r, each, WORDS[n]) for n, r in enumerate(roles))]


def usage(comparison, row=0, minutes=5):
    """Return OpenAI's cached tokens, and Anthropic's cached and written tokens."""
    spec, study = comparison.rows[row].spec, comparison.study
    rules = [replace(each, cache_minutes=minutes).rules(1) for each in (OPENAI, ANTHROPIC)]
    past = study.past(0, spec)
    [openai], [anthropic] = (traffic_of(study.conversations[0], past, spec, x).usage for x in rules)
    return openai.cached, anthropic.cached, anthropic.written


def test_a_growing_prompt_is_cached_in_steps_of_128_or_up_to_its_breakpoint():
    # The prompts' messages are 1,100, 1,300 and 1,500 tokens, and each prompt has 3 more.
    found = compared(chat(1000, 3), "keep-all")
    assert found.rows[0].input_tokens == 3909
    assert usage(found) == (1024 + 1280, 1100 + 1300, 1100 + 200 + 200)
    openai, anthropic = (
        compared(chat(1000, 3), "keep-all", tariff=each).rows[0].cost
        for each in (OPENAI, ANTHROPIC)
    )
    assert openai.dollars == pytest.approx((3909 - 2304 + 230.4) * 1.25 / 1e6)
    assert openai.uncached_dollars == pytest.approx(3909 * 1.25 / 1e6)
    assert anthropic.dollars == pytest.approx((9 + 240 + 1500 * 1.25) * 3 / 1e6)


@pytest.mark.parametrize(("system", "cached"), [(923, 0), (924, 1024), (1051, 1024), (1052, 1152)])
def test_openai_caches_from_1024_tokens_on(system, cached):
    assert usage(compared(chat(system, 2), "keep-all"))[0] == cached


def test_anthropic_neither_reads_nor_writes_a_short_prompt():
    assert usage(compared(chat(500, 3), "keep-all")) == (0, 0, 0)


def test_a_sliding_window_keeps_only_its_system_message_cached():
    # Steps 2 and 3 hold 1,600 tokens. Step 2 extends step 1, and step 3 has lost turn 1.
    found = compared(chat(1300, 3), "window:max_messages=4")
    assert usage(found, 1) == (1280 + 1280, 1400 + 1300, 1400 + 200 + 300)


@pytest.mark.parametrize(("pause", "is_warm"), [(5, True), (6, False)])
def test_the_cache_expires_by_the_messages_times(pause, is_warm):
    times = [0, 0, MINUTE, pause * MINUTE, pause * MINUTE]
    found = compared([Transcript("", chat(1000, 2), times=times)], "keep-all")
    assert usage(found) == ((1024, 1100, 1300) if is_warm else (0, 0, 2400))


def test_each_use_keeps_the_cache_alive_and_its_life_can_be_edited():
    times = [0, *(turn * 4 * MINUTE for turn in range(3) for _ in range(2))]
    timed = [Transcript("", chat(1000, 3), times=times)]
    assert usage(compared(timed, "keep-all"))[0] == 1024 + 1280
    assert usage(compared(timed, "keep-all"), minutes=3)[0] == 0


def test_anthropic_looks_back_only_20_blocks_from_a_breakpoint():
    def after(calls):
        ids = [f"c{number}" for number in range(calls)]
        messages = [*chat(1100, 1)[:2], call(*ids), *map(result, ids), sized("assistant", 10)]
        return usage(compared(messages, "keep-all"))[1]

    # Beyond that, only the breakpoint after the system message is found again.
    assert (after(18), after(19)) == (1200, 1100)


def test_openai_matches_into_a_message_that_ends_differently():
    long = " ".join(["apple"] * 1200)
    history = [{"role": "system", "content": long}, *chat(10, 2)[1:]]
    sent = [
        Altered({"role": "system", "content": f"{long} at {hour}"}, "context", 0) for hour in "89"
    ]
    calls = [LoggedCall(2, (sent[0], 1), None, {}), LoggedCall(4, (sent[1], 1, 2, 3), None, {})]
    found = compared([Transcript("", history, calls=calls)], "keep-all")
    assert usage(found, -1)[:2] == (1152, 0)


def test_tool_definitions_count_and_are_part_of_the_prefix():
    bare, armed = (compared(chat(1000, 2), "keep-all", tools=x).rows[0] for x in (None, TOOLS * 4))
    tools = (armed.input_tokens - bare.input_tokens) // 2
    assert 52 < tools < 180
    assert (bare.cost.cached_tokens, armed.cost.cached_tokens) == (1024, 1152)
    assert usage(compared(chat(1000, 2), "keep-all", tools=TOOLS * 4))[1] == 1100 + tools


def test_a_factor_scales_the_money_and_the_shortest_prefix():
    # 600 of ours are 1,200 of the model's, of which 1,152 are cached: 576 of ours.
    row = compared(chat(500, 2), "keep-all", factor=2).rows[0]
    assert (row.input_tokens, row.cost.cached_tokens) == (1406, 576)
    assert row.cost.uncached_dollars == pytest.approx(2 * 1406 * 1.25 / 1e6)


def test_evicting_in_batches_costs_at_most_three_tenths_of_sliding():
    specs = "window:max_tokens=8000", "window:max_tokens=8000,evict_to=0.75"
    _, sliding, batched = compared(filler(1000, "English"), *specs).rows
    assert batched.relative_cost / sliding.relative_cost <= 0.3


def test_it_says_so_when_sliding_costs_more_than_keeping_everything():
    found = compared(filler(120, "English"), "window:max_tokens=2000")
    assert found.rows[1].relative_cost > 2
    assert "Sliding window · 2,000 tokens sends" in sliding_note(found.rows, found.terms)
    cheap = compared(filler(120, "English"), "window:max_tokens=200")
    assert sliding_note(cheap.rows, cheap.terms) == ""


@pytest.mark.parametrize("price", [-1, float("nan"), "1"])
def test_a_price_that_is_no_amount_is_refused(price):
    with pytest.raises(InvalidInput, match="The cached price takes a number from 0 up"):
        OPENAI.edited({"cached_price": price})


def test_a_cached_price_in_dollars_is_not_taken_for_a_share():
    with pytest.raises(InvalidInput, match="is a share of the input price"):
        OPENAI.edited({"cached_price": 5})


@settings(max_examples=60)
@given(any_messages, st.one_of(window_specs, extended_specs))
def test_layouts_agree_with_the_prompts_put_together(messages, spec):
    conversation = Memory(policy=spec).conversation("c")
    conversation.add(messages)
    past, count = snapshot(conversation), make_counter("o200k_base").message
    layouts = Layouts(past.messages)
    for before, step in zip(past.steps, past.steps[1:], strict=False):
        sent = [[json.dumps(m) for m in each.prompt.contents()] for each in (before, step)]
        alike = [
            json.loads(a) for a, _ in takewhile(lambda x: x[0] == x[1], zip(*sent, strict=False))
        ]
        layout = layouts.of(step)
        assert layout.breakpoints[-1] == (len(sent[1]), step.prompt.tokens - 3)
        size, tokens = shared_messages(layouts, layout, layouts.of(before))
        # Other messages with the very same words can be recalled, which is not seen as alike.
        assert size == len(alike) or (size < len(alike) and step.prompt.recalled)
        assert tokens == sum(map(count, alike[:size]))


@pytest.mark.parametrize("tools", [None, TOOLS])
@pytest.mark.parametrize(
    "spec",
    [
        "window:max_tokens=9000,mask_tools_after=1",
        "window:max_tokens=1500,evict_to=0.75,mask_tools_after=4",
        "window:max_tokens=9000,mask_tools_after=20",
        "random:max_tokens=2500,mask_tools_after=3",
        "ranked:max_tokens=2500",
        "summary:max_tokens=1500,mask_tools_after=2",
    ],
)
def test_a_layout_built_on_the_one_before_is_the_prompt_put_together(spec, tools):
    messages = [sized("system", 20)]
    for number in range(90):
        messages += [sized("user", 10, WORDS[number % 7])] if number % 40 == 0 else []
        messages += [call(f"c{number}"), result(f"c{number}", f"{WORDS[number % 10]} " * 60)]
    conversation = Memory(policy=spec).conversation("c")
    conversation.add(messages, tools=tools)
    past = snapshot(conversation)
    layouts = Layouts(past.messages)
    before = layouts.of(past.steps[0])
    for step in past.steps[1:]:
        layout = layouts.of(step, before)
        assert layout.breakpoints == layouts.of(step).breakpoints
        assert shared_messages(layouts, layout, layouts.of(step)) == layout.breakpoints[-1]
        pairs = zip(before.step.prompt.contents(), step.prompt.contents(), strict=False)
        alike = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        assert shared_messages(layouts, layout, before)[0] == alike + bool(tools)
        before = layout
