"""Read a list of budgets as people type it: "3000,4000", "3,000 4,000" or "8k"."""

import re
from contextlib import suppress
from decimal import Decimal

import streamlit as st

from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.ui.compare.question import MOST_TOKENS, set_param

# No prompt is smaller, so a number below this is a piece of "2 500" or of "1,5k".
_LEAST_TOKENS = 10
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}
_WORD = re.compile(r"\d{1,3}(?:,\d{3})+(?![^\s,;])|[^\s,;]+")
_BUDGET = re.compile(r"(\d{1,12})|(\d{1,12}(?:\.\d{1,6})?)([km])", re.IGNORECASE)
# "500,800" may be one budget or two. "500,000" can only be one.
_AMBIGUOUS = re.compile(r"\d{3}(,[1-9]\d\d)+")


def parse_budgets(text: str) -> list[int]:
    """Return the budgets in rising order, or raise `InvalidInput` that names the unclear one."""
    joined = re.sub(r"(?i)(?<=\d)\s+(?=[km]\b)", "", text)
    return sorted({_budget(word, text) for word in _WORD.findall(joined)})


def split_budgets_in_url() -> None:
    """Turn `budget=3000,4000` into two parameters. What is unclear is left to be refused."""
    texts = st.query_params.get_all("budget")
    if not all(map(str.isdecimal, texts)):
        budgets: list[object] = []
        for text in texts:
            parsed: list[object] = [text.replace(",", ", ")]
            with suppress(InvalidInput):
                parsed = [*parse_budgets(text)]
            budgets += parsed
        set_param("budget", *budgets)


def _budget(word: str, text: str) -> int:
    if _AMBIGUOUS.fullmatch(word):
        raise InvalidInput(
            f"{excerpt(word, 30)!r} could be one budget or several. Put spaces between several, "
            "or leave the commas out of one."
        )
    if found := _BUDGET.fullmatch(word.replace(",", "")):
        tokens = Decimal(found[1] or found[2]) * _UNITS[(found[3] or "").lower()]
        if _LEAST_TOKENS <= tokens <= MOST_TOKENS and tokens == int(tokens):
            return int(tokens)
    where = "" if word == text.strip() else f" in {excerpt(text, 40)!r}"
    raise InvalidInput(
        f"{excerpt(word, 30)!r}{where} is not a budget. Type whole numbers of tokens from "
        f"{_LEAST_TOKENS} to {MOST_TOKENS:,}, such as 3000 4,000 8k."
    )
