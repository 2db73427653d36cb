"""Read and evaluate a lesson's claims, such as "a.tokens > b.tokens" or "a.reply has Klaus"."""

import operator
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from memory_core.messages import excerpt, holds
from memory_core.policies.registry import suggestion
from memory_core.scenarios.yaml_nodes import Node

Figure = int | float | str | None
"""A measurement of a lane. None if there is none, such as the turn at which a held message left."""

TEXTS = ("reply", "prompt", "summary", "history", "faults")
NUMBERS = (
    *("tokens", "messages", "limit", "turns", "history_messages", "history_tokens", "left"),
    *("said_at", "left_at", "left_after", "summary_tokens", "recalled"),
    *("total_tokens", "cached_percent", "cost", "uncached_cost"),
)

_MOST_ENTRIES = 10
_SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_CLAIM = re.compile(r"([\w.]+) ?(<=|>=|!=|<|>|=|(?<= )has(?= )|(?<= )lacks(?= )) ?(.+)")
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]{1,6})?")


class Claim(NamedTuple):
    """A comparison of a figure with a value or another figure, which the engine must bear out."""

    figure: str
    sign: str
    other: str
    """A number, a figure's name, or after "has" and "lacks" any text."""
    line: int

    def __str__(self) -> str:
        return f"{self.figure} {self.sign} {self.other}"

    def is_true(self, figures: Mapping[str, Figure]) -> bool:
        ours = figures[self.figure]
        if isinstance(ours, str):
            return holds(ours, self.other) == (self.sign == "has")
        theirs = figures[self.other] if self.other in figures else float(self.other)
        return ours is not None and theirs is not None and bool(_SIGNS[self.sign](ours, theirs))

    def evidence(self, figures: Mapping[str, Figure]) -> str:
        """State the actual values of the figures that the claim names."""
        compares_figures = self.sign in _SIGNS and self.other in figures
        names = [self.figure, self.other] if compares_figures else [self.figure]
        return " and ".join(f"{name} is {_as_evidence(figures[name])}" for name in names)


def figure_names(lanes: Collection[str], names: Collection[str]) -> list[str]:
    return [f"{lane}.{name}" for lane in lanes for name in names]


def format_figure(figure: Figure) -> str:
    if isinstance(figure, str):
        return excerpt(figure, 160)
    return "–" if figure is None else f"{figure:,.2f}" if type(figure) is float else f"{figure:,}"


def read_claims(node: Node | None, lanes: Collection[str]) -> tuple[Claim, ...]:
    return tuple(_claim(each, lanes) for each in limited_list(node))


def limited_list(node: Node | None) -> list[Node]:
    """Return a list's entries, refusing a long list: each is sought in whole conversations."""
    if len(entries := node.one_or_more() if node else []) > _MOST_ENTRIES:
        raise entries[_MOST_ENTRIES].refusal(
            f"this list may have {_MOST_ENTRIES} entries; remove the rest."
        )
    return entries


def _claim(node: Node, lanes: Collection[str]) -> Claim:
    if not (found := _CLAIM.fullmatch(" ".join(node.text().split()))):
        raise node.refusal(
            'a claim compares a figure; write one such as "a.tokens < 100" or "a.reply has Klaus".'
        )
    figure, sign, other = found.groups()
    known = figure_names(lanes, NUMBERS if sign in _SIGNS else TEXTS)
    is_named = sign in _SIGNS and not _NUMBER.fullmatch(other)
    for name in (figure, other) if is_named else (figure,):
        if name not in known:
            raise node.refusal(
                f'"{sign}" cannot compare {excerpt(name, 40)!r}{suggestion(name, known)}'
            )
    is_quoted = len(other) > 2 and other[0] == other[-1] == '"'
    return Claim(figure, sign, other[1:-1] if is_quoted else other, node.line)


def _as_evidence(figure: Figure) -> str:
    text = format_figure(figure)
    return f'"{text}"' if isinstance(figure, str) else "none" if figure is None else text
