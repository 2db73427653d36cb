"""One cell of the board: what was expected, what happened, and the way to Inspect."""

import shlex
from collections.abc import Sequence

import streamlit as st

from memory_core.counting import DEFAULT_COUNTER
from memory_core.policies.spec import in_words
from memory_core.scenarios.checking import NEEDS_RECORDING, SIMULATED, Result
from memory_core.scenarios.judging import CAUSES, Verdict
from memory_core.ui import links
from memory_core.ui.bubbles import note, warning_box
from memory_core.ui.checks import shelf
from memory_core.ui.checks.board import Cell, Row
from memory_core.ui.checks.files import download_name, download_of
from memory_core.ui.checks.verdicts import verdict_html
from memory_core.ui.literal import in_html, plain
from memory_core.ui.watch.recordings import RECORDING

_MOST_SHOWN = 30
_CHOOSE = (
    "It tests an application. Upload a call log, or choose a recording or a stored conversation in "
    "the list above; or simulate it under Policies."
)
_REALLY_SENT = "Observed: held against the prompts that were really sent, found by the user's text."


def draw_result(row: Row, cell: Cell | None) -> None:
    if row.sheet.error:
        st.html(warning_box("This file cannot be read.", row.sheet.error))
        return
    if cell is None or cell.result is None:
        st.html(note("This check has not been run as it now stands."))
        return
    result = cell.result
    how = "Observed" if result.policy is None else in_words(result.policy)
    outcome = {"PASS": "✓ Passes", "FAIL": "✗ Fails", "ERROR": "⚠ Could not run"}[result.word]
    look = result.word.lower()
    if result.is_inconclusive:
        outcome, look = f"? {CAUSES[str(result.failures[0].cause)]}", "error"
        how = "Inconclusive" if result.policy is None else how
    error = _CHOOSE if result.error == NEEDS_RECORDING else result.error or ""
    rate = f" · {result.rate}" if result.runs > 1 else ""
    st.html(
        f'<div><b class="ml-{look}">{outcome}</b> · {in_html(how + rate)}</div>'
        + (note(result.scenario.about) if result.scenario.about else "")
        + (warning_box("Not run.", error) if result.error else "")
    )
    held = [(each, each.sentence) for each in result.verdicts if not each.cause]
    told, last = [*result.told_once(), *held], None
    for verdict, sentence in told[:_MOST_SHOWN]:
        st.html(verdict_html(verdict, sentence, result.place(verdict)))
        if verdict.conversation is not None and last != (last := verdict[3:5]):
            _draw_link(cell, verdict)
    more = [f"And {len(told) - _MOST_SHOWN:,} more."] if len(told) > _MOST_SHOWN else []
    if remarks := [*more, *result.notes, *([_basis(result)] if result.runs else [])]:
        st.html("".join(map(note, remarks)))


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
    name, data = (
        download_name(row.sheet),
        lambda: download_of(row.sheet, policies),
    )
    st.download_button("Download", data, name, icon=":material/download:", on_click="ignore")
    if row.sheet.error:
        return
    command = ["memory-lab", "check", shelf.download_name(row.sheet)]
    if recording and recording[0] in (RECORDING, "conversation"):
        command += ["--observed", recording[1]]
    elif recording or (row.is_for_an_application and not policies):
        command += ["--observed", "CALL_LOG"]
    if model:
        command += ["--model", model]
    if counter != DEFAULT_COUNTER:
        command += ["--counter", counter]
    st.html(f'<div class="ml-note">Run it with <code>{in_html(shlex.join(command))}</code></div>')


def _basis(result: Result) -> str:
    return _REALLY_SENT if result.policy is None else SIMULATED


def _draw_link(cell: Cell, verdict: Verdict) -> None:
    address = cell.address(str(verdict.conversation))
    address = address | ({"step": verdict.step} if verdict.step else {})
    if isinstance(verdict.expectation.value, str):
        address |= {"find": verdict.expectation.value[:500]}
    st.page_link(
        links.INSPECT,
        label="Open in Inspect",
        icon=":material/search:",
        query_params={key: plain(text) for key, text in address.items()},
    )
