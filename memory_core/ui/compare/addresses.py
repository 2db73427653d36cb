"""The addresses that open a miss in Inspect, and a run in Explore."""

from collections import Counter
from typing import NamedTuple
from urllib.parse import urlencode

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.rows import Row
from memory_core.policies.budgets import with_budget
from memory_core.ui.common.links import Params, query_of
from memory_core.ui.compare.sources import Source


class Addresses(NamedTuple):
    """Makes the links from one comparison to other pages."""

    comparison: Comparison
    source: Source
    tools: str | None
    """The digest of the tool definitions that the user added."""

    def of_miss(self, row: Row, conversation: int, step: str, value: str) -> str:
        policy = {} if row.is_observed else {"policy": row.spec}
        params = {**policy, "step": step, "find": value, "as": "fact"}
        return self._address("inspect", conversation, params)

    def of_run(self, row: Row) -> str:
        """Open a run at its first miss, in the conversation where it misses most.

        A run without misses opens at the largest prompt, where it has most to leave out. Beside
        it stand the advised run, and the policy that knows the future at the same budget.
        """
        study, advised = self.comparison.study, self.comparison.advice.advised
        if uses := [study.uses[index] for index in row.missed]:
            [(number, _)] = Counter(use.conversation for use in uses).most_common(1)
            seq = next(use.need.step for use in uses if use.conversation == number)
        else:
            _, number, seq = max(
                (step.prompt.tokens, number, step.seq)
                for number, each in enumerate(study.conversations)
                for step in each.keep_all.steps
            )
        step = next(each for each in study.conversations[number].keep_all.steps if each.seq == seq)
        specs = [each.spec for each in (row, advised) if each and not each.is_observed]
        if row.budget:
            specs.append(with_budget("clairvoyant", row.budget))
        params: Params = {"policy": list(dict.fromkeys(specs)), "step": step.label}
        return self._address("explore", number, params)

    def _address(self, page: str, conversation: int, params: Params) -> str:
        source = self.source.address_of(self.comparison.study.conversations[conversation])
        tools = {"tools": self.tools} if self.tools else {}
        return f"{page}?{urlencode(query_of({**source, **params, **tools}), doseq=True)}"
