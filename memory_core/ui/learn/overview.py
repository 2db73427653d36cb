"""The list of all lessons, and the teacher's way to bring their own."""

import streamlit as st
from markupsafe import Markup

from memory_core.errors import InvalidInput
from memory_core.scenarios.lessons.reading import MOST_BYTES
from memory_core.scenarios.lessons.running import LessonRun
from memory_core.ui.common.escaping import by_label, escape_markdown
from memory_core.ui.common.html import div, render
from memory_core.ui.common.layout import show_error
from memory_core.ui.common.session import current_auth
from memory_core.ui.common.streamlit_internals import release_upload
from memory_core.ui.learn import catalog
from memory_core.ui.learn.navigation import go_to, predictions
from memory_core.ui.learn.pictures import marks_html

_MOST_MARKS = 30


def draw_overview() -> None:
    runs = {id: catalog.load(id) for id in catalog.shipped()}
    own, refusals = {}, catalog.misnamed()
    for id in catalog.in_folder():
        try:
            own[id] = catalog.load(id)
        except InvalidInput as error:
            refusals.append(str(error))
    with st.container(key="learn_top", horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(
            render("learn.title", "How does a chatbot remember?")
            + div("ln-lead", "Short lessons. In each, you predict, see what happens, then play.")
        )
        with st.popover("For teachers", icon=":material/edit_note:"):
            _draw_files([*runs.values(), *own.values()])
        first = next(iter(runs))
        st.button("Start →", key="learn_next", on_click=go_to, args=(first,), type="primary")
    for refusal in refusals:
        show_error(refusal)
    with st.container(key="learn_cards"):
        for number, (id, run) in enumerate((runs | own).items(), 1):
            with st.container(key=f"learn_card_{number}"):
                st.html(_card(id, run, str(number) if id in runs else "+"))
                label = escape_markdown(run.lesson.title)
                st.button(label, key=f"learn_open_{number}", on_click=go_to, args=(id,))


def take_upload() -> None:
    """Open a lesson that has just been uploaded, if one has."""
    if (file := st.session_state.pop("lesson_file", None)) is not None:
        release_upload(file.file_id)
        go_to(catalog.cache_upload(file.read(MOST_BYTES + 1), file.name))
        if current_auth().guest.is_operator:
            hint = "To share this lesson, copy this page's address."
            st.toast(hint, icon=":material/link:", duration="long")


def _card(id: str, run: LessonRun, number: str) -> Markup:
    lesson = run.lesson
    marks = marks_html(run.outcomes[lesson.start].scenes[0].history[:_MOST_MARKS])
    return render("learn.card", number, lesson.title, id in predictions(), lesson.about, marks)


def _draw_files(runs: list[LessonRun]) -> None:
    st.markdown("A lesson is one text file. Download one, change or translate it, and upload it.")
    lessons = by_label((run.lesson.title for run in runs), runs)
    lesson = lessons[st.selectbox("Lesson", list(lessons))].lesson
    st.download_button(
        "Download its file",
        lesson.source.encode(errors="replace"),
        lesson.file,
        "application/yaml",
        icon=":material/download:",
        on_click="ignore",
    )
    # A new key after each file empties the widget, so that a mended file can follow.
    key = f"lesson_upload:{st.session_state.get('lesson_uploads', 0)}"

    def receive() -> None:
        st.session_state["lesson_uploads"] = st.session_state.get("lesson_uploads", 0) + 1
        st.session_state["lesson_file"] = st.session_state[key]

    st.file_uploader("Upload a lesson", key=key, on_change=receive, max_upload_size=1)
    if current_auth().guest.is_operator:
        folder = escape_markdown(str(catalog.folder()))
        st.markdown(
            "An upload opens at once, and its address works until an hour after its last use. To "
            f"keep a lesson for good, put its file in {folder}. Make that folder if it is missing."
        )
    else:
        st.markdown("An upload opens at once, for you alone, until an hour after its last use.")
    command = "memory-lab --demo --host 0.0.0.0 --folder DIR"
    st.markdown(f"To give a class your lessons over its network, start with `{command}`.")
    st.markdown("A clicker, or the arrow keys, go back and on. The digits choose.")
