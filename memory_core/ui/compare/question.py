"""The question that Compare is asked. The URL holds all of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import streamlit as st

from memory_core.analysis.compare.catalogue import tariff_named
from memory_core.analysis.compare.conversations import SAMPLE_MESSAGES, PreparedConversation
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.own_facts import OwnFact, parse_fact
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.tariffs import PriceEdits
from memory_core.analysis.compare.terms import terms_for
from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.layout import show_error

MOST_TOKENS = 100_000_000
_T = TypeVar("_T")
_USUAL_LIMIT = 128_000


class Question(NamedTuple):
    """What Compare is asked: which policies to try, to what goal, and at which prices."""

    policies: tuple[str, ...]
    budgets: tuple[int, ...]
    keep: float
    """The share of facts to keep, in per cent."""
    limit: int | None
    prices: str | None
    """A model's name or a vendor's. None is the conversations' own model."""
    factor: float | None
    misses: float | None
    """The cache's miss rate, in per cent."""
    size: int
    """The size of the sample, in messages."""
    own: tuple[OwnFact, ...]
    struck: tuple[str, ...]

    def terms(self, conversations: Sequence[PreparedConversation], saved: PriceEdits) -> Terms:
        terms = terms_for(
            conversations,
            model=self.prices,
            saved=saved,
            factor=self.factor,
            miss_rate=None if self.misses is None else self.misses / 100,
            context_limit=self.limit,
            keep=self.keep / 100,
            struck=self.struck,
        )
        # A model with no listed window is not held to one that its own prompts may have passed.
        if terms.context_limit or terms.measured.factor:
            return terms
        return replace(terms, context_limit=_USUAL_LIMIT)

    @property
    def plan(self) -> Plan:
        return Plan(self.policies, self.budgets)


def read_question() -> Question:
    """Read the question from the URL. Report and remove whatever cannot be read."""
    return Question(
        policies=_read_all("policy", _parse_policy),
        budgets=_read_all("budget", lambda text: int(_number(text, 1, MOST_TOKENS))),
        keep=_read_one("keep", lambda text: _number(text, 0, 100), Terms.keep * 100),
        limit=_read_one("limit", lambda text: int(_number(text, 1, MOST_TOKENS)), None),
        prices=_read_one("prices", _check_model, None),
        factor=_read_one("factor", lambda text: _number(text, 0.01, 100), None),
        misses=_read_one("misses", lambda text: _number(text, 0, 100), None),
        size=_read_one("size", lambda text: int(_number(text, 0, MOST_TOKENS)), SAMPLE_MESSAGES),
        own=_read_all("fact", parse_fact),
        struck=_read_all("strike", str),
    )


def set_param(name: str, *values: object) -> None:
    if texts := [printable(str(value)) for value in values if value is not None]:
        st.query_params[name] = texts
    else:
        st.query_params.pop(name, None)


def _read_all(name: str, read: Callable[[str], _T]) -> tuple[_T, ...]:
    texts, found = st.query_params.get_all(name), dict[str, _T]()
    for text in texts:
        try:
            found[text] = read(text)
        except InvalidInput as error:
            show_error(f"This link's {name} was ignored. {error}")
    if len(found) < len(texts):
        set_param(name, *found)
    return tuple(dict.fromkeys(found.values()))


def _read_one(name: str, read: Callable[[str], _T], default: _T) -> _T:
    return (default, *_read_all(name, read))[-1]


def _number(text: str, least: float, most: float) -> float:
    try:
        number = float(text.replace(",", ""))
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise InvalidInput(
            f"It takes a number from {least:,} to {most:,}, not {excerpt(text, 30)!r}."
        )
    return number


def _check_model(text: str) -> str:
    tariff_named(text)
    return text


def _parse_policy(text: str) -> str:
    return Plan((spec_of(parse_spec(text)),)).policies[0]


def bound(name: str, value: object) -> dict[str, Any]:
    """Return the arguments that tie a widget to a parameter of the URL."""
    key = f"compare:{name}"
    st.session_state[key] = value

    def write() -> None:
        typed = st.session_state[key]
        set_param(name, f"{typed:g}" if isinstance(typed, float) else typed)

    return {"key": key, "on_change": write}
