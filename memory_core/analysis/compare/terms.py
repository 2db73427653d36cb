"""Work out a comparison's terms from its conversations and whatever the user has set."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from memory_core.analysis.compare.calibration import (
    Counts,
    fit_counts,
    fit_miss_rate,
    reported_calls,
    reported_model,
    simulated_calls,
)
from memory_core.analysis.compare.catalogue import (
    STAND_INS,
    USUAL_MODEL,
    find_tariff,
    tariff_named,
)
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.costs import Measured, Terms
from memory_core.analysis.compare.tariffs import PriceEdits

USUAL_MISS_RATE = 0.1
"""About what Gemini's and Anthropic's caches missed in real agents' runs."""


def terms_for(
    conversations: Sequence[PreparedConversation],
    *,
    model: str | None = None,
    prices: Mapping[str, float | None] | None = None,
    saved: PriceEdits = (),
    factor: float | None = None,
    miss_rate: float | None = None,
    context_limit: int | None = None,
    keep: float = Terms.keep,
    struck: Iterable[str] = (),
) -> Terms:
    """Build the terms. What is None comes from the reported usage, the model, or a default.

    `model` may be a vendor's name. `prices` edits its tariff by field, after any `saved` edits.
    With no conversations, this only checks the values.
    """
    own_name = reported_model(conversations)
    own = find_tariff(own_name) if own_name else None
    listed = tariff_named(model) if model else own or tariff_named(USUAL_MODEL)
    tariff = listed.with_saved(saved).edited(prices or {})
    is_own = own is not None and own.name == tariff.name

    runs = [reported_calls(each, own_name) for each in conversations]
    counts = fit_counts(runs)
    fitted, unseen = counts or Counts(1.0, 0)
    shared = Counter(key for each in conversations for key in each.opening_keys)
    warm = frozenset(key for key, count in shared.items() if count > 1)
    # Misses are measured against the rules of the model that had them.
    as_run = Terms(own if own and not is_own else tariff, fitted, unseen=unseen, warm=warm)
    pairs = zip(conversations, runs, strict=True)
    missed = fit_miss_rate([x for pair in pairs for x in simulated_calls(*pair, as_run.rules)])

    if miss_rate is None:
        miss_rate = USUAL_MISS_RATE if missed is None else missed
        if missed == 1 and not any(call.usage.written_tokens for run in runs for call in run):
            tariff = replace(tariff, write_price=1)  # The application does not use the cache.
    is_stand_in = model.strip().lower() in STAND_INS if model else own is None
    if context_limit is None and (is_own or not is_stand_in):
        largest = max((call.theirs for run in runs for call in run), default=0) if is_own else 0
        # A model that took a longer prompt has a larger window than the one listed.
        context_limit = tariff.context_window if largest <= (tariff.context_window or 0) else None
    return Terms(
        tariff,
        fitted if factor is None else factor,
        context_limit,
        keep,
        frozenset(struck),
        miss_rate,
        unseen,
        warm,
        Measured(own_name, counts and counts.factor, missed),
    )
