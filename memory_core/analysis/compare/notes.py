"""Say how far advice can be trusted, and how near it comes to what is possible."""

from collections.abc import Sequence

from memory_core.analysis.compare.advice import Evidence
from memory_core.analysis.compare.choice import Choice
from memory_core.analysis.compare.holdout import LEAST_CONVERSATIONS
from memory_core.analysis.compare.rows import Row, dollars, percent
from memory_core.analysis.compare.study import Study
from memory_core.messages import counted
from memory_core.policies.langchain_clear_tools import LangChainClearTools
from memory_core.policies.spec import in_words, parse_spec


def advice_notes(
    study: Study, rows: Sequence[Row], choice: Choice, evidence: Evidence, keep: float
) -> list[str]:
    """Write the notes on the advised run or, if that is keep-all, on the limit offered with it."""
    usable = [row for row in rows if row.is_valid and not (row.is_observed or row.is_reference)]
    notes = [_accident_note(usable, choice.best, keep)]
    if best := choice.best:
        row = choice.limited or best
        subject = "it" if row is best else "the limit"
        if row is not rows[0]:
            with_needs = len({use.conversation for use in study.uses})
            notes += [
                _holdout_note(study, choice, row, subject, keep),
                _uncertainty_note(row, subject, with_needs),
                _few_facts_note(evidence),
                _margin_note(usable, row, choice, keep),
                _larger_budget_note(usable, row, keep),
            ]
        notes += [_room_note(study, choice, best), _clairvoyant_note(rows, row)]
    return [note for note in notes if note]


def typed_budgets_note(
    rows: Sequence[Row], choice: Choice, budgets: Sequence[int], keep: float
) -> str:
    """Say why the advised budget is none of those that the user gave, and how theirs did."""
    row = choice.limited or choice.best
    if not (budgets and row and row.budget) or row.budget in budgets:
        return ""
    theirs = (each for each in rows if each.budget in budgets and not each.is_reference)
    good = (each for each in theirs if each.is_valid and each.keeps(keep))
    searched = f"The search tries budgets besides yours, and found {row.budget:,}."
    if best := min(good, key=lambda each: each.relative_cost, default=None):
        cost = dollars(best.cost.dollars)
        return f"{searched} Of yours, {in_words(best.spec)} meets the goal for least, {cost}."
    return f"{searched} None of yours meets the goal."


def idle_clearing_notes(rows: Sequence[Row]) -> list[str]:
    """Point out the first run of `langchain-clear-tools` that sent as much as keep-all, if any."""
    return [
        f"{in_words(row.spec)} cleared nothing. It clears only tool results, and only past its "
        "trigger. Output that comes back as a user message is never cleared."
        for row in rows
        if isinstance(parse_spec(row.spec), LangChainClearTools)
        and row.input_tokens == rows[0].input_tokens
    ][:1]


def _accident_note(usable: Sequence[Row], best: Row | None, keep: float) -> str:
    """Explain a run that looks better than the advice, but only by accident."""
    for row in sorted(usable, key=lambda row: row.relative_cost):
        if row.rests_on_accident(keep) and not (best and best.relative_cost <= row.relative_cost):
            return (
                f"{in_words(row.spec)} meets the goal only by accident: most new messages are too "
                "large for it, so the old ones stay."
            )
    return ""


def _few_facts_note(evidence: Evidence) -> str:
    if evidence.tests_memory:
        return ""
    return (
        "Few facts here have to be remembered for long, so real use may need a larger budget. "
        "Add facts to test it harder."
    )


def _margin_note(usable: Sequence[Row], row: Row, choice: Choice, keep: float) -> str:
    """Say why the advice is not the cheapest run that shows the goal, if it is not."""
    if choice.margin == "lacking" and row.facts_needed:
        return "No run meets the goal with a safe margin. This one keeps the most."
    good = (each for each in usable if each.keeps(keep) and each.has_limit)
    cheaper = sum(each.relative_cost < row.relative_cost for each in good)
    if choice.margin != "met" or not cheaper:
        return ""
    return f"{counted(cheaper, 'cheaper run')} met the goal too, but with too little to spare."


def _larger_budget_note(usable: Sequence[Row], row: Row, keep: float) -> str:
    """Warn if the advised policy fails at a larger budget, which a reader would take as safer."""
    for other in usable:
        is_larger = other.family == row.family and (other.budget or 0) > (row.budget or 0)
        if is_larger and not other.keeps(keep):
            return (
                f"A larger budget is not always safer: at {counted(other.budget or 0, 'token')} "
                "this policy falls short of the goal."
            )
    return ""


def _holdout_note(study: Study, choice: Choice, row: Row, subject: str, keep: float) -> str:
    count, tested = len(study.conversations), choice.tested
    if not tested:
        if choice.held_out:
            return ""  # The search is still running.
        untested = f"{subject.capitalize()} has not been tested on other conversations."
        with_needs = len({use.conversation for use in study.uses})
        if with_needs >= LEAST_CONVERSATIONS:
            return untested
        which = " that have needed facts" if with_needs < count else ""
        return f"{untested} For that, bring {LEAST_CONVERSATIONS} or more{which}."
    chosen_on = counted(count - choice.held_out, "conversation")
    if tested.policy == row.policy and tested.is_valid and tested.keeps(keep):
        return (
            f"{subject.capitalize()} was chosen on {chosen_on} and tested on the other "
            f"{choice.held_out:,}, where it keeps {percent(tested.kept_share)} of the needed facts."
        )
    return (
        f"A first choice, made on {chosen_on}, did too badly on the other {choice.held_out:,}. "
        f"So {subject} was chosen on all {count:,}, and has not been tested on others."
    )


def _uncertainty_note(row: Row, subject: str, conversations: int) -> str:
    if row.kept_share is None or conversations < LEAST_CONVERSATIONS:
        return ""
    if row.facts_kept == row.facts_needed:  # The rule of three.
        return f"Up to {percent(3 / conversations)} of new conversations could still lose a fact."
    low, high = row.likely_kept
    return (
        f"On similar conversations, expect {subject} to keep {percent(low)} to {percent(high)} "
        "overall."
    )


def _room_note(study: Study, choice: Choice, best: Row) -> str:
    if choice.has_room:
        return ""
    if best.budget and best.budget < (room := study.room.under(best.spec)):
        return (
            "The budget leaves little room: a longer message may not fit. "
            f"{counted(room, 'token')} would hold one twice the longest here."
        )
    return "The largest prompt is near the model's context limit, so a longer one may not fit."


def _clairvoyant_note(rows: Sequence[Row], row: Row) -> str:
    other = next((x for x in rows if x.is_reference and x.budget == row.budget), None)
    if other and other.facts_kept > row.facts_kept:
        return (
            "A policy that knew the future (Clairvoyant) would keep "
            f"{percent(other.kept_share)} at this budget."
        )
    if other and other.facts_kept < row.facts_kept and parse_spec(row.spec).sections:
        return "Clairvoyant knows the future, but keeps less because it cannot summarise or recall."
    return ""
