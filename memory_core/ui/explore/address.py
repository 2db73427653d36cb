"""What Explore's URL holds besides the source: the rows' policies and the budget."""

from collections.abc import Sequence
from typing import NamedTuple

import streamlit as st

from memory_core.analysis.explore.exploration import Exploration
from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.policies.budgets import budget_of, takes_budget, with_budget
from memory_core.policies.keep_all import AsObserved
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.ui.common.escaping import unique_labels
from memory_core.ui.common.layout import show_error

MOST_ROWS = 6

_FIRST_POLICIES = ("window", "lru", "ranked", "clairvoyant")
# What "+ Policy" offers in turn. With one more than there are rows, one is always left.
_FURTHER_POLICIES = (*_FIRST_POLICIES, "largest", "hybrid", "middle-out")
_MOST_BUDGET = 10**9


class Choice(NamedTuple):
    """The policies that are compared, and the budget of those that set no limit of their own."""

    policies: tuple[str, ...]
    budget: int

    def with_row(self, number: int, policy: str | None) -> "Choice":
        """Return a copy with the policy at this index replaced, added at the end, or removed."""
        new = (policy,) if policy else ()
        return self._replace(policies=(*self.policies[:number], *new, *self.policies[number + 1 :]))

    def further_policy(self) -> str:
        shown = {parse_spec(policy).name for policy in self.policies}
        return next(name for name in _FURTHER_POLICIES if name not in shown)


class RowChoice(NamedTuple):
    """One row, as it is known before its policy has run."""

    title: str
    policy: str
    spec: str
    """The policy with the budget, if it takes that."""
    number: int | None
    """An index into the choice's policies. None for the record's own row."""


def rows_of(choice: Choice, exploration: Exploration) -> list[RowChoice]:
    numbered: list[tuple[int | None, str]] = list(enumerate(choice.policies))
    if exploration.conversation.observed:
        numbered.insert(0, (None, AsObserved.name))
    titles = unique_labels(parse_spec(policy).title for _, policy in numbered)
    return [
        RowChoice(title, policy, at_budget(policy, choice.budget), number)
        for title, (number, policy) in zip(titles, numbered, strict=True)
    ]


def at_budget(policy: str, budget: int) -> str:
    """Return the spec that a row's policy runs as."""
    return with_budget(policy, budget) if takes_budget(policy) else policy


def read_choice(exploration: Exploration) -> Choice:
    """Read the URL, and report what cannot be used of it.

    Without a budget, it is the first policy's limit, so that a link can simply list whole specs.
    """
    policies, budget = _policies_in_url(), _budget_in_url()
    step, steps = st.query_params.get("step"), exploration.outline.steps
    if step is not None and not any(each.label in (step, f"{step}.1") for each in steps):
        show_error(f"There is no step {excerpt(step, 20)!r} here; the last is {steps[-1].label}.")
    if budget is None:
        budget = next(filter(None, map(budget_of, policies)), None)
        policies = [_without(budget, policy) for policy in policies]
    return Choice(tuple(policies) or _FIRST_POLICIES, budget or exploration.usual_budget)


def chosen_policy(rows: Sequence[RowChoice]) -> dict[str, str]:
    """Return the URL parameter by which Inspect shows the chosen row, or else the first."""
    row = {str(n): row for n, row in enumerate(rows)}.get(st.query_params.get("row", ""), rows[0])
    return {} if row.number is None else {"policy": row.spec}


def write_choice(choice: Choice) -> None:
    st.query_params.update({"policy": list(choice.policies), "budget": str(choice.budget)})


def _without(budget: int | None, policy: str) -> str:
    """Take a limit out of a spec, if the spec would then be given the same one."""
    if budget and budget_of(policy) == budget and takes_budget(bare := with_budget(policy, None)):
        return bare
    return policy


def _policies_in_url() -> list[str]:
    policies = []
    for spec in st.query_params.get_all("policy"):
        try:
            # A record has its row whether or not a link asks for it.
            if spec != AsObserved.name:
                policies.append(spec_of(parse_spec(spec)))
        except InvalidInput as error:
            show_error(f"Part of this link was ignored. {error}")
    if len(policies) > MOST_ROWS:
        show_error(f"This link has {len(policies)} policies; the first {MOST_ROWS} are shown.")
    return policies[:MOST_ROWS]


def _budget_in_url() -> int | None:
    text = st.query_params.get("budget")
    if text is None:
        return None
    if text.isdecimal() and len(text) < 20 and 0 < int(text) <= _MOST_BUDGET:
        return int(text)
    show_error(
        "Part of this link was ignored. A budget is a whole number of tokens from 1 to "
        f"{_MOST_BUDGET:,}, not {excerpt(text, 40)!r}."
    )
    return None
