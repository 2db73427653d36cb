"""The page's styles, and the keys that work it from across a room."""

from functools import cache
from importlib.resources import files

import streamlit as st

from memory_core.ui.palette import LOOKS, WHOLE_PROMPT

# A clicker sends PageUp and PageDown. Each key presses a real button, so there is one way in.
_KEYS = """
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


def dress() -> None:
    st.html(_stylesheet())
    with st.container(key="learn_keys"):
        slide = f"{st.query_params.get('lesson')}/{st.query_params.get('step')}"
        st.components.v2.component("memory_lab_keys", js=_KEYS)(key="learn_listener", data=slide)


@cache
def _stylesheet() -> str:
    rules = (files(__package__) / "learn.css").read_text(encoding="utf-8")
    colours = f"--whole:{WHOLE_PROMPT};--accent:{LOOKS['user'].colour}"
    return f"<style>.st-key-learn{{{colours}}}{rules}</style>"
