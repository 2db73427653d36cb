"""Choose the policy and budget to advise from a comparison's rows, and word the advice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.rows import OVER_CONTEXT, Row, cached_share, dollars, percent
from memory_core.messages import counted
from memory_core.policies.base import limits_of
from memory_core.policies.spec import in_words, parse_spec

WARNING = (
    "Only values are checked. A lost instruction, such as “don't refund to my card”, is not a "
    "value, and is seen only if you add it as a fact."
)

FORGOTTEN = (
    "These prompts were really sent. A fact that the application had already forgotten never "
    "reaches a reply, and so is not counted unless you add it as a fact."
)

_MOVE_THE_CONTEXT = (
    " That figure needs one more change: send one-turn context with the newest user message. "
    "Your application puts it earlier, where it spoils the cache for all that follows."
)
_LEAST_NEEDS = 20
_LEAST_FAR_NEEDS = 5
# A saving smaller than this is not worth forgetting anything for.
_TIE = 0.98


class Evidence(NamedTuple):
    """How many needed facts a comparison rests on, which decides whether it may advise."""

    needs: int
    far_needs: int
    """How many were first said in an earlier turn or step, and not in what the reply answers.
    Only these test a memory."""
    own_needs: int
    """How many come from facts that the user added."""
    has_early_context: bool = False
    """Whether an application sent its one-turn context sooner in the prompt than we would."""

    @property
    def is_enough(self) -> bool:
        return bool(self.own_needs) or (
            self.needs >= _LEAST_NEEDS and self.far_needs >= _LEAST_FAR_NEEDS
        )


@dataclass(frozen=True)
class Advice:
    """A comparison's conclusion, with the sentences that explain it."""

    verdict: Literal["policy", "keep_all", "none", "too_little_evidence"]
    row: Row | None
    """The advised row; or, if no row is acceptable, the nearest."""
    headline: str
    detail: str
    limited: Row | None = None
    """When the advice is to keep everything, the cheapest acceptable row that has a limit."""
    notes: list[str] = field(default_factory=list)
    """How far to trust it: the held-out result, the uncertainty, the room, and `clairvoyant`."""

    @property
    def advised(self) -> Row | None:
        return self.row if self.verdict in ("policy", "keep_all") else None

    @property
    def otherwise(self) -> str:
        """A sentence that offers the `limited` row, or "" if there is none."""
        if not (row := self.limited):
            return ""
        return (
            f"If you need a limit, the cheapest is {in_words(row.spec)}: it keeps {_kept(row)}, "
            f"at {_cost(row)} of the cost."
        )


def advise(rows: Sequence[Row], terms: Terms, evidence: Evidence) -> Advice:
    """Pick the cheapest valid row that keeps enough facts. The first row must be keep-all's."""
    keep_all, runnable = rows[0], [row for row in rows if _can_be_used(row)]
    goal = f"{terms.keep * 100:g}% of the needed facts"
    if evidence.own_needs:
        goal += " and all yours"
    if keep_all.agent_steps:
        goal = f"the task and {goal}"
    if not evidence.is_enough:
        return Advice(
            "too_little_evidence",
            None,
            "Too little evidence to advise.",
            _lack_of_evidence(evidence),
        )
    acceptable = [row for row in runnable if row.is_valid and row.keeps(terms.keep)]
    if not acceptable:
        valid = [row for row in runnable if row.is_valid]
        near = min(
            valid,
            key=lambda r: (r.own_missed, r.steps_without_task, len(r.missed), r.relative_cost),
            default=None,
        )
        detail = _why_not_keep_all(keep_all)
        if near:
            detail += f" The nearest is {in_words(near.spec)}, which keeps {_kept(near)}."
        return Advice("none", near, f"None does: no valid policy tried keeps {goal}.", detail)
    best = min(acceptable, key=_cost_then_misses)
    if keep_all in acceptable and best.relative_cost > _TIE:
        limited = min(filter(_has_limit, acceptable), key=_cost_then_misses, default=None)
        largest = counted(terms.model_tokens(keep_all.largest_prompt), "token")
        detail = f"Its largest prompt is {largest}"
        if keep_all.costs[0].cached_tokens:
            detail += f", and the cache serves {cached_share(keep_all)} of its input"
        detail += f".{_versus_observed(keep_all, rows, evidence)}"
        headline = f"Keep everything: nothing tried that keeps {goal} is clearly cheaper."
        return Advice("keep_all", keep_all, headline, detail, limited)
    detail = f"It keeps {_kept(best)}, at {_cost(best)} of the cost of keeping everything."
    if keep_all not in acceptable:
        detail += f" {_why_not_keep_all(keep_all)}"
    headline = f"The cheapest policy that keeps {goal} is {in_words(best.spec)}."
    return Advice("policy", best, headline, detail + _versus_observed(best, rows, evidence))


def sliding_note(rows: Sequence[Row], terms: Terms) -> str:
    """Explain a sliding window that sends less than keep-all yet costs more, or return ""."""
    keep_all = rows[0]
    dearer = [
        row
        for row in rows
        if _slides(row) and not row.too_large and row.input_tokens < keep_all.input_tokens
        and row.relative_cost > 1.05
    ]  # fmt: skip
    if not dearer:
        return ""
    row = max(dearer, key=lambda row: row.relative_cost)
    cause = "Each eviction changes the start of the prompt"
    if row.largest_prompt < terms.rules[0].least:
        cause += ", which is also too short to be cached"
    return (
        f"{in_words(row.spec)} sends {percent(1 - row.input_tokens / keep_all.input_tokens)} fewer "
        f"tokens than keeping everything, yet costs {row.relative_cost:.1f} times as much. "
        f"{cause}, so the cache serves {cached_share(row)} of its tokens, against "
        f"{cached_share(keep_all)}."
    )


def _cost_then_misses(row: Row) -> tuple[float, int]:
    return row.relative_cost, len(row.missed)


def _cost(row: Row) -> str:
    return f"{row.relative_cost:.0%}" if row.relative_cost >= 0.01 else "under 1%"


def _kept(row: Row) -> str:
    lost = f", but misses {row.own_missed:,} of yours" if row.own_missed else ""
    if row.steps_without_task:
        lost += f", {'and' if lost else 'but'} lacks the task at "
        lost += counted(row.steps_without_task, "step")
    return f"{row.facts_kept:,} of {row.facts_needed:,}{lost}"


def _lack_of_evidence(evidence: Evidence) -> str:
    found = "There are no needed facts: values that a reply takes from an earlier message."
    if evidence.needs:
        found = (
            f"The replies use {counted(evidence.needs, 'needed fact')}, {evidence.far_needs:,} of "
            f"them from an earlier turn or step; advice takes at least {_LEAST_NEEDS} and "
            f"{_LEAST_FAR_NEEDS}."
        )
    return f"{found} Bring more conversations, or add facts of your own."


def _why_not_keep_all(keep_all: Row) -> str:
    if over := keep_all.problems.get(OVER_CONTEXT):
        return f"Keeping everything is over the model's context limit at {counted(over, 'step')}."
    if not keep_all.is_valid:
        return f"Keeping everything gives {counted(keep_all.invalid_prompts, 'invalid prompt')}."
    return (
        f"Even keeping everything keeps only {_kept(keep_all)}: the rest were cleared, or stand in "
        "messages that no valid prompt can hold."
    )


def _versus_observed(row: Row, rows: Sequence[Row], evidence: Evidence) -> str:
    observed = rows[-1]
    if not (observed.is_observed and row.relative_cost):
        return ""
    really, instead = (dollars(each.costs[0].dollars) for each in (observed, row))
    sentence = f" It costs {instead} here; what was really sent cost {really}, and kept "
    caveat = _MOVE_THE_CONTEXT if evidence.has_early_context else ""
    return f"{sentence}{_kept(observed)}.{caveat}"


def _can_be_used(row: Row) -> bool:
    """Tell a policy that an application could run from a recording, and from a reference."""
    return not (row.is_observed or parse_spec(row.spec).needs_future)


def _has_limit(row: Row) -> bool:
    return any(limits_of(parse_spec(row.spec)))


def _slides(row: Row) -> bool:
    policy = parse_spec(row.spec)
    return _has_limit(row) and not policy.sections and getattr(policy, "evict_to", 1) == 1
