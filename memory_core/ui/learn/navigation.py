"""Moving through the lessons, by URL and by keyboard.

The URL holds the whole place in a lesson, and the session only the predictions.
"""

from typing import NamedTuple

import streamlit as st

from memory_core.messages import excerpt
from memory_core.scenarios.lessons.lesson import Lesson
from memory_core.ui.common.layout import show_error

STEPS = ("idea", "predict", "reveal", "try")
WHAT_IF = "what-if"
LONGEST_QUESTION = 500
# A clicker sends PageUp and PageDown. Each key presses a real button, so there is one way in.
_KEY_LISTENER = """
const BUTTONS = { PageDown: "next", ArrowRight: "next", PageUp: "back", ArrowLeft: "back" }
export default function ({ data: slide }) {
  // On a phone a slide is longer than the screen, and the next would open at its end.
  if (slide !== window.memoryLabSlide) document.querySelector("[data-testid=stMain]").scrollTo(0, 0)
  window.memoryLabSlide = slide
  document.removeEventListener("keydown", window.memoryLabKeys)
  window.memoryLabKeys = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.repeat) return
    if (event.target.closest("input, textarea") && !event.key.startsWith("Page")) return
    const name = /^[1-6]$/.test(event.key) ? `pick_${event.key}` : BUTTONS[event.key]
    const button = name && document.querySelector(`.st-key-learn_${name} button`)
    if (!button) return
    event.preventDefault()
    button.click()
  }
  document.addEventListener("keydown", window.memoryLabKeys)
  document.documentElement.dataset.mlKeys = ""
}
"""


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
    step = _read_choice("step", [*STEPS, WHAT_IF]) or STEPS[0]
    setting = _read_choice("setting", numbers)
    # The steps before the last are all about the one setting that the question describes.
    index = int(setting) - 1 if setting and step not in STEPS[:-1] else lesson.start
    return Place(id, step, index, _read_question() if step == WHAT_IF else "")


def go_to(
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
    """Return this person's choice in each lesson."""
    chosen: dict[str, int] = st.session_state.setdefault("predictions", {})
    return chosen


def listen_for_keys() -> None:
    """Let the arrow keys, the digits and a clicker press the page's buttons."""
    with st.container(key="learn_keys"):
        slide = f"{st.query_params.get('lesson')}/{st.query_params.get('step')}"
        listener = st.components.v2.component("memory_lab_keys", js=_KEY_LISTENER)
        listener(key="learn_listener", data=slide)


def _read_question() -> str:
    question = st.query_params.get("question", "").strip()
    if len(question) <= LONGEST_QUESTION:
        return question
    show_error(f"The link's question is over {LONGEST_QUESTION} characters; ask a shorter one.")
    del st.query_params["question"]
    return ""


def _read_choice(name: str, known: list[str]) -> str | None:
    if (value := st.query_params.get(name)) is None or value in known:
        return value
    show_error(f"This lesson has no {name} {excerpt(value, 40)!r}; it has {', '.join(known)}.")
    del st.query_params[name]
    return None
