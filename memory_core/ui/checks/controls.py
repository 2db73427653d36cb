"""The row above the board. The URL holds what it chooses."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from memory_core.engine.arguments import new_id
from memory_core.engine.listing import listing
from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.hosting.watching import current_recordings, watch_of
from memory_core.policies.spec import in_words, parse_spec, spec_of
from memory_core.scenarios.checking import needs_recording
from memory_core.scenarios.document import decoded
from memory_core.scenarios.reading import runnable
from memory_core.ui import uploads
from memory_core.ui.admission import is_admitted, ticket
from memory_core.ui.checks import shelf
from memory_core.ui.checks.board import Batch
from memory_core.ui.checks.shelf import CLASSIC, MINE
from memory_core.ui.discretion import told
from memory_core.ui.frame import plain_errors, show_error
from memory_core.ui.literal import distinct, in_markdown, plain
from memory_core.ui.policy_form import policy_form
from memory_core.ui.watch.recordings import RECORDING, recording_key, recording_title
from memory_core.ui.workspace import Workspace

_SUITES = {CLASSIC: "Classic suite", MINE: "My checks"}
_RECORDINGS = ("conversation", "upload", "sample", RECORDING)
_MOST_LISTED = 200
_STARTER = """\
name: Keeps the order number
policy:
  - window:max_tokens=300
  - hybrid:max_tokens=300
system: You are a support agent.
steps:
  - user: My order number is 0048213.
    assistant: Thanks, noted.
  - filler: 20  # turns of unrelated talk
  - user: What is my order number?
    expect:
      prompt_contains: "0048213"
      reply_contains: "0048213"
"""


def show_check(name: str, part: str = "Result") -> None:
    st.query_params.update(suite=MINE, check=name, show=part.lower())
    st.query_params.pop("under", None)


def part_choice() -> str:
    part = "Edit" if st.query_params.get("show") == "edit" else "Result"
    st.session_state["check_part"] = part
    st.segmented_control(
        "Show",
        ("Result", "Edit"),
        key="check_part",
        required=True,
        on_change=lambda: st.query_params.update(show=st.session_state["check_part"].lower()),
        label_visibility="collapsed",
    )
    return part


def suite_choice() -> str:
    asked = st.query_params.get("suite")
    st.session_state["suite"] = suite = asked if asked in _SUITES else CLASSIC
    st.segmented_control(
        "Suite",
        _SUITES,
        format_func=_SUITES.__getitem__,
        key="suite",
        required=True,
        on_change=lambda: st.query_params.update(suite=st.session_state["suite"]),
        label_visibility="collapsed",
    )
    return str(suite)


def recording_choice(space: Workspace) -> tuple[str, str] | None:
    """The kind and name of what to hold the checks against; None to simulate."""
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
    labels = distinct(["Simulate policies", *(f"Observed: {name}" for name in names.values())])
    options = dict(zip(labels, [None, *names], strict=True))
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


def policies_choice(own: list[str]) -> list[str]:
    """Empty if each scenario runs under its own."""
    chosen, own = [], [spec for spec in own if not needs_recording(spec)]
    for text in st.query_params.get_all("policy"):
        try:
            chosen.append(spec_of(parse_spec(runnable(text))))
        except InvalidInput as error:
            st.toast(in_markdown(f"Part of this link was ignored. {error}"))
    label = f"Policies ({len(chosen)})" if chosen else "Policies"
    with st.popover(label, icon=":material/tune:"), st.container(width=560), plain_errors():
        usual = shelf.sheets(CLASSIC)[0].scenarios[0].policies
        known = list(dict.fromkeys([*chosen, *own, *(spec_of(parse_spec(x)) for x in usual)]))
        specs = dict(zip(distinct([in_words(spec) for spec in known]), known, strict=True))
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
                _set_policies([*(chosen or own), runnable(added)])
                st.rerun()
    return chosen


def batch_choice(space: Workspace, checks: int) -> Batch:
    settings = space.settings
    if not settings.use_endpoint:
        return Batch()
    batch: Batch | None = st.session_state.get("batch")
    label = in_markdown(settings.endpoint.name) if batch else "Quoting reader"
    with st.popover(label, icon=":material/smart_toy:", key=f"batch:{batch}"):
        repeat = st.number_input("Runs of each check, for a pass rate", 1, 100)
        st.caption(in_markdown(f"{checks * repeat:,} runs go to {settings.endpoint.host}."))
        if st.button(in_markdown(f"Run with {settings.endpoint.name}"), type="primary"):
            st.session_state["batch"] = Batch(new_id(), repeat)
            st.rerun()
        if batch:
            st.button("Back to the quoting reader", on_click=st.session_state.pop, args=("batch",))
    if batch:
        st.session_state["batch"] = batch._replace(may_call=False)
    return batch or Batch()


def new_button() -> None:
    if st.button("New check", icon=":material/add:"):
        with plain_errors():
            show_check(shelf.add(shelf.name_for("my check"), _STARTER.encode()), "Edit")
            st.rerun()


def upload_button() -> None:
    # A new key after each upload empties the widget, so that it stays one button.
    key = f"checks_upload:{st.session_state.get('upload_count', 0)}"

    def receive() -> None:
        if not is_admitted():
            return
        st.session_state["upload_count"] = st.session_state.get("upload_count", 0) + 1
        # Scenarios last, since they may need a transcript.
        files = sorted(filter(uploads.arrived, st.session_state[key] or ()), key=_is_yaml)
        st.session_state["upload_remarks"] = [_taken(file) for file in files]

    with st.container(key="small_upload", width=90):
        label = "Upload scenarios, transcripts that they name, or a call log"
        st.file_uploader(
            label, None, True, key=key, on_change=receive, label_visibility="collapsed"
        )


def draw_upload_remarks() -> None:
    for is_refusal, sentence in st.session_state.pop("upload_remarks", ()):
        if is_refusal:
            show_error(sentence)
        else:
            st.toast(in_markdown(sentence))


def _is_yaml(file: UploadedFile) -> bool:
    return str(file.name).lower().endswith(shelf.YAML)


def _taken(file: UploadedFile) -> tuple[bool, str]:
    """Whether it was refused, and what became of it."""
    uploads.release(file.file_id)
    try:
        if _is_yaml(file):
            text = decoded(file.getvalue(), file.name)
            if error := shelf.sheet_of(file.name, text).error:
                raise InvalidInput(error)
            show_check(name := shelf.add(shelf.collected_name(file.name), shelf.encoded(text)))
            return False, f"{name} is among your checks."
        digest = uploads.keep_upload(file, file.name)
        if any(each.calls or each.log for each in uploads.file_of("upload", digest).transcripts):
            _observe(("upload", digest))
            return False, f"The checks are now held against {file.name}."
        name = shelf.add(file.name, file.getvalue())
        return False, f'Saved. A step "transcript: {name}" starts from it.'
    except MemoryCoreError as error:
        return True, told(error, ticket().guest)


def _observe(recording: tuple[str, str] | None) -> None:
    for kind in _RECORDINGS:
        st.query_params.pop(kind, None)
    if recording:
        st.query_params[recording[0]] = plain(recording[1])


def _set_policies(specs: list[str]) -> None:
    st.query_params.pop("policy", None)
    if specs:
        st.query_params["policy"] = list(dict.fromkeys(specs))
