"""Choose which policies and budgets to run, searching for the cheapest that keeps the facts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from memory_core.analysis.compare.budget_search import BudgetSearch, nearest
from memory_core.analysis.compare.choice import Choice, Judge
from memory_core.analysis.compare.holdout import LEAST_CONVERSATIONS, held_out
from memory_core.analysis.compare.own_facts import OWN
from memory_core.analysis.compare.plugin_policies import is_plugin, plugin_policies
from memory_core.analysis.compare.rows import Row
from memory_core.analysis.compare.runs import Numbers, PluginFailed, Runs
from memory_core.analysis.compare.study import Study
from memory_core.errors import InvalidInput
from memory_core.messages import counted, makes_calls
from memory_core.policies.base import limits_of
from memory_core.policies.budgets import takes_budget, with_budget
from memory_core.policies.clairvoyant import Clairvoyant
from memory_core.policies.keep_all import AsObserved, KeepAll
from memory_core.policies.line_ranking import LineRanking
from memory_core.policies.parameters import parameters_of
from memory_core.policies.spec import in_words, parse_spec, spec_of

USUAL = (
    "window:evict_to=0.75",
    "ranked",
    "ranked:evict_to=0.6",
    "lru:evict_to=0.75",
    "window",
    "summary",
    "recall",
    "hybrid",
)
"""In the order of the search: a quick answer first, and then the likeliest to beat it."""
MASKING = "window:evict_to=0.75,mask_tools_after=4"

_POINTS = 3
# From so many tokens in all, the policies that are slow to replay are run sparingly.
_LARGE_STUDY = 60_000


@dataclass(frozen=True)
class Plan:
    """The policies and budgets that the user asks for, and whether to search beyond them."""

    policies: tuple[str, ...] = ()
    """By default the usual ones, and any plugin's. One without a limit runs at each budget."""
    budgets: tuple[int, ...] = ()
    """These are always run. A search also tries budgets of its own."""
    search: bool = True

    def __post_init__(self) -> None:
        for policy in self.policies:
            if not parse_spec(policy).can_simulate:
                raise InvalidInput(
                    "as-observed is no policy to run; it is shown for any log that has it."
                )
        if min(self.budgets, default=1) < 1:
            raise InvalidInput(f"A budget is at least 1 token, not {min(self.budgets)}.")
        if self.budgets and self.policies and not any(map(takes_budget, self.policies)):
            raise InvalidInput(
                "No policy here can take a budget; name one without limits, such as window."
            )


class Search:
    """Runs a plan: whatever it names, and then further budgets that may be cheaper.

    A family is a policy without its budget. With enough conversations, the search sees only some,
    and its choice is tested on the rest. If it fails there, the search goes on with all.
    """

    def __init__(self, runs: Runs, plan: Plan, on_choice: Callable[[Choice], object]) -> None:
        self._runs, self._plan, self._on_choice = runs, plan, on_choice
        plugins, self._left_out = plugin_policies(plan.policies)
        policies = plan.policies or _usual_policies(runs.study, plugins)
        self._keep_all = next(filter(_keeps_all, policies), KeepAll.name)
        self._policies = [policy for policy in policies if not _keeps_all(policy)]
        sweeps = plan.search or bool(plan.budgets)
        self._families = [each for each in self._policies if sweeps and takes_budget(each)]
        self._specs: dict[str, list[str]] = {policy: [] for policy in self._policies}
        """For each policy of the plan, its runs that cover all the conversations."""
        self._tried: set[str] = set()
        """The runs that the search chose itself. Only they steer it, so that a run which the user
        adds can only improve the advice."""
        self._references: list[str] = []
        self._held = _held_out(runs) if plan.search else ()
        others = set(runs.everyone) - set(self._held)
        self._judge = Judge(runs, tuple(sorted(others)), self._held, plan.search)
        messages = (m for each in runs.study.conversations for m in each.keep_all.messages)
        self._is_large = sum(message.tokens for message in messages) >= _LARGE_STUDY
        self._losing_task: set[str] = set()
        self._skipped: dict[str, str] = {}
        self._announced: Row | None = None

    @property
    def rows(self) -> list[Row]:
        """The complete rows so far: keep-all, each policy by rising budget, and any references."""
        specs = [self._keep_all]
        for group in self._groups().values():
            specs += sorted(group, key=lambda spec: self._runs.row(spec).budget or 0)
        specs += self._references + ([AsObserved.name] if self._runs.study.is_observed else [])
        return [self._runs.row(spec) for spec in dict.fromkeys(specs)]

    @property
    def skipped(self) -> list[str]:
        """A sentence for each family that was given up."""
        name = in_words if self._plan.policies else lambda family: parse_spec(family).title
        return [f"{name(family)} {why}." for family, why in self._skipped.items()]

    @property
    def left_out(self) -> list[str]:
        """Why each plugin's policy that is not in the comparison is missing from it."""
        return [f"The policy {name} was left out. {why}" for name, why in self._left_out.items()]

    def run(self) -> Choice:
        plan, runs = self._plan, self._runs
        runs.row(self._keep_all)
        named = [
            (policy, spec)
            for policy in self._policies
            for spec in (
                [with_budget(policy, budget) for budget in plan.budgets]
                if policy in self._families
                else [policy]
            )
        ]
        searched = self._families if plan.search else []
        total = len(named) + (_POINTS * len(searched) + 2 if searched else 0)
        for number, (policy, spec) in enumerate(named, 1):
            runs.begin_stage(number / total, 1)
            with self._surviving(policy):
                self._complete(policy, spec)
        for number, family in enumerate(searched, 1):
            runs.begin_stage((len(named) + _POINTS * number) / total, _POINTS + 1)
            with self._surviving(family):
                self._search(family)
        runs.begin_stage(1, 2)
        choice = self._tested(self._choose())
        if searched and not plan.policies and (beside := choice.limited or choice.best):
            self._add_reference(beside)
        return choice

    @contextmanager
    def _surviving(self, policy: str) -> Iterator[None]:
        """Leave out a plugin's policy that fails, unless the user asked for it by name."""
        try:
            yield
        except PluginFailed as error:
            if self._plan.policies:
                raise
            self._left_out[parse_spec(policy).name] = str(error)

    def _search(self, family: str) -> None:
        policy, is_wanted = parse_spec(family), bool(self._plan.policies) or is_plugin(family)
        probes = self._is_large and bool(policy.sections)
        if probes and not is_wanted and self._is_made_of_losers(family):
            self._skipped[family] = "was not run: it combines policies that lost"
            return
        search = BudgetSearch(self._judge, family, self._leader(), probes)
        search.run()
        for spec in search.finished:
            self._tried.add(spec)
            self._complete(family, spec)
        last = search.outcomes[-1]
        if last.row.steps_without_task:
            self._note_task_lost(family)
        elif not search.finished and probes:
            seen = counted(max(len(each.numbers) for each in search.outcomes), "conversation")
            self._skipped[family] = f"was stopped after {seen}: it cost more or kept too little"
        self._announce()
        if is_wanted or not (probes or family in self._skipped):
            is_slow = self._is_large and isinstance(policy, LineRanking)
            self._add_points(family, search.budgets, _POINTS - 1 if is_slow else _POINTS)
            self._announce()

    def _family_of(self, row: Row) -> str | None:
        return next((each for each in self._families if row.policy in self._specs[each]), None)

    def _is_made_of_losers(self, family: str) -> bool:
        """Tell whether each of its sections has been tried in a simpler family, and has lost."""
        leader, kinds = self._leader(), set[str]()
        for other in self._families[: self._families.index(family)]:
            if leader and leader.policy not in self._specs[other]:
                kinds.update(section.kind for section in parse_spec(other).sections)
        return all(section.kind in kinds for section in parse_spec(family).sections)

    def _add_points(self, family: str, budgets: list[int], count: int) -> None:
        """Give a family a few budgets for the chart, each as far as can be from those it has."""
        least, most = budgets[0], budgets[-1]
        rungs = {nearest(budgets, least * (most / least) ** (n / 5)) for n in range(5)}
        while len(own := self._tried.intersection(self._specs[family])) < count:
            have = [self._runs.row(spec).budget or 1 for spec in own]
            gaps = {n: min((max(n / x, x / n) for x in have), default=2) for n in sorted(rungs)}
            if max(gaps.values()) == 1:
                return
            self._tried.add(spec := with_budget(family, max(gaps, key=gaps.__getitem__)))
            self._complete(family, spec)

    def _complete(self, policy: str, spec: str) -> None:
        row = self._runs.row(spec)
        if spec not in self._specs[policy]:
            self._specs[policy].append(spec)
        is_searched = self._plan.search and policy in self._families
        if is_searched and row.steps_without_task and self._judge.has_room(row):
            self._note_task_lost(policy)

    def _note_task_lost(self, family: str) -> None:
        """Rule a family out. At a larger budget it would lose the task of a longer run."""
        self._losing_task.add(family)
        self._skipped[family] = "is not advised at any budget: it loses the task"

    def _choose(self) -> Choice:
        return self._judge.choose(self._candidates())

    def _groups(self) -> dict[str, list[str]]:
        """Return the complete runs of each policy that has not failed."""
        return {k: v for k, v in self._specs.items() if parse_spec(k).name not in self._left_out}

    def _candidates(self) -> list[Row]:
        """List the rows that an application could run, starting with keep-all."""
        specs = [self._keep_all]
        for policy, group in self._groups().items():
            if policy not in self._losing_task and not parse_spec(policy).needs_future:
                specs += group
        return [self._runs.row(spec) for spec in specs]

    def _leader(self) -> Row | None:
        """Return the run to beat. Keep-all is that only once no limit has proved acceptable."""
        keep_all, *rows = self._candidates()
        rows = [row for row in rows if row.policy in self._tried]
        if not any(row.has_limit for row in rows) or not self._judge.has_room(keep_all):
            return self._judge.cheapest(row.policy for row in rows if self._judge.has_room(row))
        limited = (row.policy for row in rows if row.has_limit and self._judge.has_room(row))
        return self._judge.cheapest(limited) or self._judge.cheapest([keep_all.policy])

    def _announce(self) -> None:
        """Report the best so far. It is judged on all the conversations, and steers nothing."""
        choice = self._retesting_judge().choose(self._candidates())
        if choice.best and choice.best is not self._announced:
            self._announced = choice.best
            self._on_choice(choice)

    def _retesting_judge(self) -> Judge:
        return Judge(self._runs, self._judge.numbers, self._held, self._plan.search, retests=True)

    def _tested(self, choice: Choice) -> Choice:
        """Test a choice on the held-out conversations. If it fails, choose one that passes there.

        The second choice must still do all that the first did. Otherwise a stricter goal, by
        failing the test, could lead to a cheaper answer.
        """
        if not (self._held and choice.best):
            return choice
        chosen = [row for row in (choice.best, choice.limited) if row]
        judge = self._retesting_judge()

        def passes(row: Row) -> bool:
            if choice.margin == "met":
                return judge.accepts(row.policy)
            return judge.meets_goal(self._runs.row(row.policy, self._held))

        failed = next((row for row in chosen if not passes(row)), None)
        tested = self._runs.row((failed or chosen[-1]).policy, self._held)
        if failed:
            self._judge = judge
            first = self._family_of(chosen[-1])
            for family in self._families:
                is_slow = self._is_large and bool(parse_spec(family).sections)
                if family == first or not is_slow or self._choose().margin != "met":
                    with self._surviving(family):
                        self._search(family)
            choice = self._choose()
        return choice._replace(tested=tested)

    def _add_reference(self, row: Row) -> None:
        if tokens := limits_of(parse_spec(row.spec))[0]:
            self._references.append(with_budget(Clairvoyant.name, tokens))


def _held_out(runs: Runs) -> Numbers:
    """Pick the conversations to hold out, in a way that striking a fact does not change."""
    found = {use.conversation for use in runs.study.uses if use.need.kind != OWN}
    held, needs = held_out(found), runs.pricer.needs
    is_testable = len(needs) >= LEAST_CONVERSATIONS and 0 < len(needs.keys() & held) < len(needs)
    return held if is_testable else ()


def _usual_policies(study: Study, plugins: list[str]) -> tuple[str, ...]:
    """Fit the usual policies to the conversations: keep any task, and let any output be cut."""
    has_calls = any(any(map(makes_calls, each.keep_all.messages)) for each in study.conversations)
    task_turn = max((each.task.turn for each in study.conversations if each.task), default=0)
    policies = [*USUAL[:4], *([MASKING] if has_calls else []), *USUAL[4:], *plugins]

    def fitted(spec: str) -> str:
        if isinstance(policy := parse_spec(spec), LineRanking):  # It does both already.
            return spec
        # A plugin's policy may lack a parameter, or have set it.
        unset = {key for key in parameters_of(policy) if not getattr(policy, key)}
        added = [f"keep_first={task_turn}"] if task_turn and "keep_first" in unset else []
        if (has_calls or task_turn) and "shorten_oversize" in unset:
            added.append("shorten_oversize=true")
        name, _, given = spec.partition(":")
        return spec_of(parse_spec(f"{name}:{','.join(filter(None, [given, *added]))}".rstrip(":")))

    return tuple(map(fitted, policies))


def _keeps_all(spec: str) -> bool:
    return parse_spec(spec).name == KeepAll.name
