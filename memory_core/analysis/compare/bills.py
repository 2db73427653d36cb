"""Set the usage that was reported beside the simulation, and say where the costs come from."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memory_core.analysis.compare.calibration import (
    Call,
    reported_calls,
    reported_model,
    simulated_calls,
)
from memory_core.analysis.compare.catalogue import find_tariff, price_source, tariff_named
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.rows import dollars
from memory_core.analysis.compare.tariffs import EDITABLE, Tariff, Usage
from memory_core.analysis.compare.terms import USUAL_MISS_RATE
from memory_core.messages import counted, excerpt

CACHING = {
    "prefix": "Its cache serves any repeated prefix.",
    "breakpoints": "Its cache serves a prefix up to a breakpoint, which your application must set.",
    "whole": "Without breakpoints of your own, its cache serves only a whole earlier prompt.",
    "none": "It has no price for cached tokens, so nothing is taken to be cached.",
}


class Bill(NamedTuple):
    """The prompts of some calls, in the model's tokens, at the terms' prices."""

    tokens: int
    cached_share: float
    dollars: float


class Bills(NamedTuple):
    """The same calls as they were reported and as they are simulated."""

    calls: int
    reported: Bill
    simulated: Bill
    recorded_dollars: float | None
    """What the file itself says that their prompts cost, if it does for every call."""


def bills_of(conversations: Sequence[PreparedConversation], terms: Terms) -> Bills | None:
    """Price the calls that have usage in both ways. None if there are none."""
    model, tariff, rules = reported_model(conversations), terms.tariff, terms.rules
    pairs = [
        pair
        for each in conversations
        for pair in simulated_calls(each, reported_calls(each, model), rules)
    ]
    if not pairs:
        return None
    missed = (usage.with_misses(terms.miss_rate) for _, usage in pairs)
    simulated = (Usage(*(terms.factor * count for count in usage)) for usage in missed)
    recorded = [call.usage.prompt_dollars for call, _ in pairs]
    return Bills(
        len(pairs),
        _bill((_as_reported(call, tariff) for call, _ in pairs), tariff),
        _bill(simulated, tariff),
        None if None in recorded else sum(filter(None, recorded)),
    )


def cost_sentences(conversations: Sequence[PreparedConversation], terms: Terms) -> list[str]:
    """Say where the costs come from: first how they stand to the bill, and then whose prices."""
    sentences = [
        _bills_sentence(conversations, terms),
        _calibration_sentence(terms),
        _prices_sentence(terms),
    ]
    if any(terms.warm) and terms.tariff.caching in ("prefix", "breakpoints"):
        sentences[-1] += " A system prompt and tools that conversations share are taken as cached."
    return [sentence for sentence in sentences if sentence]


def _as_reported(call: Call, tariff: Tariff) -> Usage:
    cached, written = min(call.usage.cached_tokens or 0, call.theirs), call.usage.written_tokens
    if written is None:  # A log does not keep it. What a cache in use did not serve, it stored.
        written = call.theirs - cached if cached and tariff.write_price > 1 else 0
    return Usage(call.theirs, cached, min(written, call.theirs - cached))


def _bill(usages: Iterable[Usage], tariff: Tariff) -> Bill:
    starts, tokens, cached, amount = [tier.start for tier in tariff.tiers], 0.0, 0.0, 0.0
    for usage in usages:
        tokens += usage.tokens
        cached += usage.cached
        amount += tariff.dollars(usage, bisect_left(starts, usage.tokens))
    return Bill(round(tokens), cached / tokens, amount)


def _bills_sentence(conversations: Sequence[PreparedConversation], terms: Terms) -> str:
    if not (bills := bills_of(conversations, terms)):
        return ""
    reported, simulated = (
        f"{bill.tokens:,} prompt tokens, {bill.cached_share:.0%} cached, {dollars(bill.dollars)}"
        for bill in (bills.reported, bills.simulated)
    )
    if (recorded := bills.recorded_dollars) and dollars(recorded) != dollars(
        bills.reported.dollars
    ):
        reported += f" at these prices (the file records {dollars(recorded)})"
    calls = counted(bills.calls, "call")
    sentence = f"Reported for {calls}: {reported}. The same calls, simulated: {simulated}."
    usages = (usage for each in conversations for usage in each.reported.values())
    if others := sum(bool(usage.input_tokens) for usage in usages) - bills.calls:
        sentence += (
            f" That leaves out {counted(others, 'call')} to another model, or with less than the "
            "whole history in the prompt."
        )
    return sentence


def _calibration_sentence(terms: Terms) -> str:
    measured, rate = terms.measured, f"{terms.miss_rate:.0%}"
    counts = f"the model counts {terms.factor:.3g} tokens for each of ours"
    misses = f"its cache misses {rate} of what it could serve"
    has_cache = terms.tariff.caching != "none"
    fitted, given, sentences = list[str](), list[str](), []
    if terms.factor == measured.factor:
        fitted.append(counts)
    elif terms.factor != 1 or measured.factor:
        given.append(counts)
    if terms.unseen:
        fitted.append(f"each prompt has about {terms.unseen:,} tokens that the file does not show")
    is_assumed = measured.miss_rate is None and terms.miss_rate == USUAL_MISS_RATE
    if has_cache and not is_assumed:
        (fitted if terms.miss_rate == measured.miss_rate else given).append(misses)
    if measured.factor is None:
        sentences.append("The cost is not calibrated against a bill: the file has no token counts.")
    if fitted:
        sentences.append(f"Calibrated by that usage: {'; '.join(fitted)}.")
    if given:
        sentences.append(f"As you set it, {' and '.join(given)}.")
    if has_cache and is_assumed:
        sentences.append(f"The cache is assumed to miss {rate} of what it could serve.")
        if measured.factor is not None:
            sentences.append("That is not calibrated: the usage says too little of the cache.")
    if terms.factor != 1 or terms.unseen:
        sentences.append("Costs and the context limit are in the model's tokens, budgets in ours.")
    return " ".join(sentences)


def _prices_sentence(terms: Terms) -> str:
    tariff, named = terms.tariff, terms.measured.model
    listed, own = tariff_named(tariff.name), find_tariff(named) if named else None
    is_edited = any(getattr(tariff, key) != getattr(listed, key) for key in EDITABLE)
    sentence = (
        f"Prices are {tariff.name}'s, from {price_source()}{', edited' if is_edited else ''}: "
        f"${tariff.input_price:g} a million input tokens"
    )
    if tariff.caching != "none":
        sentence += f", {tariff.cached_price:g} of that when cached"
    for start, multiple in tariff.tiers:
        sentence += f", and {multiple:.3g} times as much for a prompt over {start:,}"
    if not named:
        whose = "The conversations name no model."
    elif not own:
        whose = f"The conversations' model, {excerpt(named, 60)}, has no listed prices."
    else:
        whose = f"The conversations' model is {'this one' if own == listed else own.name}."
    return f"{sentence}. {whose} {CACHING[tariff.caching]}"
