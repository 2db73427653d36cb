"""Decide which runs may be advised, and choose among them."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from memory_core.analysis.compare.rows import Row
from memory_core.analysis.compare.runs import Numbers, Runs
from memory_core.policies.base import limits_of
from memory_core.policies.budgets import rounded_up
from memory_core.policies.keep_all import KeepAll
from memory_core.policies.spec import parse_spec

# A saving smaller than this is not worth forgetting anything for.
_TIE = 0.98
# Without a token limit, another conversation's prompt may be this much larger than any of these.
_LONGER = 1.25
# Where conversations are too few to show their spread, a search plans for this many more misses.
_MORE_MISSES = 2


class Choice(NamedTuple):
    """The outcome of a search. Its rows cover all the conversations, except where it says so."""

    best: Row | None
    limited: Row | None
    """If the best is keep-all, the cheapest acceptable row that has a limit."""
    has_room: bool
    """Whether the best leaves room for conversations with larger messages."""
    margin: Literal["unasked", "met", "lacking"] = "unasked"
    """Whether the best beats the goal by a margin. A search asks for one."""
    held_out: int = 0
    """How many conversations were held out of the first choice."""
    tested: Row | None = None
    """The first choice's row on only those. If it failed there, the best was chosen on all."""


class Judge:
    """Judges runs by their rows on the conversations at `numbers`.

    In a search a run must beat the goal by a margin, and should leave room. With `retests`, it must
    also meet the goal on the conversations that were `held` out, and keep its margin with them.
    """

    def __init__(
        self, runs: Runs, numbers: Numbers, held: Numbers, is_search: bool, retests: bool = False
    ) -> None:
        self.runs, self.numbers, self._held, self._is_search = runs, numbers, held, is_search
        self._retests = retests and bool(held)
        self.limit = runs.terms.our_limit
        """The model's context limit, in our tokens."""

    def lost_share(self, row: Row) -> float:
        """Return the share of facts that a run must be expected to lose."""
        if row.kept_share is None:
            return 0
        if self._held:
            return 1 - row.likely_kept[0]
        lost = 1 - row.kept_share + row.by_accident / row.facts_needed
        return min(lost * _MORE_MISSES, (1 + lost) / 2) if self._is_search else lost

    def meets_goal(self, row: Row) -> bool:
        """Tell whether a row meets the goal as it stands, with no margin."""
        return row.is_valid and row.keeps(self.runs.terms.keep)

    def accepts(self, policy: str) -> bool:
        if not self._is_safe(self.runs.row(policy, self.numbers)):
            return False
        return not self._retests or (
            self.meets_goal(self.runs.row(policy, self._held))
            and self._is_safe(self.runs.row(policy))
        )

    def _is_safe(self, row: Row) -> bool:
        """Tell whether a row meets the goal with the margin. Keep-all needs none."""
        has_margin = self.lost_share(row) <= 1 - self.runs.terms.keep + 1e-9
        return self.meets_goal(row) and (has_margin or row.spec == KeepAll.name)

    def least_budget(self, family: str) -> int:
        """Return the least budget that leaves room, or the context limit if that is less."""
        return max(int(min(rounded_up(self.runs.study.room.under(family)), self.limit)), 1)

    def has_room(self, row: Row) -> bool:
        tokens, _ = limits_of(parse_spec(row.spec))
        if tokens and tokens < self.runs.study.room.under(row.spec):
            return False
        return min(tokens or math.inf, row.largest_prompt * _LONGER) <= self.limit

    def cheapest(self, policies: Iterable[str]) -> Row | None:
        """Return the complete row of the cheapest policy that is accepted, if any is.

        The cost is that of all the conversations, as it is shown. Only the facts are held out.
        """

        def rank(row: Row) -> tuple[float, int]:
            return row.relative_cost, len(self.runs.row(row.policy, self.numbers).missed)

        return min(map(self.runs.row, filter(self.accepts, policies)), key=rank, default=None)

    def choose(self, candidates: list[Row]) -> Choice:
        """Choose among complete rows, of which the first is keep-all's."""
        keep_all, accepted = candidates[0], [r for r in candidates if self.accepts(r.policy)]
        if self._is_search:
            accepted = [row for row in accepted if self.has_room(row)] or accepted
        best, limited = self.cheapest(row.policy for row in accepted), None
        if best and keep_all in accepted and best.relative_cost > _TIE:
            best, limited = keep_all, self.cheapest(r.policy for r in accepted if r.has_limit)
        if best:
            margin: Literal["met", "unasked"] = "met" if self._is_search else "unasked"
            return Choice(best, limited, self.has_room(best), margin, len(self._held))
        # With no margin to be had, the run that keeps most is the safest.
        numbers = self.runs.everyone if self._retests else self.numbers
        rows = filter(self.meets_goal, (self.runs.row(r.policy, numbers) for r in candidates))
        safest = min(rows, key=lambda row: (len(row.missed), row.relative_cost), default=None)
        best = self.runs.row(safest.policy) if safest else None
        return Choice(best, None, not best or self.has_room(best), "lacking", len(self._held))
