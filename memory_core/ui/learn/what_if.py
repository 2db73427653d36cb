"""The What if view: a question from the room, answered under four policies side by side."""

import streamlit as st

from memory_core.engine import new_id, starting_with
from memory_core.scenarios.lessons.running import LessonRun
from memory_core.scenarios.lessons.what_if import (
    Lane,
    ask,
    choose_lanes,
    is_unanswerable,
    own_question,
    split_at_question,
)
from memory_core.ui.chat.message_box import ALL, INPUT, TARGET
from memory_core.ui.common import links
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import div
from memory_core.ui.common.workspace import workspace
from memory_core.ui.learn.navigation import LONGEST_QUESTION, STEPS, WHAT_IF, Place, go_to
from memory_core.ui.learn.pictures import Wording, what_if_html


def draw_what_if(run: LessonRun, place: Place) -> None:
    """Draw all that is below the heading. Only the button that opens Chat stores anything."""
    lesson, say = run.lesson, Wording(run.lesson)
    _draw_question(run, place)
    lanes, has_no_answer = _played(run, lesson.source, place.setting, place.question)
    if has_no_answer:
        st.html(div("ln-hint ml-user", say("unanswerable")))
    with st.container(key="learn_slide"), st.container(key="learn_lanes"):
        st.html(what_if_html(say, lanes))
    with st.container(key="learn_foot", horizontal=True, wrap=False, vertical_alignment="center"):
        back = place.id, STEPS[-1], place.setting
        st.button(f"← {say.label('back')}", key="learn_back", on_click=go_to, args=back)
        st.html(div("ln-reader", say("what_if_note")))
        is_live = not any(lane.script.reads_ahead for lane in lanes)
        if (
            is_live
            and lanes[0].script.is_plain_chat
            and st.button(say.label("open_in_chat"), key="learn_chat", icon=":material/forum:")
        ):
            _open_in_chat(lesson.title, lanes)


def _draw_question(run: LessonRun, place: Place) -> None:
    say, own = Wording(run.lesson), own_question(run.lesson.options[place.setting].scripts[0])
    # A key for each address, so that the box follows the browser's Back and Forward.
    key = f"learn_question:{place!r}"

    def submit() -> None:
        typed = st.session_state[key].strip()
        go_to(place.id, WHAT_IF, place.setting, "" if typed == own else typed)

    with (
        st.form("learn_form", border=False),
        st.container(key="learn_asking", horizontal=True, wrap=False, vertical_alignment="center"),
    ):
        st.html(div("ln-ask", say("what_if_asks")), width="content")
        st.text_input(
            say.label("what_if_asks"),
            printable(place.question or own)[:LONGEST_QUESTION],
            max_chars=LONGEST_QUESTION,
            key=key,
            label_visibility="collapsed",
            autocomplete="off",
        )
        st.form_submit_button(say.label("ask"), key="learn_ask", on_click=submit, type="primary")


# Streamlit leaves `_run` out of the cache's key; the lesson's source stands for it.
@st.cache_resource(show_spinner=False, max_entries=200)
def _played(
    _run: LessonRun, source: str, setting: int, question: str
) -> tuple[tuple[Lane, ...], bool]:
    """Play the lanes once for everybody, and tell whether the question is beyond the reader."""
    if question:  # The policies stay the same, whatever is asked.
        lanes = tuple(ask(lane, question) for lane in _played(_run, source, setting, "")[0])
    else:
        lanes = choose_lanes(_run, setting)
    return lanes, is_unanswerable(lanes)


def _open_in_chat(title: str, lanes: tuple[Lane, ...]) -> None:
    """Store the conversation under each policy, and leave the question in Chat's input."""
    earlier, question = split_at_question(lanes[0].script)
    policies = {new_id(): lane.script.policy for lane in lanes}
    for id, policy in policies.items() if earlier else ():
        chat = starting_with(workspace().memory, id, policy, None)
        chat.add(earlier)
        chat.rename(title)
    st.session_state.update({INPUT: printable(question), TARGET: ALL})
    # Streamlit adds this address to the browser's history before it changes the page. With the
    # lesson's place still in it, Back from Chat lands on the lesson.
    address = {**st.query_params, "lane": [*policies], "policy": [*policies.values()]}
    st.switch_page(links.CHAT, query_params=address)
