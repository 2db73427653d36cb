"""The row of controls above the grid. The URL holds what they choose."""

import streamlit as st

from memory_core.engine import listing, new_id
from memory_core.errors import InvalidInput
from memory_core.hosting.watching import current_recordings, watch_of
from memory_core.policies.spec import in_words, parse_spec, spec_of
from memory_core.scenarios.checking import is_for_an_application, needs_recording
from memory_core.scenarios.reading import require_runnable
from memory_core.transcripts.options import NO_OPTIONS, Question
from memory_core.ui.checks import storage
from memory_core.ui.checks.results import Batch, Row
from memory_core.ui.checks.storage import ALL, APPLICATION, CLASSIC, MINE
from memory_core.ui.checks.transfer import Answers, File, Upload
from memory_core.ui.common import uploads
from memory_core.ui.common.escaping import by_label, escape_markdown, printable
from memory_core.ui.common.file_questions import ask_about_file
from memory_core.ui.common.layout import error_boundary, show_error
from memory_core.ui.common.links import RECORDING, recording_key, recording_title
from memory_core.ui.common.policy_form import policy_form
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.session import current_auth, is_admitted
from memory_core.ui.common.streamlit_internals import release_upload
from memory_core.ui.common.widgets import url_tabs
from memory_core.ui.common.workspace import Workspace

_SUITES = {CLASSIC: "Classic suite", MINE: "My checks"}
_RECORDINGS = ("conversation", "upload", "sample", RECORDING)
_MOST_LISTED = 200


def show_check(name: str) -> None:
    """Open one of the user's checks, even if it is of a kind that is being left out."""
    st.query_params.update(suite=MINE, check=name, show="result")
    st.query_params.pop("under", None)
    files = (each for each in storage.read_suite(MINE) if each.name == name)
    scenarios = (scenario for file in files for scenario in file.scenarios)
    is_observing = any(kind in st.query_params for kind in _RECORDINGS)
    if is_observing and not all(map(is_for_an_application, scenarios)):
        st.query_params["checks"] = ALL


def part_choice() -> str:
    part = "Edit" if st.query_params.get("show") == "edit" else "Result"
    url_tabs("show", ("Result", "Edit"), part, key="check_part")
    return part


def suite_choice() -> str:
    asked = st.query_params.get("suite", "")
    suite = asked if asked in _SUITES else CLASSIC
    url_tabs("suite", list(_SUITES), suite, key="suite", label_of=_SUITES.__getitem__)
    return suite


def recording_choice(space: Workspace) -> tuple[str, str] | None:
    """Draw the list of recordings. Return the chosen one's kind and name, or None to simulate."""
    params = st.query_params
    current = next(((kind, params[kind]) for kind in _RECORDINGS if kind in params), None)
    if current and current[0] in ("upload", "sample"):
        current = current[0], current[1].partition(".")[0]
    held = uploads.session_uploads(current[1] if current and current[0] == "upload" else None)
    names = {("upload", digest): file.title for digest, file in held.items()}
    stored = [each for each in listing(space.memory, _MOST_LISTED) if each.turns]
    places = filter(None, (watch_of(each.id) for each in stored))
    latest = current_recordings(space.memory)
    for name, number in [*latest.items(), *(place[:2] for place in places)]:
        age = " (earlier)" if number < latest.get(name, 0) else ""
        names[RECORDING, recording_key(name, number)] = recording_title(name, number) + age
    if current and current[0] == RECORDING and current[1] in latest:
        current = RECORDING, recording_key(current[1], latest[current[1]])
    names |= {("conversation", each.id): each.name for each in stored}
    names |= {current: current[1]} if current and current not in names else {}
    labels = ["Simulate policies", *(f"Observed: {name}" for name in names.values())]
    options = by_label(labels, [None, *names])
    st.session_state["recording"] = next(k for k, each in options.items() if each == current)
    st.selectbox(
        "Run against",
        options,
        key="recording",
        on_change=lambda: _observe(options.get(st.session_state["recording"])),
        label_visibility="collapsed",
        width=260,
    )
    return current


def rows_to_observe(rows: list[Row]) -> list[Row]:
    """Offer to include the checks of policies, and return the rows to hold against a recording.

    A check of a policy says nothing of an application that never had its conversation, so it is
    left out unless the user asks for it, or chose the recording and has no other kind.
    """
    others = [row for row in rows if row.number and not row.is_for_an_application]
    if not others:
        return rows
    default = APPLICATION if any(row.is_for_an_application for row in rows) else ALL
    st.session_state["all_checks"] = takes_all = st.query_params.get("checks", default) == ALL
    st.toggle(
        f"Policy checks too ({len(others):,})",
        key="all_checks",
        on_change=lambda: st.query_params.update(checks=APPLICATION if takes_all else ALL),
        help="They were written to test a policy. Include them if you had the same conversation "
        "with your application.",
    )
    return [row for row in rows if takes_all or not row.number or row.is_for_an_application]


def policies_choice(own: list[str]) -> list[str]:
    """Draw the choice of policies, and return it. It is empty if each scenario runs its own."""
    chosen, own = [], [spec for spec in own if not needs_recording(spec)]
    for text in st.query_params.get_all("policy"):
        try:
            chosen.append(spec_of(parse_spec(require_runnable(text))))
        except InvalidInput as error:
            st.toast(escape_markdown(f"Part of this link was ignored. {error}"))
    label = f"Policies ({len(chosen)})" if chosen else "Policies"
    with st.popover(label, icon=":material/tune:"), st.container(width=560), error_boundary():
        specs = policy_options([*chosen, *own])
        st.session_state["check_policies"] = [k for k, spec in specs.items() if spec in chosen]
        st.multiselect(
            "Run every check under",
            specs,
            key="check_policies",
            on_change=lambda: _set_policies([specs[x] for x in st.session_state["check_policies"]]),
            placeholder="The policies that each one names",
        )
        with st.expander("Add any other policy"):
            if added := policy_form("checks", "hybrid:max_tokens=500", "Add"):
                _set_policies([*(chosen or own), require_runnable(added)])
                st.rerun()
    return chosen


def policy_options(specs: list[str]) -> dict[str, str]:
    """Return these specs and then the classic suite's, each under its name in words."""
    usual = storage.read_suite(CLASSIC)[0].scenarios[0].policies
    known = list(dict.fromkeys([*specs, *(spec_of(parse_spec(each)) for each in usual)]))
    return by_label(map(in_words, known), known)


def batch_choice(space: Workspace, checks: int) -> Batch:
    """Draw the choice between the quoting reader and the endpoint, if there is an endpoint."""
    settings = space.settings
    if not settings.use_endpoint:
        return Batch()
    batch: Batch | None = st.session_state.get("batch")
    label = escape_markdown(settings.endpoint.name) if batch else "Quoting reader"
    with st.popover(label, icon=":material/smart_toy:", key=f"batch:{batch}"):
        repeat = st.number_input("Runs of each check, for a pass rate", 1, 100)
        st.caption(escape_markdown(f"{checks * repeat:,} runs go to {settings.endpoint.host}."))
        if st.button(escape_markdown(f"Run with {settings.endpoint.name}"), type="primary"):
            st.session_state["batch"] = Batch(new_id(), repeat)
            st.rerun()
        if batch:
            st.button("Back to the quoting reader", on_click=st.session_state.pop, args=("batch",))
    if batch:
        st.session_state["batch"] = batch._replace(may_call=False)
    return batch or Batch()


def upload_button() -> None:
    # A new key after each upload empties the widget, so that it stays one button.
    key = f"checks_upload:{st.session_state.get('upload_count', 0)}"

    def receive() -> None:
        if not is_admitted():
            return
        st.session_state["upload_count"] = st.session_state.get("upload_count", 0) + 1
        files = []
        for file in filter(uploads.is_uploaded_file, st.session_state[key] or ()):
            files.append(File(file.name, file.getvalue()))
            release_upload(file.file_id)
        _take_upload(files, {})

    with st.container(key="small_upload", width=90):
        label = "Upload checks or a ZIP of them, transcripts that they name, or a call log"
        st.file_uploader(
            label, None, True, key=key, on_change=receive, label_visibility="collapsed"
        )


def _take_upload(files: list[File], answers: Answers) -> None:
    """Save the files, or hold them while a form asks what one of them leaves open."""
    upload = Upload(files, st.get_option("server.maxUploadSize") << 20, answers)
    st.session_state.pop("checks_asked", None)
    if upload.asked:
        st.session_state["checks_asked"] = files, answers, *upload.asked
        return
    if upload.call_log:
        _observe(("upload", upload.call_log))
    if upload.checks:
        show_check(upload.checks[0])
    refusals = [redact_error(error, current_auth().guest) for error in upload.refusals]
    st.session_state["upload_remarks"] = refusals, upload.remarks


def _ask(files: list[File], answers: Answers, name: str, questions: list[Question]) -> None:
    def leave_out() -> None:
        if is_admitted():
            _take_upload(files, {**answers, name: None})

    key = ascii((st.session_state["upload_count"], answers))
    about = "Nothing is saved until it is read or left out."
    if given := ask_about_file(key, name, questions, about=about, leave_out=leave_out):
        _take_upload(files, {**answers, name: (answers.get(name) or NO_OPTIONS) | given})
        st.rerun()


def draw_upload_remarks() -> None:
    """Say what became of the last upload, or ask its questions."""
    if asked := st.session_state.get("checks_asked"):
        _ask(*asked)
    refusals, remarks = st.session_state.pop("upload_remarks", ((), ()))
    for sentence in refusals:
        show_error(sentence)
    for sentence in remarks:
        st.toast(escape_markdown(sentence))


def _observe(recording: tuple[str, str] | None) -> None:
    for parameter in (*_RECORDINGS, "checks"):
        st.query_params.pop(parameter, None)
    if recording:
        st.query_params[recording[0]] = printable(recording[1])


def _set_policies(specs: list[str]) -> None:
    st.query_params.pop("policy", None)
    if specs:
        st.query_params["policy"] = list(dict.fromkeys(specs))
