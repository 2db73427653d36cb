"""The panel beside the grid: one cell's result, its download, and the editor of its file."""

import re
import shlex
from collections.abc import Sequence
from functools import partial

import streamlit as st

from memory_core.counting import DEFAULT_COUNTER
from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.scenarios.checking import NEEDS_RECORDING, SIMULATED
from memory_core.scenarios.verdicts import CAUSES, Verdict
from memory_core.ui.checks import storage
from memory_core.ui.checks.controls import show_check
from memory_core.ui.checks.grid import verdict_html
from memory_core.ui.checks.results import Cell, Row, forget_results
from memory_core.ui.checks.storage import MINE, CheckFile
from memory_core.ui.checks.transfer import download_name, download_of
from memory_core.ui.common import links
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import NO_HTML, join_html, note, render, warning_box
from memory_core.ui.common.layout import delete_button, error_boundary, show_error
from memory_core.ui.common.links import RECORDING
from memory_core.ui.common.widgets import resume

_MOST_SHOWN = 30
_CHOOSE = (
    "It tests an application. Upload a call log, or choose a recording or a stored conversation in "
    "the list above; or simulate it under Policies."
)
_REALLY_SENT = "Observed: held against the prompts that were really sent, found by the user's text."
_EDITOR_HEIGHT = 300


def draw_result(row: Row, cell: Cell | None) -> None:
    if row.check_file.error:
        st.html(warning_box("This file cannot be read.", row.check_file.error))
        return
    if cell is None or cell.result is None:
        st.html(note("This check has not been run as it now stands."))
        return
    result = cell.result
    how = "Observed" if result.policy is None else in_words(result.policy)
    outcome = {"PASS": "✓ Passes", "FAIL": "✗ Fails", "ERROR": "⚠ Could not run"}[result.word]
    style = result.word.lower()
    if result.is_inconclusive:
        outcome, style = f"? {CAUSES[str(result.failures[0].cause)]}", "error"
        how = "Inconclusive" if result.policy is None else how
    elif result.error == NEEDS_RECORDING:
        outcome, style = "Needs a recording", "waiting"
    error = _CHOOSE if result.error == NEEDS_RECORDING else result.error or ""
    rate = f" · {result.rate}" if result.runs > 1 else ""
    st.html(
        render("checks.outcome", style, outcome, how + rate)
        + (note(result.scenario.about) if result.scenario.about else NO_HTML)
        + (warning_box("Not run.", error) if result.error else NO_HTML)
    )
    held = [(each, each.sentence) for each in result.verdicts if not each.cause]
    sentences, last = [*result.failure_sentences(), *held], None
    for verdict, sentence in sentences[:_MOST_SHOWN]:
        st.html(verdict_html(verdict, sentence, result.place(verdict)))
        if verdict.conversation is not None and last != (verdict.conversation, verdict.step):
            last = verdict.conversation, verdict.step
            _draw_link(cell, verdict)
    more = [f"And {len(sentences) - _MOST_SHOWN:,} more."] if len(sentences) > _MOST_SHOWN else []
    basis = _REALLY_SENT if result.policy is None else SIMULATED
    if remarks := [*more, *result.notes, *([basis] if result.runs else [])]:
        st.html(join_html(map(note, remarks)))


def draw_download(
    row: Row,
    policies: Sequence[str],
    recording: tuple[str, str] | None,
    counter: str,
    model: str | None,
) -> None:
    """Offer the check as it was run, with the command that gives the same result.

    It is not drawn beside the editor, where it could miss what was just typed.
    """
    name, data = download_name(row.check_file), partial(download_of, row.check_file, policies)
    st.download_button("Download", data, name, icon=":material/download:", on_click="ignore")
    if row.check_file.error:
        return
    command = ["memory-lab", "check", storage.collected_name(row.check_file.name)]
    if recording and recording[0] in (RECORDING, "conversation"):
        command += ["--observed", recording[1]]
    elif recording or (row.is_for_an_application and not policies):
        command += ["--observed", "CALL_LOG"]
    if model:
        command += ["--model", model]
    if counter != DEFAULT_COUNTER:
        command += ["--counter", counter]
    st.html(render("checks.command", shlex.join(command)))


def draw_editor(check_file: CheckFile) -> None:
    """Draw a file's editor. What was typed outlasts a refusal, and a look at another check."""
    # For each file, what it held when the typing began, and what was typed.
    drafts: dict[str, tuple[str, str]] = st.session_state.setdefault("drafts", {})
    path = f"{check_file.suite}/{check_file.name}"
    began, text = drafts.get(path, (check_file.text, printable(check_file.text)))
    key = f"editor:{path}"

    def keep() -> None:
        drafts[path] = began, st.session_state[key]

    def undo() -> None:
        drafts.pop(path, None)

    def delete() -> None:
        storage.delete(check_file)
        forget_results()
        resume()
        drafts.pop(path, None)
        st.query_params.pop("check", None)

    st.session_state[key] = text
    st.text_area(
        "Scenario", key=key, on_change=keep, height=_EDITOR_HEIGHT, label_visibility="collapsed"
    )
    typed = storage.parse_check_file(check_file.name, text)
    is_changed = text != printable(check_file.text)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        label = "Save and run" if check_file.suite == MINE else "Save as mine"
        saves = st.button(label, type="primary")
        if is_changed:
            st.button("Undo my changes", on_click=undo)
        if check_file.suite == MINE:
            delete_button(check_file.name, "This erases the file, for good.", delete)
    if typed.error:
        ending = " Nothing was saved." if saves else ""
        show_error(typed.error.removeprefix(f"{check_file.name}, ") + ending)
        # The box has no line numbers.
        if (found := re.search(r", line (\d+):", typed.error)) and (lines := text.split("\n")):
            st.code(f"{found[1]}  {lines[min(int(found[1]), len(lines)) - 1][:200]}", language=None)
        return
    expected = sum(len(each.expectations) for each in typed.scenarios)
    ending = " Not saved yet." if is_changed else ""
    st.caption(f"Valid, with {counted(expected, 'expectation')}.{ending}")
    if saves:
        with error_boundary():
            # If somebody else has changed it meanwhile, both versions are kept.
            if check_file.suite == MINE and began == check_file.text:
                storage.replace(check_file, text)
                name = check_file.name
            else:
                name = storage.add_check(check_file.name, text)
            drafts.pop(path, None)
            resume()
            show_check(name)
            st.rerun()


def _draw_link(cell: Cell, verdict: Verdict) -> None:
    address = cell.address(str(verdict.conversation))
    address = address | ({"step": verdict.step} if verdict.step else {})
    if isinstance(verdict.expectation.value, str):
        address |= {"find": verdict.expectation.value[:500]}
    links.draw_link(links.INSPECT, "Open in Inspect", address)
