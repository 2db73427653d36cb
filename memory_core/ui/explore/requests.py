"""Carry out what the user asks of the server in the viewer. Its requests come from the browser."""

from collections.abc import Sequence

import streamlit as st

from memory_core.analysis.explore.exploration import Exploration
from memory_core.json_data import Json
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.widgets import resume, stop
from memory_core.ui.explore.address import MOST_ROWS, Choice, RowChoice, write_choice
from memory_core.ui.explore.ask import ask_dialog
from memory_core.ui.explore.editor import open_editor
from memory_core.ui.explore.pieces import Pieces
from memory_core.ui.explore.to_chat import chat_dialog

WORK = "explore"
"""Names the work on rows and curves, which the user may stop."""
PLACE = ("step", "message", "row", "zoom")
"""The URL parameters that say where the viewer stands."""

_DIALOG = "explore_dialog"
_DRAGGED = "explore_dragged"


def carry_out(choice: Choice, request: Json) -> None:
    """Put the viewer's place in the URL, and do whatever else the request has as `action`."""
    place = {name: printable(str(request[name])) for name in PLACE if request.get(name) is not None}
    others = {name: st.query_params.get_all(name) for name in st.query_params if name not in PLACE}
    if "step" in place and place != place_in_url():
        st.query_params.from_dict(others | place)  # At once: each write is a press of Back.
    match request.get("action"):
        case ["drag", int(budget)] if budget > 0:
            st.session_state[_DRAGGED] = choice.budget, budget
        case ["budget", int(budget)]:
            set_budget(choice, budget)
        case ["edit", int(number)] if number in range(len(choice.policies)):
            open_editor(choice, number)
        case ["add"] if (number := len(choice.policies)) < MOST_ROWS:
            choice = choice.with_row(number, choice.further_policy())
            write_choice(choice)
            open_editor(choice, number)
        case ["stop"]:
            stop(WORK)
        case ["resume"]:
            resume(WORK)
        case ["ask" | "chat" as dialog]:
            st.session_state[_DIALOG] = dialog


def place_in_url() -> dict[str, str]:
    return {name: st.query_params[name] for name in PLACE if name in st.query_params}


def dragged_budget(choice: Choice) -> int | None:
    """Return where the Budget slider is being held, if this run is for that."""
    start, budget = st.session_state.pop(_DRAGGED, (None, None))
    return budget if start == choice.budget else None  # Otherwise it has been let go since.


def set_budget(choice: Choice, budget: int) -> None:
    write_choice(choice._replace(budget=budget))
    resume(WORK)


def open_dialog(
    title: str, exploration: Exploration, rows: Sequence[RowChoice], pieces: Pieces
) -> bool:
    """Open the dialog that was asked for, at the URL's step. Return whether there is one."""
    dialog, step = st.session_state.pop(_DIALOG, None), st.query_params.get("step")
    outline = next((each for each in exploration.outline.steps if each.label == step), None)
    if dialog is None or outline is None:
        return False
    if dialog == "chat":
        specs = [row.spec for row in rows if row.number is not None]
        chat_dialog(title, exploration.conversation.keep_all, outline.seq, specs)
    else:
        ask_dialog(pieces.timelines(rows), outline.seq, outline.needs)
    return True
