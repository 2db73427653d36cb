"""Importing, view by view: choose a file, read it, answer its questions, pick, and store."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import streamlit as st

from memory_core.engine import Memory
from memory_core.errors import MemoryCoreError
from memory_core.messages import counted
from memory_core.policies.spec import DEFAULT_POLICY, in_words
from memory_core.transcripts import OpenQuestions, Reading
from memory_core.transfer import ImportResult, Preview, count_in_words, import_all, preview
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.file_questions import ask_about_file
from memory_core.ui.common.html import note, one_line
from memory_core.ui.common.layout import show_error
from memory_core.ui.common.policy_form import policy_form
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.session import current_auth
from memory_core.ui.common.streamlit_internals import Container
from memory_core.ui.conversations.import_forms import choose_file, draw_table, matching

_REPAINT_SECONDS = 0.2
_MOST_NAMED = 5
# The table's toolbar would cover the button above it.
_STYLE = '<style>[data-testid="stElementToolbar"] { display: none; }</style>'
_T = TypeVar("_T")
Tick = Callable[[int], None]


class JobStopped(Exception):
    """Raised inside a `BackgroundJob`'s work to end it."""


class BackgroundJob(Generic[_T]):
    """Runs long work in a thread of its own, so that a click or another page does not end it.

    The work reports its count to the tick that it is given. The tick raises `JobStopped` after
    `stop`, and `NotAdmitted` once the key of the session that began the job is revoked.
    """

    def __init__(self, work: Callable[[Tick], _T]) -> None:
        self.count = 0
        self._auth = current_auth()
        self.is_stopping = False
        self._outcome: tuple[_T] | Exception = JobStopped()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=False)
        self._thread.start()

    def stop(self) -> None:
        self.is_stopping = True

    def wait(self, seconds: float | None) -> bool:
        """Wait at most this long, and tell whether the job has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def result(self) -> _T:
        """Return the result of a job that has ended, or raise what its work raised."""
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome[0]

    def _run(self, work: Callable[[Tick], _T]) -> None:
        try:
            self._outcome = (work(self._tick),)
        except Exception as error:
            self._outcome = error

    def _tick(self, count: int) -> None:
        self.count = count
        self._auth.check_periodically()
        # A dashboard that is closing waits for this thread, so an import can still be taken back.
        if self.is_stopping or not threading.main_thread().is_alive():
            raise JobStopped


_KEY, _OUTCOME = "importing", "imported"


@dataclass
class _Import:
    """What the session holds of one file. The jobs' threads never touch the page."""

    key: str = field(default_factory=lambda: secrets.token_hex(4))
    reading: Reading | None = None
    reader: BackgroundJob[list[Preview]] | None = None
    rounds: int = 0
    """How often questions about the file were answered."""
    notes: list[str] = field(default_factory=list)
    ticked: set[int] = field(default_factory=set)
    policy: str = DEFAULT_POLICY
    storer: BackgroundJob[list[ImportResult]] | None = None
    wanted: int = 0
    failure: str = ""


def open_import() -> None:
    st.session_state[_KEY] = _Import()


def is_importing() -> bool:
    return _KEY in st.session_state


def draw_outcome() -> None:
    """Say how the import went, if one has just ended."""
    if outcome := st.session_state.pop(_OUTCOME, None):
        st.success(outcome[0], icon=":material/check:")
        _draw_notes(outcome[1:])


def draw_import(memory: Memory) -> None:
    state: _Import = st.session_state[_KEY]
    st.html(_STYLE)
    # One element in all, so that each view replaces the last whole, even while it waits.
    view = st.empty()
    if state.reading and state.storer:
        _store(view, state, state.reading, state.storer)
    elif state.reading and state.reader:
        _read(view, state, state.reading, state.reader, memory)
    else:
        with view.container():
            _heading(state, "Nothing is stored before you have seen a preview.")
            if reading := choose_file(state.key):
                _begin(state, reading, memory)


def _close() -> None:
    st.session_state.pop(_KEY, None)


def _heading(state: _Import, about: str) -> None:
    title = state.reading.name if state.reading else "Import conversations"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(one_line(title) + note(about))
        if state.reading:
            st.button("Choose another file", on_click=open_import)
        st.button("Cancel", on_click=_close)


def _begin(state: _Import, reading: Reading, memory: Memory) -> None:
    def read(tick: Tick) -> list[Preview]:
        found = []
        for each in preview(reading, memory):
            found.append(each)
            tick(len(found))
        state.notes = reading.notes.sentences()
        return found

    state.reading, state.reader = reading, BackgroundJob(read)
    st.rerun()


def _read(
    view: Container,
    state: _Import,
    reading: Reading,
    reader: BackgroundJob[list[Preview]],
    memory: Memory,
) -> None:
    def stop() -> None:
        reader.stop()
        open_import()

    def progress() -> tuple[float, str]:
        return reading.progress, f"{counted(reader.count, 'conversation')} found"

    _wait(view, reader, f"Reading {reading.name}", progress, stop)
    with view.container():
        try:
            found = reader.result()
        except OpenQuestions as error:
            _heading(state, "Nothing is stored before you have seen a preview.")
            key = f"{state.key}:{state.rounds}"
            if answers := ask_about_file(key, "this file", error.questions):
                reading.options |= answers
                state.rounds += 1
                _begin(state, reading, memory)
            return
        except Exception:
            _heading(state, "It cannot be read, and nothing was stored.")
            raise
        messages = counted(sum(each.messages for each in found), "message")
        about = f"{reading.format} · {count_in_words(found)} · {messages}"
        if stored := sum(each.is_stored for each in found):
            about += f" · {stored:,} already stored"
        _heading(state, about)
        if state.failure:
            show_error(state.failure)
        _draw_notes(state.notes)
        if picked := _pick(state, found):
            state.wanted, state.failure = len(picked), ""
            store = partial(import_all, memory, reading, state.policy, picked=picked)
            state.storer = BackgroundJob(store)
            st.rerun()


def _pick(state: _Import, found: list[Preview]) -> set[int]:
    """Draw the preview. Return the numbers of what to import, once the button is pressed."""
    bar = st.container(horizontal=True, vertical_alignment="center")
    query = bar.text_input(
        "Search the file",
        key=f"query:{state.key}",
        placeholder="Search titles and first questions, and tick the ones you want",
        icon=":material/search:",
        label_visibility="collapsed",
    )
    conversations = [each for each in found if not each.is_profile]
    above_table = st.container()
    if shown := matching(conversations, query):
        draw_table(shown, state.ticked, f"table:{state.key}:{query}")
    elif conversations:
        st.info("No title or first question holds that text.")
    is_narrowed = bool(state.ticked) or len(shown) < len(conversations)
    with above_table:
        profiles = _pick_profiles([each for each in found if each.is_profile], not is_narrowed)
    if all(each.has_steps for each in found):
        st.html(note("This file brings its own steps, which are stored as they are."))
    else:
        label = escape_markdown(in_words(state.policy))
        # The key holds the spec, so the popover closes once that has changed.
        with bar.popover(label, icon=":material/tune:", key=f"policy:{state.policy}"):
            st.html(note("The file has no steps of its own, so they are simulated under this."))
            if spec := policy_form("import", state.policy, "Use this policy"):
                state.policy = spec
                st.rerun()
    picked = [each for each in found if each.number in state.ticked] or shown
    how = "ticked" if state.ticked else "found" if is_narrowed else ""
    label, picked = _button_label(picked, profiles, how), picked + profiles
    is_idle = all(each.is_stored for each in picked)
    is_pressed = bar.button(label, type="primary", key="import_picked", disabled=is_idle)
    return {each.number for each in picked} if is_pressed else set()


def _pick_profiles(profiles: list[Preview], by_default: bool) -> list[Preview]:
    """Offer the profiles that were exported without a conversation, and return those wanted."""
    new = [each for each in profiles if not each.is_stored]
    if not new:
        return []
    more = f" and {len(new) - _MOST_NAMED:,} more" if len(new) > _MOST_NAMED else ""
    titles = escape_markdown(", ".join(each.title for each in new[:_MOST_NAMED]))
    label = f"Include what was saved without a conversation: {titles}{more}"
    return new if st.checkbox(label, by_default) else []


def _button_label(picked: list[Preview], profiles: list[Preview], how: str) -> str:
    """Say what a press would store. `how` is "ticked" or "found", or empty for the whole file."""
    new = [each for each in picked if not each.is_stored]
    if profiles:
        return f"Import {count_in_words(new + profiles)}"
    if not new and (picked or not how):
        return "Already stored"
    if len(new) < len(picked):
        return f"Import the {len(new):,} new"
    if how:
        return f"Import the {len(new):,} {how}"
    return f"Import all {len(new):,}" if len(new) > 1 else "Import it"


def _store(
    view: Container, state: _Import, reading: Reading, storer: BackgroundJob[list[ImportResult]]
) -> None:
    def progress() -> tuple[float, str]:
        if storer.is_stopping:
            return storer.count / state.wanted, "Stopping, and taking back what was stored…"
        # A few picks may lie anywhere in the file, and some formats are read whole first.
        share = min(storer.count / state.wanted, 1) / 2 + reading.progress / 2
        return share, f"{storer.count:,} of {state.wanted:,} stored"

    _wait(view, storer, f"Importing {reading.name}", progress, storer.stop)
    state.storer = None
    try:
        imported = storer.result()
    except JobStopped:
        st.session_state[_OUTCOME] = ["The import was stopped, and nothing was stored."]
    except MemoryCoreError as error:
        state.failure = f"{redact_error(error, current_auth().guest)} Nothing was imported."
    else:
        new = [each for each in imported if each.is_new]
        expired = sum(each.has_expired for each in imported)
        sentence = f"Imported {count_in_words(new)}."
        if known := len(imported) - len(new) - expired:
            sentence += f" The store already had {known:,}."
        if expired:
            sentence += f" Left out {expired:,} that had expired."
        if any(not each.is_profile for each in new):
            sentence += " The list goes by each one's last message, so old ones are further down."
        st.session_state[_OUTCOME] = [sentence, *state.notes]
        _close()
    st.rerun()


def _wait(
    view: Container,
    job: BackgroundJob[Any],
    title: str,
    progress: Callable[[], tuple[float, str]],
    stop: Callable[[], None],
) -> None:
    if job.wait(_REPAINT_SECONDS):
        return
    with view.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            st.html(one_line(title))
            bar = st.progress(*progress())
        st.button("Stop", icon=":material/stop:", on_click=stop, disabled=job.is_stopping)
    while not job.wait(_REPAINT_SECONDS):
        bar.progress(*progress())


def _draw_notes(sentences: list[str]) -> None:
    if sentences:
        st.warning("  \n".join(map(escape_markdown, sentences)), icon=":material/info:")
