"""A row's figures in words, the same on the page, in the report and on the command line."""

import math

from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.compare.rows import OVER_CONTEXT, Row

MEASURES = (
    "A needed fact is a distinctive value (an id, number, date, code, e-mail address or name) that "
    "a reply or its tool arguments use, and that first came from an earlier user message or tool "
    "result. It counts once a step, and is kept if it stands anywhere in that step's prompt.",
    "This shows whether the model could have seen a value, not whether it would have used it well. "
    "It cannot see instructions, preferences or anything put in other words. The replies are those "
    "of the transcript under every policy, so a value that one reply repeats is there for the "
    "next, even if the first could not have known it.",
    "Costs are of the prompts and of any summariser's calls. Replies cost the same under every "
    "policy, and are left out. Each conversation starts with an empty cache, which is taken to hit "
    "whenever the provider's rules allow.",
)

_KINDS = {**PROBLEMS, OVER_CONTEXT: "Over the context limit"}


def percent(share: float | None) -> str:
    """Never 100% of less than all, nor 0% of more than none. A share of nothing is a dash."""
    if share is None:
        return "–"
    if 0.9 <= share < 1:
        return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def facts_kept(row: Row) -> str:
    if not row.facts_needed:
        return percent(None)
    return f"{row.facts_kept:,} of {row.facts_needed:,} ({percent(row.kept_share)})"


def dollars(amount: float) -> str:
    """To three figures, or to the cent."""
    amount = float(f"{amount:.3g}") if amount < 1 else amount  # It may round up to a new digit.
    places = 2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    return f"${amount:,.{min(places, 8)}f}"


def cached_share(row: Row, tariff: int = 0) -> str:
    return f"{row.costs[tariff].cached_tokens / (row.input_tokens or 1):.0%}"


def faults(row: Row) -> str:
    """Empty for a valid row. One prompt may have several."""
    counts = {**row.problems, **({"too_large": row.too_large} if row.too_large else {})}
    return ", ".join(f"{_KINDS[code].lower()} ({count:,})" for code, count in counts.items())
