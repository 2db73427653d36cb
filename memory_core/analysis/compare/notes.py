"""Say how far advice can be trusted, and how near it comes to what is possible."""

from collections.abc import Sequence

from memory_core.analysis.compare.advice import Evidence
from memory_core.analysis.compare.choice import Choice
from memory_core.analysis.compare.holdout import LEAST_CONVERSATIONS
from memory_core.analysis.compare.rows import Row, percent
from memory_core.analysis.compare.study import Study
from memory_core.messages import counted
from memory_core.policies.langchain_clear_tools import LangChainClearTools
from memory_core.policies.spec import in_words, parse_spec

_NO_BOUND = " It is a reference, not a bound: it neither summarises nor recalls."


def advice_notes(
    study: Study, rows: Sequence[Row], choice: Choice, evidence: Evidence, keep: float
) -> list[str]:
    """Write the notes on the advised run or, if that is keep-all, on the limit offered with it."""
    if not (best := choice.best):
        return []
    row, notes = choice.limited or best, []
    subject = "it" if row is best else "the limit"
    if row is not rows[0]:
        with_needs = len({use.conversation for use in study.uses})
        notes.append(_holdout_note(study, choice, row, subject, keep))
        notes.append(_uncertainty_note(row, subject, with_needs))
        notes.append(_margin_note(rows, row, choice, keep))
        if not evidence.tests_memory:
            notes.append(
                f"Only {counted(evidence.far_needs, 'needed fact')} came from an earlier turn or "
                "step, so take the budget as a minimum. Add facts to test it harder."
            )
    notes += [_room_note(study, choice, best), _clairvoyant_note(rows, row)]
    return [note for note in notes if note]


def idle_clearing_notes(rows: Sequence[Row]) -> list[str]:
    """Point out the first run of `langchain-clear-tools` that sent as much as keep-all, if any."""
    return [
        f"{in_words(row.spec)} cleared nothing. It clears only tool results, and only past its "
        "trigger. Output that comes back as a user message is never cleared."
        for row in rows
        if isinstance(parse_spec(row.spec), LangChainClearTools)
        and row.input_tokens == rows[0].input_tokens
    ][:1]


def _margin_note(rows: Sequence[Row], row: Row, choice: Choice, keep: float) -> str:
    """Say why the advice is not the cheapest run that shows the goal, if it is not."""
    if choice.margin == "lacking" and row.facts_needed:
        return "No run meets the goal with a safe margin. This one keeps the most."
    usable = (each for each in rows if not (each.is_observed or each.is_reference))
    good = (each for each in usable if each.is_valid and each.keeps(keep) and each.has_limit)
    cheaper = sum(each.relative_cost < row.relative_cost for each in good)
    if choice.margin != "met" or not cheaper:
        return ""
    where = " on the conversations that it was chosen on" if choice.held_out else ""
    return (
        f"{counted(cheaper, 'run')} met the goal here at a lower cost. The advice is the cheapest "
        f"that had a safe margin and room{where}."
    )


def _holdout_note(study: Study, choice: Choice, row: Row, subject: str, keep: float) -> str:
    count, tested = len(study.conversations), choice.tested
    if not tested:
        if choice.held_out:
            return ""  # The search is still running.
        few = f" A search holds some out if {LEAST_CONVERSATIONS} or more need a fact."
        return f"Not tested on other conversations.{few}"
    held = f"{counted(choice.held_out, 'held-out conversation')}"
    if tested.policy == row.policy and tested.is_valid and tested.keeps(keep):
        return (
            f"Chosen on {count - choice.held_out:,} conversations. On {held}, {subject} keeps "
            f"{percent(tested.kept_share)} of the needed facts, and every step fits."
        )
    fault = f"kept only {percent(tested.kept_share)} of the needed facts"
    if not tested.is_valid:
        fault = "gave prompts that were invalid or too large"
    elif tested.steps_without_task or tested.own_missed:
        fault = "lost the task" if tested.steps_without_task else "lost a fact that you added"
    return (
        f"On {held}, the first choice {fault}. So {subject} was chosen on all {count:,}, and is "
        "not tested on others."
    )


def _uncertainty_note(row: Row, subject: str, conversations: int) -> str:
    if row.kept_share is None or conversations < LEAST_CONVERSATIONS:
        return ""
    if row.facts_kept == row.facts_needed:  # The rule of three.
        return (
            f"No miss in {conversations:,} conversations; up to "
            f"{percent(3 / conversations)} of others could still have one."
        )
    low, high = row.likely_kept
    return (
        f"Over many similar conversations, expect {subject} to keep {percent(low)} to "
        f"{percent(high)}. A single one can do worse."
    )


def _room_note(study: Study, choice: Choice, best: Row) -> str:
    room = study.room.under(best.spec)
    if choice.has_room:
        has_room = best.has_limit and (best.budget or 0) >= room
        if has_room and room < study.room.whole:
            return (
                "The budget has room for a task twice the longest here. Long output is shortened."
            )
        return (
            "The budget has room for a task or message twice the longest here." if has_room else ""
        )
    if best.budget and best.budget < room:
        return (
            "The budget leaves little room: a longer message may not fit. "
            f"{counted(room, 'token')} would hold one twice the longest here."
        )
    return "The largest prompt is near the model's context limit, so a longer one may not fit."


def _clairvoyant_note(rows: Sequence[Row], row: Row) -> str:
    for other in rows:
        if other.is_reference and other.budget == row.budget and row.facts_needed:
            aside = _NO_BOUND if other.facts_kept < row.facts_kept else ""
            return (
                f"At {counted(row.budget or 0, 'token')}, clairvoyant, which reads ahead, keeps "
                f"{percent(other.kept_share)} against {percent(row.kept_share)}.{aside}"
            )
    return ""
