"""Editing a scenario's file. What was typed outlasts a refusal, and a look at another check."""

import re

import streamlit as st

from memory_core.messages import counted
from memory_core.ui.checks import shelf
from memory_core.ui.checks.controls import show_check
from memory_core.ui.checks.runs import forget_results
from memory_core.ui.checks.shelf import MINE, Sheet
from memory_core.ui.frame import plain_errors, show_error
from memory_core.ui.literal import plain
from memory_core.ui.progress import go_on

_HEIGHT = 300


def draw_editor(sheet: Sheet) -> None:
    # For each file, what it held when the typing began, and what was typed.
    drafts: dict[str, tuple[str, str]] = st.session_state.setdefault("drafts", {})
    file = f"{sheet.suite}/{sheet.name}"
    began, text = drafts.get(file, (sheet.text, plain(sheet.text)))
    key = f"editor:{file}"

    def keep() -> None:
        drafts[file] = began, st.session_state[key]

    def undo() -> None:
        drafts.pop(file, None)

    st.session_state[key] = text
    st.text_area("Scenario", key=key, on_change=keep, height=_HEIGHT, label_visibility="collapsed")
    typed, is_changed = shelf.sheet_of(sheet.name, text), text != plain(sheet.text)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        saves = st.button("Save and run" if sheet.suite == MINE else "Save as mine", type="primary")
        if is_changed:
            st.button("Undo my changes", on_click=undo)
        if sheet.suite == MINE:
            _draw_delete(sheet)
    if typed.error:
        show_error(typed.error.removeprefix(f"{sheet.name}, ") + " Nothing was saved." * saves)
        # The box has no line numbers.
        if (found := re.search(r", line (\d+):", typed.error)) and (lines := text.split("\n")):
            st.code(f"{found[1]}  {lines[min(int(found[1]), len(lines)) - 1][:200]}", language=None)
        return
    expected = sum(len(each.expectations) for each in typed.scenarios)
    st.caption(f"Valid, with {counted(expected, 'expectation')}.{' Not saved yet.' * is_changed}")
    if saves:
        with plain_errors():
            # If somebody else has changed it meanwhile, both versions are kept.
            if sheet.suite == MINE and began == sheet.text:
                shelf.replace(sheet, text)
                name = sheet.name
            else:
                name = shelf.add(shelf.download_name(sheet), shelf.encoded(text))
            drafts.pop(file, None)
            go_on()
            show_check(name)
            st.rerun()


def _draw_delete(sheet: Sheet) -> None:
    with st.popover("Delete", key=f"delete:{sheet.name}"), plain_errors():
        st.write("This erases the file, for good.")
        if st.button("Delete for good", type="primary"):
            shelf.delete(sheet)
            forget_results()
            go_on()
            st.session_state["drafts"].pop(f"{MINE}/{sheet.name}", None)
            st.query_params.pop("check", None)
            st.rerun()
