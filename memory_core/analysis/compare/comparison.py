"""Run a comparison, hold its result for the page, report and command, and explain its misses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from memory_core.analysis.compare.advice import FORGOTTEN, Advice, Evidence, advise
from memory_core.analysis.compare.bills import cost_sentences
from memory_core.analysis.compare.choice import Choice
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.notes import advice_notes, idle_clearing_notes, typed_budgets_note
from memory_core.analysis.compare.own_facts import OWN
from memory_core.analysis.compare.plugin_policies import is_plugin
from memory_core.analysis.compare.rows import Row, part_of
from memory_core.analysis.compare.runs import Progress, Runs
from memory_core.analysis.compare.search import Plan, Search
from memory_core.analysis.compare.study import Study
from memory_core.engine import Step
from memory_core.messages import counted, excerpt
from memory_core.policies.reasons import defects_sentence
from memory_core.policies.spec import in_words, parse_spec

_RIVALS = 3
_DEFINITIONS = (
    "A step is one reply, and a needed fact is a value, such as a name or an id, that it takes "
    "from an earlier message."
)


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: a row for each policy and budget tried, and the advice."""

    study: Study
    terms: Terms
    rows: list[Row]
    counted: list[int]
    """The indexes into `study.uses` of the facts that count, which are those not struck."""
    conversations_with_needs: int
    choice: Choice
    typed_budgets: tuple[int, ...] = ()
    """The budgets that the user gave to a search, which also tried its own."""
    skipped: list[str] = field(default_factory=list)
    """A sentence for each policy that the search gave up on, with the reason."""
    left_out: list[str] = field(default_factory=list)
    """The same for each plugin's policy that could not be run."""

    @cached_property
    def evidence(self) -> Evidence:
        conversations, far, own = self.study.conversations, 0, 0
        for number, need in (self.study.uses[index] for index in self.counted):
            messages = conversations[number].keep_all.messages
            source, reply = messages[need.source], messages[need.step]
            far += need.kind != OWN and (source.turn < reply.turn or source.step < reply.step - 1)
            own += need.kind == OWN
        early = any(conversation.has_early_context for conversation in conversations)
        return Evidence(len(self.counted) - own, far, own, early, self.rows[0].agent_steps)

    @cached_property
    def advice(self) -> Advice:
        advice = advise(self.rows, self.choice, self.terms, self.evidence)
        if advice.verdict == "too_little_evidence":
            return advice
        notes = advice_notes(self.study, self.rows, self.choice, self.evidence, self.terms.keep)
        typed = typed_budgets_note(self.rows, self.choice, self.typed_budgets, self.terms.keep)
        return replace(advice, notes=[*notes, typed] if typed else notes)

    @cached_property
    def highlights(self) -> list[Row]:
        """The few runs that matter: the advice, keep-all, the references, rivals and plugins."""
        advice, keep = self.advice, self.terms.keep
        shown = [row for row in (advice.row, self.rows[0], advice.limited) if row]
        shown += [row for row in self.rows if row.is_observed]
        beside = advice.limited or advice.row
        shown += [
            row for row in self.rows if beside and row.is_reference and row.budget == beside.budget
        ]

        def rank(row: Row) -> tuple[float, ...]:
            if row.is_valid and row.keeps(keep):
                return 0, row.relative_cost
            return 1, not row.is_valid, row.steps_without_task, len(row.missed), row.relative_cost

        rivals: dict[str, Row] = {}
        for row in sorted(self.rows, key=rank):
            if not (row.is_reference or any(row.family == each.family for each in shown)):
                rivals.setdefault(row.family, row)
        best = list(rivals.values())
        shown += best[:_RIVALS] + [row for row in best if is_plugin(row.spec)]
        return list({row.policy: row for row in shown}.values())

    @property
    def counter(self) -> str:
        return self.study.conversations[0].keep_all.state.counter

    def sample_sentence(self, available: int) -> str:
        """Say how much evidence there is. `available` is how many conversations the source has."""
        evidence, row, count = self.evidence, self.advice.row, len(self.study.conversations)
        source = counted(count, "conversation")
        if available > count:
            source = f"a random {count:,} of {counted(available, 'conversation')}"
        facts = counted(evidence.needs, "needed fact") if evidence.needs else "no needed facts"
        sentences = [f"From {source}: {counted(self.study.steps, 'step')} and {facts}."]
        if evidence.needs:
            sentences.append(_DEFINITIONS)
        if row and row.missed and row.clean_share is not None and count > 1:
            needing = self.conversations_with_needs
            clean = part_of(round(row.clean_share * needing), needing)
            which = " that need a fact" if needing < count else ""
            sentences.append(f"{in_words(row.spec)} loses nothing in {clean} conversations{which}.")
        return " ".join([*sentences, defects_sentence(self.rows[0].defects)]).rstrip()

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each assumption behind the figures that the user may not expect."""
        conversations, rows = self.study.conversations, self.rows
        untimed = sum(not conversation.has_times for conversation in conversations)
        where = "" if untimed == len(conversations) else f" in {counted(untimed, 'conversation')}"
        sentences = {
            "There are tool calls but no tool definitions, so every prompt is counted smaller than "
            "it really is.": self.study.lacks_tools,
            f"The messages have no times{where}, so the cache is taken never to expire.": untimed,
            "A step that could not fit keeps no facts, and is charged as if everything had been "
            "sent, uncached.": any(row.too_large for row in rows),
            "No model is called: under summariser=model the extractive summariser stands in, and "
            "the model's calls are estimated from it.": any(
                parse_spec(row.spec).needs_model for row in rows
            ),
            FORGOTTEN: rows[-1].is_observed,
            "The application sends one-turn context early in its prompts. Every simulated run "
            "sends it with the newest user message, where it spoils less of the cache.": (
                self.evidence.has_early_context
            ),
            "Profiles are left out, since each conversation runs alone.": any(
                getattr(parse_spec(row.spec), "profile", False) for row in rows
            ),
        }
        applying = (sentence for sentence, applies in sentences.items() if applies)
        return [*cost_sentences(conversations, self.terms), *applying, *idle_clearing_notes(rows)]


class Miss(NamedTuple):
    """A needed fact that a step's prompt lacked."""

    conversation: int
    """The index of its conversation in the study."""
    step: str
    """The step's label."""
    value: str
    sentence: str


def compare(
    study: Study,
    terms: Terms,
    plan: Plan,
    progress: Progress = lambda *_: None,
    on_answer: Callable[[Comparison], object] | None = None,
) -> Comparison:
    """Run a plan's policies on a study, which must have been made with the terms' cache rules.

    `on_answer` is given a provisional comparison at the first answer, and whenever that improves.
    """
    runs = Runs(study, terms, progress)

    def comparison(choice: Choice) -> Comparison:
        counted, with_needs = sorted(runs.pricer.counted), len(runs.pricer.needs)
        typed = plan.budgets if plan.search else ()
        rows, reasons = search.rows, (search.skipped, search.left_out)
        return Comparison(study, terms, rows, counted, with_needs, choice, typed, *reasons)

    search = Search(runs, plan, lambda choice: on_answer and on_answer(comparison(choice)))
    return comparison(search.run())


def explain_misses(study: Study, spec: str, missed: Sequence[int]) -> Iterator[Miss]:
    """Explain the `missed` uses. A trial keeps no prompts, so their conversations are replayed."""
    for number, uses in groupby(
        (study.uses[index] for index in missed), lambda use: use.conversation
    ):
        past = study.past(number, spec)
        steps, presences = past.steps, study.presences(number, past)
        places = {step.seq: index for index, step in enumerate(steps)}
        for _, need in uses:
            index, has = places[need.step], presences[need.kind == OWN].has
            earlier = (step for step in reversed(steps[:index]) if step.seq > need.source)
            seen = next((step for step in earlier if has(step.record, need.value)), None)
            value = excerpt(need.value, 80)
            verb = "needed" if need.kind == OWN else "used"
            used = f"{verb} “{value}”" if need.kind in (OWN, "line") else f"{verb} {value}"
            sentence = f"Step {steps[index].label} {used}, {_last_seen_clause(steps[index], seen)}."
            yield Miss(number, steps[index].label, need.value, sentence)


def _last_seen_clause(step: Step, seen: Step | None) -> str:
    if step.too_large:
        return "but its prompt could not fit"
    return f"last seen at step {seen.label}" if seen else "which no prompt had held"
