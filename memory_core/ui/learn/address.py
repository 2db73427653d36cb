"""The place in a lesson. The URL holds all of it, and the session only the predictions."""

from typing import NamedTuple

import streamlit as st

from memory_core.messages import excerpt
from memory_core.scenarios.lessons.lesson import Lesson
from memory_core.ui.frame import show_error

STEPS = ("idea", "predict", "reveal", "try")
WHAT_IF = "what-if"
LONGEST_QUESTION = 500


class Place(NamedTuple):
    id: str
    step: str
    setting: int
    """The index of the control's option."""
    question: str = ""
    """What the class asks in What if, in place of the lesson's own question."""


def read_place(id: str, lesson: Lesson) -> Place:
    """Read the place from the URL. Report whatever cannot be read, and take it out."""
    numbers = [str(number) for number in range(1, len(lesson.options) + 1)]
    step, setting = _one("step", [*STEPS, WHAT_IF]) or STEPS[0], _one("setting", numbers)
    # The steps before the last are all about the one setting that the question describes.
    index = int(setting) - 1 if setting and step not in STEPS[:-1] else lesson.start
    return Place(id, step, index, _question() if step == WHAT_IF else "")


def go(
    id: str | None = None, step: str = STEPS[0], setting: int | None = None, question: str = ""
) -> None:
    """Put a place in the URL, or without an id the overview."""
    params = {"lesson": id, "step": step} if id else {}
    if setting is not None:
        params["setting"] = str(setting + 1)
    if question:
        params["question"] = question
    st.query_params.from_dict(params)


def predictions() -> dict[str, int]:
    """This person's choice in each lesson."""
    chosen: dict[str, int] = st.session_state.setdefault("predictions", {})
    return chosen


def _question() -> str:
    question = st.query_params.get("question", "").strip()
    if len(question) <= LONGEST_QUESTION:
        return question
    show_error(f"The link's question is over {LONGEST_QUESTION} characters; ask a shorter one.")
    del st.query_params["question"]
    return ""


def _one(name: str, known: list[str]) -> str | None:
    if (value := st.query_params.get(name)) is None or value in known:
        return value
    show_error(f"This lesson has no {name} {excerpt(value, 40)!r}; it has {', '.join(known)}.")
    del st.query_params[name]
    return None
