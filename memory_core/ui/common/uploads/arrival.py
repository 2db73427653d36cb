"""The upload button, and what follows it: a progress bar, a file's questions, and refusals."""

from collections.abc import Callable
from dataclasses import dataclass, field

import streamlit as st
from streamlit.typing import UploadedFile

from memory_core.messages import counted
from memory_core.transcripts import ReadOptions
from memory_core.transcripts.options import NO_OPTIONS, Question
from memory_core.ui.common.escaping import escape_markdown, printable
from memory_core.ui.common.file_questions import ask_about_file
from memory_core.ui.common.layout import error_boundary, show_error
from memory_core.ui.common.streamlit_internals import release_upload
from memory_core.ui.common.uploads.held import QuestionsAbout, cache_uploads, file_or_none
from memory_core.ui.common.uploads.transcript_file import digest_of
from memory_core.ui.common.widgets import is_stopped, stoppable

_MOST_NAMED = 3


@dataclass
class _Arrival:
    """Uploaded files that are not yet read, with what the user has said about them."""

    files: list[UploadedFile]
    options: ReadOptions = NO_OPTIONS
    asked_about: UploadedFile | None = None
    questions: list[Question] = field(default_factory=list)


def upload_button(*, takes_several: bool = False) -> None:
    # A new key after each upload empties the widget, so that it stays one button.
    key = f"upload:{st.session_state.get('upload_count', 0)}:{takes_several}"

    def receive() -> None:
        given = st.session_state[key]
        if files := list(filter(is_uploaded_file, given if isinstance(given, list) else [given])):
            st.session_state["upload_count"] = st.session_state.get("upload_count", 0) + 1
            st.session_state["arrived"] = _Arrival(files)

    with st.container(key="small_upload", width=90):
        st.file_uploader(
            "Upload transcripts or a call log, in any known format",
            accept_multiple_files=takes_several,
            key=key,
            on_change=receive,
            label_visibility="collapsed",
        )


def take_upload(show: Callable[[str], None]) -> None:
    """Read the files that have just come, with a bar here, and then `show` their digest.

    Any click ends the run that is reading, so the files are held until one has finished with them.
    They are held too while a form asks what one of them leaves open.
    If they are what the URL names and had lost, the URL stays as it is. Files that were left out
    are named for as long as the others are shown.
    """
    in_url = st.query_params.get("upload", "").partition(".")[0]
    if arrival := st.session_state.get("arrived"):
        if not arrival.asked_about:
            _take(arrival, None if file_or_none("upload", in_url) else in_url, show)
        if arrival.asked_about:
            _ask(arrival, arrival.asked_about)
    digest, left_out = st.session_state.get("left_out", (None, []))
    if digest == in_url:
        _show_left_out(left_out)


def _take(arrival: _Arrival, awaited: str | None, show: Callable[[str], None]) -> None:
    files = arrival.files
    for file in files:
        release_upload(file.file_id)
    digest, left_out, work = "", list[str](), files[0].file_id
    if is_stopped(work):
        names = f"{len(files):,} files, so they are" if files[1:] else f"{files[0].name}, so it is"
        st.info(escape_markdown(f"You stopped the reading of {names} not shown."))
    else:
        with error_boundary(), stoppable(work) as progress:
            try:
                digest, left_out = cache_uploads(files, arrival.options, progress)
            except QuestionsAbout as asked:
                arrival.asked_about, arrival.questions = asked.file, asked.questions
            if digest and digest != awaited:
                show(digest)
    if arrival.asked_about:
        return
    del st.session_state["arrived"]
    if digest:
        st.session_state["left_out"] = digest, left_out
        st.rerun()
    _show_left_out(left_out)


def _ask(arrival: _Arrival, file: UploadedFile) -> None:
    """Ask a file's questions. The page below stays as it was until they are answered."""

    def leave_out() -> None:
        arrival.files = [each for each in arrival.files if each is not file]
        arrival.asked_about = None
        if not arrival.files:
            st.session_state.pop("arrived", None)

    key = digest_of(ascii((file.file_id, arrival.options)).encode())
    about = "Until it is read, the page shows what it showed before."
    if arrival.files[1:]:
        about += f" Your answers hold for all {len(arrival.files):,} files."
    answers = ask_about_file(key, file.name, arrival.questions, about=about, leave_out=leave_out)
    if answers:
        arrival.options, arrival.asked_about = arrival.options | answers, None
        st.rerun()


def _show_left_out(sentences: list[str]) -> None:
    for sentence in sentences[:_MOST_NAMED]:
        show_error(sentence)
    if rest := sentences[_MOST_NAMED:]:
        with st.expander(f"{counted(len(rest), 'more file')} left out"):
            st.text(printable("\n".join(rest)))


def is_uploaded_file(file: object) -> bool:
    """Tell a real upload from the stub of a released one, which a quick click reports again."""
    return isinstance(file, UploadedFile)
