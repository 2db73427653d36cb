"""One step of a lesson: its words on the left, its picture on the right."""

from collections.abc import Callable, Sequence

import streamlit as st

from memory_core.scenarios.lessons.running import Run
from memory_core.ui.learn import shelf
from memory_core.ui.learn.address import STEPS, WHAT_IF, Place, go, predictions
from memory_core.ui.learn.pictures import picture_html
from memory_core.ui.learn.wording import Wording, div
from memory_core.ui.literal import in_html, in_markdown


def draw_heading(run: Run, place: Place) -> None:
    """Draw the title, a tab for each step, and the way to the overview."""
    say, ids = Wording(run.lesson), list(shelf.shipped())
    number = f"{ids.index(place.id) + 1}. " if place.id in ids else ""
    with st.container(key="learn_top", horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(f"<h1>{number}{in_html(run.lesson.title)}</h1>")
        with st.container(key="learn_steps", horizontal=True, wrap=False, width="content"):
            for step in STEPS:
                st.button(
                    say.label(step),
                    key=f"learn_step_{step}",
                    on_click=go,
                    args=(place.id, step, place.setting if step == STEPS[-1] else None),
                    type="primary" if step == place.step else "tertiary",
                )
        label = say.label("lessons")
        st.button(label, key="learn_home", on_click=go, icon=":material/apps:", type="tertiary")


def draw_falsehoods(run: Run) -> None:
    """For the lesson's author, so in our words and not the lesson's."""
    first, more = in_html(run.falsehoods[0]), len(run.falsehoods) - 1
    ending = f" And {more} more after that." if more else ""
    st.html(div("ln-false", f"<b>⚠ This lesson's claim is not borne out.</b> {first}{ending}"))


def draw_slide(run: Run, place: Place) -> None:
    """Draw all that is below the heading."""
    with st.container(key="learn_slide", horizontal=True, wrap=False):
        with st.container(key="learn_words"):
            _draw_words(run, place)
        with st.container(key="learn_picture"):
            st.html(picture_html(run, place.step, place.setting))
    _draw_foot(run, place)


def _draw_words(run: Run, place: Place) -> None:
    lesson, say, fill = run.lesson, Wording(run.lesson), run.outcomes[run.lesson.start].fill
    chosen = predictions().get(place.id)
    choices = [f"{n}. {fill(each.text)}" for n, each in enumerate(lesson.choices, 1)]
    if place.step == "idea":
        st.html("".join(div("ln-idea", in_html(fill(each))) for each in lesson.idea))
    elif place.step == "predict":
        st.html(div("ln-ask", in_html(fill(lesson.question))))
        _draw_picks(choices, chosen, lambda index: predictions().update({place.id: index}))
    elif place.step == "reveal":
        right, yours = in_html(choices[lesson.answer]), ""
        if chosen == lesson.answer:
            yours = div("ln-yours", f"✓ {say('right')}")
        elif chosen is not None and chosen < len(choices):
            yours = div("ln-yours ln-wrong", f"<b>✕</b> {say('wrong', choice=choices[chosen])}")
        answer = div("ln-box ml-assistant", f"<small>{say('answer')}</small>", right)
        st.html(yours + answer + div("ln-prose", in_html(fill(lesson.reveal))))
    else:
        _draw_control(run, place)


def _draw_foot(run: Run, place: Place) -> None:
    """Draw Back and Next, which lead through all the lessons as through one deck of slides.

    The keyboard presses only these two. Neither leads to the overview, where one more press
    would start the first lesson.
    """
    say, index = Wording(run.lesson), STEPS.index(place.step)
    before, after = shelf.neighbours(place.id)
    back = (place.id, STEPS[index - 1]) if index else (before, STEPS[-1])
    with st.container(key="learn_foot", horizontal=True, wrap=False, vertical_alignment="center"):
        label = f"← {say.label('back')}"
        st.button(label, key="learn_back", on_click=go, args=back, disabled=back[0] is None)
        st.html(div("ln-reader", say("reader")))
        if place.step != STEPS[-1]:
            label = say.label("reveal" if place.step == "predict" else "next")
            _draw_next(label, place.id, STEPS[index + 1])
            return
        st.button(
            say.label("what_if"),
            key="learn_what_if",
            on_click=go,
            args=(place.id, WHAT_IF, place.setting),
            icon=":material/view_column:",
        )
        if after:
            _draw_next(say.label("next_lesson"), after, STEPS[0])
        else:
            st.button(f"{say.label('lessons')} →", key="learn_end", on_click=go, type="primary")


def _draw_next(label: str, id: str, step: str) -> None:
    st.button(f"{label} →", key="learn_next", on_click=go, args=(id, step), type="primary")


def _draw_control(run: Run, place: Place) -> None:
    lesson, fill = run.lesson, run.outcomes[run.lesson.start].fill
    pairs = zip(lesson.options, run.outcomes, strict=True)
    st.html(div("ln-ask", in_html(fill(lesson.control))))
    labels = [outcome.fill(option.label) for option, outcome in pairs]
    _draw_picks(labels, place.setting, lambda index: go(place.id, place.step, index))
    note = run.outcomes[place.setting].fill(lesson.options[place.setting].note)
    heading = f"<small>{Wording(lesson)('takeaway')}</small>"
    takeaway = lesson.takeaway and div("ln-box ml-user", heading, in_html(fill(lesson.takeaway)))
    st.html(div("ln-after", div("ln-prose", in_html(note)), takeaway))


def _draw_picks(labels: Sequence[str], chosen: int | None, pick: Callable[[int], None]) -> None:
    """Buttons, since a radio would hold a value of its own beside the URL's."""
    with st.container(key="learn_picks"):
        for index, label in enumerate(labels):
            st.button(
                in_markdown(label),
                key=f"learn_pick_{index + 1}",
                on_click=pick,
                args=(index,),
                icon=f":material/radio_button_{'checked' if index == chosen else 'unchecked'}:",
                type="primary" if index == chosen else "secondary",
                width="stretch",
            )
