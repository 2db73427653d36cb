"""Compare's Facts panel: add a text that must be kept, or mark a found value as not a fact."""

import hashlib
from collections import Counter
from collections.abc import Callable

import streamlit as st

from memory_core.analysis.compare.own_facts import OwnFact, OwnFacts, check_applied, fact_of
from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import render
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.widgets import Click, html_button, paged_in_place
from memory_core.ui.compare.question import Question, set_param
from memory_core.ui.compare.sources import LoadedSource

MARK = "mark"
"""The action of a click that marks a value as not a fact."""

_MOST_SUGGESTED = 3
_PAGE = 8


def facts_label(question: Question) -> str:
    changes = len(question.own) + len(question.struck)
    return f"Facts ({changes})" if changes else "Facts"


def mark_button(value: str) -> str:
    """Render the button that marks a value as not a fact, for use inside HTML."""
    hint = f"Stop counting {excerpt(value, 60)}, wherever it is used"
    return html_button("Mark as not a fact", hint, Click(0, MARK, _number_of(value)))


def mark_clicked(click: Click, question: Question, loaded: LoadedSource) -> None:
    """Mark the value whose `mark_button` was pressed, and start the page again."""
    for value in _found(loaded):
        if _number_of(value) == click.number:
            _mark(question, value)


def draw_facts(
    question: Question, loaded: LoadedSource, is_said: Callable[[OwnFact], bool]
) -> None:
    """Draw the panel. `is_said` looks for a fact in the whole source, beyond its sample."""
    with error_boundary():
        _add_form(question, loaded, is_said)
    for number, fact in enumerate(question.own):
        others = [each for each in question.own if each != fact]
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.text(printable(fact.sentence), width="stretch")
            st.button("Remove", f"fact:{number}", on_click=set_param, args=("fact", *others))
    found = _found(loaded)
    with error_boundary():
        _mark_form(question, loaded, found)
    known = set(map(_folded, found))
    for number, value in enumerate(question.struck):
        rest = [each for each in question.struck if each != value]
        state = "is not a fact" if _folded(value) in known else "matches nothing here"
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.text(printable(f"“{excerpt(value, 60)}” {state}"), width="stretch")
            st.button("Undo", f"struck:{number}", on_click=set_param, args=("strike", *rest))
    marked = set(map(_folded, question.struck))
    if counted := [pair for pair in found.most_common() if _folded(pair[0]) not in marked]:
        st.caption("The values that replies use most")
        slot, shown = st.empty(), paged_in_place(counted, _PAGE, "found_page")
        rows = [(excerpt(value, 60), uses, mark_button(value)) for value, uses in shown]
        slot.html(render("compare.found", rows))


def _add_form(question: Question, loaded: LoadedSource, is_said: Callable[[OwnFact], bool]) -> None:
    with st.form(f"fact_form:{len(question.own)}", border=False):
        text = st.text_input("This text must be in the prompt", placeholder="don't refund my card")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            at = st.text_input("At turn", placeholder="Every turn after it is said")
            is_asked = st.form_submit_button("Add fact")
    if is_asked:
        fact = fact_of(text, at)
        if loaded.available == len(loaded.conversations) or not is_said(fact):
            check_applied([fact], [OwnFacts(x.keep_all, [fact]) for x in loaded.conversations])
        set_param("fact", *dict.fromkeys([*question.own, fact]))
        st.rerun()


def _mark_form(question: Question, loaded: LoadedSource, found: Counter[str]) -> None:
    form = st.form(f"mark_form:{len(question.struck)}", border=False)
    with form.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input("This value does not matter", placeholder="2024").strip()
        is_asked = st.form_submit_button("Mark as not a fact")
    if not is_asked:
        return
    if not typed:
        raise InvalidInput("Type the value first, or choose one from the list below.")
    for value in found:
        if _folded(value) == _folded(typed):
            _mark(question, value)
    near = [value for value, _ in found.most_common() if _folded(typed) in _folded(value)]
    names = " or ".join(repr(excerpt(value, 40)) for value in near[:_MOST_SUGGESTED])
    where = " in this sample" if loaded.available > len(loaded.conversations) else ""
    raise InvalidInput(
        f"{excerpt(typed, 40)!r} is not among the facts that were found{where}."
        + (f" Did you mean {names}?" if near else "")
    )


def _mark(question: Question, value: str) -> None:
    set_param("strike", *{_folded(each): each for each in (*question.struck, value)}.values())
    st.rerun()


def _found(loaded: LoadedSource) -> Counter[str]:
    """Count the uses of each value that was found."""
    return Counter(need.value for each in loaded.conversations for need in each.facts.needed)


def _folded(value: str) -> str:
    return printable(value).casefold()


def _number_of(value: str) -> int:
    """Name a value by its hash, so that a click on an outdated list cannot mark another."""
    return int(hashlib.sha256(printable(value).encode()).hexdigest()[:15], 16)
