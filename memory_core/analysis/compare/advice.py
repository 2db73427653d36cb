"""Word the advice for the run that a search chose, or say why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from memory_core.analysis.compare.choice import Choice
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.rows import OVER_CONTEXT, Row, cached_share, dollars, percent
from memory_core.messages import counted
from memory_core.policies.spec import in_words, parse_spec

WARNING = "An instruction such as “don't refund to my card” is checked only if added as a fact."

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
# A long run of an agent tests whether the task is kept, and so takes fewer facts.
_LEAST_AGENT_STEPS, _LEAST_AGENT_NEEDS = 20, 1


class Evidence(NamedTuple):
    """How many needed facts a comparison rests on, which decides whether it may advise."""

    needs: int
    """How many were found, leaving out those that the user added."""
    far_needs: int
    """How many were first said in an earlier turn or step, and not in what the reply answers.
    Only these test a memory."""
    own_needs: int
    """How many come from facts that the user added."""
    has_early_context: bool = False
    """Whether an application sent its one-turn context sooner in the prompt than we would."""
    agent_steps: int = 0

    @property
    def tests_memory(self) -> bool:
        return self.needs >= _LEAST_NEEDS and self.far_needs >= _LEAST_FAR_NEEDS

    @property
    def is_enough(self) -> bool:
        is_long_run = self.agent_steps >= _LEAST_AGENT_STEPS and self.needs >= _LEAST_AGENT_NEEDS
        return self.tests_memory or is_long_run or bool(self.own_needs)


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
    """How far to trust it, and why any run that looks better was passed over."""

    @property
    def advised(self) -> Row | None:
        return self.row if self.verdict in ("policy", "keep_all") else None

    @property
    def otherwise(self) -> str:
        """A sentence that offers the `limited` row, or "" if there is none."""
        if not (row := self.limited):
            return ""
        return (
            f"If you need a limit, use {_name(row)}. It keeps {_kept(row)}, at "
            f"{_cost(row)} of the cost.{_settings(row)}"
        )


def advise(rows: Sequence[Row], choice: Choice, terms: Terms, evidence: Evidence) -> Advice:
    """Word the verdict on a choice. The first row must be keep-all's."""
    keep_all, best = rows[0], choice.best
    if not evidence.is_enough:
        headline = "Too little evidence to advise."
        return Advice("too_little_evidence", None, headline, _lack_of_evidence(evidence))
    if not best:
        return _none_does(rows, terms, evidence)
    observed = _versus_observed(best, rows, evidence)
    if best is keep_all:
        largest = counted(terms.model_tokens(keep_all.largest_prompt), "token")
        tried = (
            "No cheaper policy safely meets the goal." if rows[1:] else "Nothing else was tried."
        )
        detail = f"{tried} The largest prompt is {largest}"
        if keep_all.cost.cached_tokens:
            detail += f", and the cache serves {cached_share(keep_all)} of the input"
        return Advice("keep_all", best, "Keep everything.", f"{detail}.{observed}", choice.limited)
    kept = ["the task"] if best.agent_steps else []
    kept += [_kept(best)] if best.facts_needed else []
    kept += ["every fact that you added"] if evidence.own_needs else []
    detail = f"It keeps {_listed(kept)}. It costs {_cost(best)} as much as keeping everything."
    if not (keep_all.is_valid and keep_all.keeps(terms.keep)):
        detail += f" {_why_not_keep_all(keep_all)}"
    elif best.relative_cost >= 1:
        detail += " Keeping everything comes too near the model's context limit."
    return Advice("policy", best, f"Use {_name(best)}.", detail + observed + _settings(best))


def _none_does(rows: Sequence[Row], terms: Terms, evidence: Evidence) -> Advice:
    goal = ["the task"] if rows[0].agent_steps else []
    goal += [f"{terms.keep * 100:g}% of the needed facts"]
    goal += ["every fact that you added"] if evidence.own_needs else []
    usable = (row for row in rows if row.is_valid and not (row.is_observed or row.is_reference))
    near = min(
        (row for row in usable if not row.rests_on_accident(terms.keep)),
        key=lambda r: (r.steps_without_task, r.own_missed, len(r.missed), r.relative_cost),
        default=None,
    )
    detail = f"The goal is to keep {_listed(goal)}. {_why_not_keep_all(rows[0])}"
    if near:
        detail += f" The nearest is {_name(near)}. It keeps {_kept(near)}.{_settings(near)}"
    return Advice("none", near, "No policy meets the goal.", detail)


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
    if row.largest_prompt < terms.rules.least:
        cause += ", which is also too short to be cached"
    return (
        f"{in_words(row.spec)} sends {percent(1 - row.input_tokens / keep_all.input_tokens)} fewer "
        f"tokens than keeping everything, yet costs {row.relative_cost:.1f} times as much. "
        f"{cause}, so the cache serves {cached_share(row)} of its tokens, against "
        f"{cached_share(keep_all)}."
    )


def _name(row: Row) -> str:
    if not row.budget:
        return in_words(row.spec)
    return f"{parse_spec(row.spec).title} at {counted(row.budget, 'token')}"


def _settings(row: Row) -> str:
    """Give the whole spec, if it has settings that its `_name` leaves out."""
    return f" The full spec is {row.spec}." if row.budget and ":" in row.family else ""


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _cost(row: Row) -> str:
    return f"{row.relative_cost:.0%}" if row.relative_cost >= 0.01 else "under 1%"


def _kept(row: Row) -> str:
    lost = ""
    if row.own_missed:
        lost = f", but misses added facts at {counted(row.own_missed, 'point')}"
    if row.steps_without_task:
        lost += f", {'and' if lost else 'but'} lacks the task at "
        lost += counted(row.steps_without_task, "step")
    share = f"{percent(row.kept_share)} of " if row.facts_needed else ""
    return f"{share}{counted(row.facts_needed, 'needed fact')}{lost}"


def _lack_of_evidence(evidence: Evidence) -> str:
    if evidence.agent_steps:
        return (
            f"The agent takes {counted(evidence.agent_steps, 'step')} and reuses "
            f"{counted(evidence.needs, 'value')} from earlier messages. Add a fact that it must "
            f"not forget, or bring a run of {_LEAST_AGENT_STEPS} steps or more that reuses some."
        )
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
        f"Even keeping everything keeps only {_kept(keep_all)}. The rest were cleared, or stand "
        "in messages that no valid prompt can hold."
    )


def _versus_observed(row: Row, rows: Sequence[Row], evidence: Evidence) -> str:
    observed = rows[-1]
    if not (observed.is_observed and row.relative_cost):
        return ""
    really, instead = (dollars(each.cost.dollars) for each in (observed, row))
    sentence = f" Here it comes to {instead}; what was really sent cost {really}, and kept "
    caveat = _MOVE_THE_CONTEXT if evidence.has_early_context else ""
    return f"{sentence}{_kept(observed)}.{caveat}"


def _slides(row: Row) -> bool:
    policy = parse_spec(row.spec)
    return row.has_limit and not policy.sections and getattr(policy, "evict_to", 1) == 1
