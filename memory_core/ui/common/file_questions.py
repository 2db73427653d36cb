"""The form that asks what a file leaves open, on every page where one is uploaded."""

from collections.abc import Callable
from functools import reduce
from operator import or_

import streamlit as st

from memory_core.transcripts.options import Question, ReadOptions
from memory_core.ui.common.escaping import by_label, escape_markdown
from memory_core.ui.common.html import note, one_line
from memory_core.ui.common.layout import show_error

_WIDTH = 360


def ask_about_file(
    key: str,
    name: str,
    questions: list[Question],
    *,
    about: str = "",
    leave_out: Callable[[], None] | None = None,
) -> ReadOptions | None:
    """Draw the questions, and return the answers once all are given. None is chosen beforehand."""
    with st.form(f"questions:{key}"):
        count = "One question" if len(questions) == 1 else f"{len(questions)} questions"
        st.html(one_line(f"{count} about {name}") + (note(about) if about else ""))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            answers = [_answer(each, f"answer:{key}:{at}") for at, each in enumerate(questions)]
        with st.container(horizontal=True):
            is_sent = st.form_submit_button("Read the file", type="primary")
            if leave_out:
                st.form_submit_button("Leave it out", on_click=leave_out)
        given = [each for each in answers if each]
        if is_sent and len(given) < len(answers):
            show_error("Answer each question first.")
        elif is_sent and _gives_a_column_two_meanings(given):
            show_error("Choose a different column for each.")
        elif is_sent:
            return reduce(or_, given)
    return None


def _answer(question: Question, key: str) -> ReadOptions | None:
    choices = by_label(question.choices, question.choices.values())
    label = escape_markdown(question.text)
    chosen = st.selectbox(label, list(choices), None, key=key, placeholder="Choose", width=_WIDTH)
    return choices[chosen] if chosen else None


def _gives_a_column_two_meanings(answers: list[ReadOptions]) -> bool:
    said = {pair for each in answers for pair in each.columns.items()}
    return len(dict(said)) < len(said)
