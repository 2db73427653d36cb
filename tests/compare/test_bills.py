"""Prices by a model's name, and calibration by reported usage, on invented providers."""

import json
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from memory_core import Memory
from memory_core.analysis.compare.bills import bills_of, cost_sentences
from memory_core.analysis.compare.catalogue import find_tariff, model_names, tariff_named
from memory_core.analysis.compare.conversations import prepare_conversation
from memory_core.analysis.compare.costs import Terms, cost_of, traffic_of
from memory_core.analysis.compare.tariffs import Tariff, Tier
from memory_core.analysis.compare.terms import terms_for
from memory_core.analysis.replay import play_script
from memory_core.calls import LoggedCall
from memory_core.counting import DEFAULT_COUNTER
from memory_core.engine import snapshot
from memory_core.errors import InvalidInput
from memory_core.hosting.settings import load_settings, save_settings
from memory_core.transcripts import ReportedUsage, Transcript
from tests.compare.conftest import compared, sized
from tests.compare.test_cache import ANTHROPIC, MINUTE, WORDS, chat

CLAUDE = "claude-sonnet-4-5"
USER, REPLY = sized("user", 400), sized("assistant", 100, "bread")


def prepared(*sources):
    sources = (Transcript("", each) if isinstance(each, list) else each for each in sources)
    return [prepare_conversation("", "", each, DEFAULT_COUNTER) for each in sources]


def cost(conversations, terms, spec="keep-all"):
    traffic = [traffic_of(x, play_script(x.script, spec), spec, terms.rules) for x in conversations]
    return cost_of(traffic, terms)


def billed(steps=20, factor=1.3, unseen=2000, misses=(), most=10**9, model=CLAUDE):
    """Make a run as Anthropic would bill it, whose cache misses at the given steps."""
    usage, before = {}, 0
    for step in range(steps):
        tokens = round(min(403 + 500 * step, most) * factor) + unseen
        cached = 0 if step in misses else before
        dollars = (cached * 0.1 + (tokens - cached) * 1.25) * 3 / 1e6
        usage[2 * step + 1] = ReportedUsage(
            model, tokens, cached, tokens - cached, 1, None, dollars
        )
        before = tokens
    return Transcript("", [USER, REPLY] * steps, usage=usage)


def with_usage(run, **changes):
    return replace(run, usage={seq: each._replace(**changes) for seq, each in run.usage.items()})


def said(conversations, **given):
    return " ".join(cost_sentences(conversations, terms_for(conversations, **given)))


@pytest.mark.parametrize(("factor", "unseen"), [(1.3, 2000), (1.3, 0), (1, 9000), (0.9, 1200)])
def test_what_the_file_lacks_is_told_from_the_factor(factor, unseen):
    terms = terms_for(prepared(billed(factor=factor, unseen=unseen)))
    assert terms.factor == pytest.approx(factor, abs=0.002)
    assert terms.unseen == pytest.approx(unseen, abs=2)


def test_one_short_call_does_not_make_a_huge_factor():
    terms = terms_for(prepared(billed(steps=1, factor=1, unseen=8000)))
    assert (terms.factor, terms.unseen, terms.measured.miss_rate) == (1, 8000, None)


def test_calibration_holds_on_runs_that_it_has_not_seen():
    rng = random.Random(0)
    runs = [billed(30, misses={n for n in range(30) if rng.random() < 0.2}) for _ in range(24)]
    terms, others = terms_for(prepared(*runs[:12])), prepared(*runs[12:])
    bill = sum(usage.prompt_dollars for run in runs[12:] for usage in run.usage.values())
    assert terms.miss_rate == pytest.approx(0.2, abs=0.06)
    assert cost(others, terms).dollars == pytest.approx(bill, rel=0.1)
    assert cost(others, replace(terms, miss_rate=0)).dollars < 0.6 * bill


def test_a_cache_that_expired_is_not_counted_as_missing():
    run = billed(misses={10})
    usage = {
        seq: each._replace(micros=(1 + (seq > 20) * 6) * MINUTE) for seq, each in run.usage.items()
    }
    assert terms_for(prepared(run)).miss_rate > 0.04
    assert terms_for(prepared(replace(run, usage=usage))).miss_rate < 0.002


def test_an_application_that_sets_no_breakpoints_pays_for_no_writes():
    runs = prepared(with_usage(billed(), cached_tokens=0, written_tokens=None))
    found = cost(runs, terms_for(runs))
    assert found.dollars == pytest.approx(found.uncached_dollars)


def test_calls_after_the_application_began_to_evict_do_not_calibrate():
    runs = prepared(billed(steps=40, most=5000))
    assert terms_for(runs).factor == pytest.approx(1.3, abs=0.03)
    assert "with less than the whole history" in said(runs)


def test_one_model_under_two_names_calibrates_and_another_model_does_not():
    runs = prepared(billed(), billed(model="anthropic/claude-sonnet-4.5"), billed(5, 2, model="o3"))
    terms = terms_for(runs)
    assert (terms.factor, bills_of(runs, terms).calls) == (1.3, 40)


def test_a_logs_usage_calibrates_too():
    logged = LoggedCall(1, (0,), None, {"model": "claude-sonnet-4", "input_tokens": 150})
    terms = terms_for(prepared(Transcript("", [sized("user", 97), REPLY], calls=[logged])))
    assert (terms.factor, terms.tariff.name) == (1.5, "claude-sonnet-4-0")


def test_a_stored_reply_keeps_the_usage_in_its_attributes():
    stored = Memory().conversation("c")
    stored.add(USER, REPLY | {"attributes": {"model": CLAUDE, "usage": {"input_tokens": 806}}})
    terms = terms_for(prepared(snapshot(stored)))
    assert (terms.factor, terms.tariff.name) == (2, CLAUDE)


def test_what_was_reported_stands_beside_what_is_simulated():
    runs = prepared(billed(misses={5, 15}))
    bills = bills_of(runs, terms_for(runs))
    assert bills.reported.dollars == pytest.approx(bills.recorded_dollars)
    assert bills.simulated == pytest.approx(bills.reported, rel=0.01)
    assert bills_of(runs, terms_for(runs, miss_rate=0)).simulated.dollars < bills.reported.dollars
    assert f"Reported for 20 calls: {bills.reported.tokens:,} prompt tokens" in said(runs)
    assert "not calibrated" not in said(runs)
    assert "As you set it, its cache misses 50%" in said(runs, miss_rate=0.5)
    assert f"The conversations' model is {CLAUDE}" in said(runs, model="gpt-4o")


def test_without_usage_a_miss_rate_is_assumed_and_said_to_be():
    runs = prepared(chat(1000, 3))
    terms = terms_for(runs)
    assert (terms.miss_rate, terms.context_limit, bills_of(runs, terms)) == (0.1, None, None)
    assert cost(runs, terms).cached_tokens == round(0.9 * (1024 + 1280))
    assert "not calibrated" in said(runs)
    assert "not calibrated" in said(prepared(with_usage(billed(), cached_tokens=None)))


def test_a_model_without_prices_is_named_and_still_calibrates():
    runs = prepared(billed(model="my-own-model"))
    assert terms_for(runs).factor == 1.3
    assert "my-own-model, has no listed prices" in said(runs)


def test_the_context_limit_is_the_models_and_in_its_tokens():
    assert terms_for(prepared(billed())).context_limit == 200_000
    assert terms_for(prepared(billed(unseen=300_000))).context_limit is None
    assert terms_for([], model="gpt-4o").context_limit == 128_000
    assert terms_for([], model="anthropic").context_limit is None
    # The prompts are 1,103, 1,303 and 1,503 of ours: 2,706, 3,106 and 3,506 of the model's.
    found = compared(chat(1000, 3), "keep-all", factor=2, unseen=500, context_limit=3105)
    assert found.rows[0].problems == {"over_context": 2}


def test_a_tier_applies_to_each_prompt_that_passes_it():
    tiered = Tariff("m", "none", 128, 1, 1, 1, 1, 1024, 5, (Tier(2606, 3),))
    found = cost(prepared(chat(1000, 3)), Terms(tiered, factor=2))
    assert found.dollars == pytest.approx((2206 + 2606 + 3006 * 3) / 1e6)


def short_chat(word, system="apple"):
    return [sized("system", 3000, system), sized("user", 50, word), REPLY]


@pytest.mark.parametrize(("model", "each"), [("gpt-5", 2944), (CLAUDE, 3000), ("gpt-5.6", 0)])
def test_an_opening_that_conversations_share_is_warm(model, each):
    runs = prepared(*map(short_chat, WORDS[:3]), short_chat("dog", system="fire"))
    assert cost(runs, terms_for(runs, model=model, miss_rate=0)).cached_tokens == 3 * each
    assert cost(runs[:1], terms_for(runs[:1], model=model)).cached_tokens == 0


def test_what_the_file_lacks_is_cached_and_paid_for():
    runs, terms = prepared(chat(100, 2)), Terms(ANTHROPIC, unseen=2000)
    assert cost(runs, terms).dollars == pytest.approx((2400 * 1.25 + 220 + 6) * 3 / 1e6)
    assert cost(runs, terms).cached_tokens < 606


@pytest.mark.parametrize(
    ("model", "minutes", "cached"),
    [("gpt-5.5", 600, 1024), ("gpt-5.5", 1500, 0), ("gpt-5.6", 30, 1100), ("gpt-5.6", 31, 0)],
)
def test_openais_cache_lasts_a_day_or_from_gpt_5_6_half_an_hour(model, minutes, cached):
    times = [0, 0, 0, minutes * MINUTE, minutes * MINUTE]
    runs = prepared(Transcript("", chat(1000, 2), times=times))
    assert cost(runs, terms_for(runs, model=model, miss_rate=0)).cached_tokens == cached


def test_from_gpt_5_6_an_eviction_loses_the_system_message_too():
    runs, tariff = prepared(chat(1300, 3)), tariff_named("gpt-5.6")
    found = cost(runs, Terms(tariff), "window:max_messages=4")
    assert found.cached_tokens == 1400
    assert found.dollars == pytest.approx((140 + 3200 * 1.25 + 9) * tariff.input_price / 1e6)


@pytest.mark.parametrize(
    ("name", "listed", "caching"),
    [
        ("google/gemini-3-pro-preview", "gemini-3-pro-preview", "prefix"),
        ("anthropic/claude-sonnet-4.5", CLAUDE, "breakpoints"),
        (" GPT-4o-mini-2024-07-18", "gpt-4o-mini", "prefix"),
        ("gpt-6-sol", "gpt-6-sol", "whole"),
        ("gpt-4", "gpt-4", "none"),
        ("OpenAI", "gpt-5", "prefix"),
    ],
)
def test_a_model_is_found_as_apis_and_gateways_name_it(name, listed, caching):
    tariff = tariff_named(name)
    assert (tariff.name, tariff.caching) == (listed, caching)


def test_a_tariffs_own_name_finds_it_again():
    for name in (*model_names(), "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "azure/gpt-4o"):
        assert tariff_named(tariff_named(name).name) == find_tariff(name)


def test_an_unknown_name_gets_suggestions():
    with pytest.raises(
        InvalidInput, match=f"no prices for 'claud-sonet-4-5'. Did you mean {CLAUDE}"
    ):
        tariff_named("claud-sonet-4-5")


def test_looking_up_prices_opens_no_socket_and_starts_no_updater():
    program = (
        "import sys, threading\n"
        "def refuse(event, _):\n"
        "    assert not event.startswith('socket.'), event\n"
        "from memory_core.analysis.compare import catalogue\n"
        "assert 'genai_prices' not in sys.modules\n"
        "sys.addaudithook(refuse)\n"
        "assert catalogue.model_names() and threading.active_count() == 1\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_prices_saved_under_a_vendors_name_still_apply(tmp_path):
    values = {"output_price": 10, "cached_price": 0.1, "cache_minutes": 5}
    prices = {"OpenAI": values | {"input_price": 7}, "Anthropic": {"input_price": 3}}
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"prices": prices | {"x": 1, "y": {"input_price": -1}}}))
    settings = load_settings(path)
    assert settings.price_edits == (("gpt-5", "input_price", 7),)
    save_settings(settings, path)
    saved = load_settings(path).price_edits
    assert terms_for([], saved=saved).tariff.input_price == 7
    assert terms_for([], saved=saved, model="anthropic").tariff.input_price == 3
