"""One step of a lesson: its words on the left, its picture on the right."""

import io
import json
from collections.abc import Callable, Sequence

import streamlit as st

from memory_core.scenarios.lessons.lesson import Lesson
from memory_core.scenarios.lessons.running import LessonRun
from memory_core.scenarios.lessons.what_if import whole_conversation
from memory_core.ui.common import links
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.html import NO_HTML, div, join_html, render
from memory_core.ui.common.uploads import cache_upload
from memory_core.ui.learn import catalog
from memory_core.ui.learn.navigation import STEPS, WHAT_IF, Place, go_to, predictions
from memory_core.ui.learn.pictures import Wording, picture_html


def draw_heading(run: LessonRun, place: Place) -> None:
    """Draw the title, a tab for each step, and the way to the overview."""
    say, ids = Wording(run.lesson), list(catalog.shipped())
    number = f"{ids.index(place.id) + 1}. " if place.id in ids else ""
    with st.container(key="learn_top", horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(render("learn.title", number + run.lesson.title))
        with st.container(key="learn_steps", horizontal=True, wrap=False, width="content"):
            for step in STEPS:
                st.button(
                    say.label(step),
                    key=f"learn_step_{step}",
                    on_click=go_to,
                    args=(place.id, step, place.setting if step == STEPS[-1] else None),
                    type="primary" if step == place.step else "tertiary",
                )
        label = say.label("lessons")
        st.button(label, key="learn_home", on_click=go_to, icon=":material/apps:", type="tertiary")


def draw_falsehoods(run: LessonRun) -> None:
    """Warn the lesson's author, in our words and not the lesson's, of a claim that is false."""
    st.html(render("learn.false_claim", run.falsehoods[0], len(run.falsehoods) - 1))


def draw_slide(run: LessonRun, place: Place) -> None:
    """Draw all that is below the heading."""
    with st.container(key="learn_slide", horizontal=True, wrap=False):
        with st.container(key="learn_words"):
            _draw_words(run, place)
        with st.container(key="learn_picture"):
            st.html(picture_html(run, place.step, place.setting))
    _draw_footer(run, place)


def _draw_words(run: LessonRun, place: Place) -> None:
    lesson, say, fill = run.lesson, Wording(run.lesson), run.outcomes[run.lesson.start].fill
    chosen = predictions().get(place.id)
    choices = [f"{n}. {fill(each.text)}" for n, each in enumerate(lesson.choices, 1)]
    if place.step == "idea":
        st.html(join_html(div("ln-idea", fill(each)) for each in lesson.idea))
    elif place.step == "predict":
        st.html(div("ln-ask", fill(lesson.question)))
        _draw_picks(choices, chosen, lambda index: predictions().update({place.id: index}))
    elif place.step == "reveal":
        yours = NO_HTML
        if chosen == lesson.answer:
            yours = div("ln-yours", f"✓ {say('right')}")
        elif chosen is not None and chosen < len(choices):
            yours = render("learn.wrong_choice", say("wrong", choice=choices[chosen]))
        answer = render("learn.box", "assistant", say("answer"), choices[lesson.answer])
        st.html(yours + answer + div("ln-prose", fill(lesson.reveal)))
    else:
        _draw_control(run, place)


def _draw_footer(run: LessonRun, place: Place) -> None:
    """Draw Back and Next, which lead through all the lessons as through one deck of slides.

    The keyboard presses only these two. Neither leads to the overview, where one more press
    would start the first lesson.
    """
    say, index = Wording(run.lesson), STEPS.index(place.step)
    before, after = catalog.neighbours(place.id)
    back = (place.id, STEPS[index - 1]) if index else (before, STEPS[-1])
    with st.container(key="learn_foot", horizontal=True, wrap=False, vertical_alignment="center"):
        label = f"← {say.label('back')}"
        st.button(label, key="learn_back", on_click=go_to, args=back, disabled=back[0] is None)
        st.html(div("ln-reader", say("reader")))
        if place.step != STEPS[-1]:
            label = say.label("reveal" if place.step == "predict" else "next")
            _draw_next(label, place.id, STEPS[index + 1])
            return
        st.button(
            say.label("what_if"),
            key="learn_what_if",
            on_click=go_to,
            args=(place.id, WHAT_IF, place.setting),
            icon=":material/view_column:",
        )
        if run.lesson.ends_in_explore and st.button(
            say.label("open_in_explore"),
            key="learn_explore",
            icon=links.ICONS[links.EXPLORE],
            type="secondary" if after else "primary",
        ):
            _open_in_explore(run.lesson, place.setting)
        if after:
            _draw_next(say.label("next_lesson"), after, STEPS[0])
        elif not run.lesson.ends_in_explore:
            st.button(f"{say.label('lessons')} →", key="learn_end", on_click=go_to, type="primary")


def _open_in_explore(lesson: Lesson, setting: int) -> None:
    """Hold the conversation as an upload, and open its last step under the lesson's policies."""
    messages = whole_conversation(lesson.options[setting].scripts[0])
    digest = cache_upload(io.BytesIO(json.dumps(messages).encode()), lesson.title)
    lanes = zip(*(option.scripts for option in lesson.options), strict=True)
    policies = (script.policy for lane in lanes for script in lane)
    last_turn = sum(message["role"] == "user" for message in messages)
    address: links.Params = {
        "upload": f"{digest}.1",
        "policy": list(dict.fromkeys(policies)),
        "step": str(last_turn),
    }
    st.switch_page(links.EXPLORE, query_params=links.query_of(address))


def _draw_next(label: str, id: str, step: str) -> None:
    st.button(f"{label} →", key="learn_next", on_click=go_to, args=(id, step), type="primary")


def _draw_control(run: LessonRun, place: Place) -> None:
    lesson, fill = run.lesson, run.outcomes[run.lesson.start].fill
    pairs = zip(lesson.options, run.outcomes, strict=True)
    st.html(div("ln-ask", fill(lesson.control)))
    labels = [outcome.fill(option.label) for option, outcome in pairs]
    _draw_picks(labels, place.setting, lambda index: go_to(place.id, place.step, index))
    note = run.outcomes[place.setting].fill(lesson.options[place.setting].note)
    heading = Wording(lesson)("takeaway")
    takeaway = lesson.takeaway and render("learn.box", "user", heading, fill(lesson.takeaway))
    st.html(div("ln-after", div("ln-prose", note), takeaway))


def _draw_picks(labels: Sequence[str], chosen: int | None, pick: Callable[[int], None]) -> None:
    """Draw the choices as buttons, since a radio would hold a value of its own beside the URL's."""
    with st.container(key="learn_picks"):
        for index, label in enumerate(labels):
            st.button(
                escape_markdown(label),
                key=f"learn_pick_{index + 1}",
                on_click=pick,
                args=(index,),
                icon=f":material/radio_button_{'checked' if index == chosen else 'unchecked'}:",
                type="primary" if index == chosen else "secondary",
                width="stretch",
            )
