"""One step of a lesson: its words on the left, its picture on the right."""

from collections.abc import Callable, Sequence

import streamlit as st

from memory_core.scenarios.lessons.running import Run
from memory_core.ui.learn import shelf
from memory_core.ui.learn.address import STEPS, Place, go, predictions
from memory_core.ui.learn.what_if import fits_a_lane, open_in_lanes
from memory_core.ui.learn.wording import Wording, div
from memory_core.ui.literal import in_html, in_markdown


def draw_heading(run: Run, place: Place) -> None:
    say, ids = Wording(run.lesson), list(shelf.shipped())
    number = f"{ids.index(place.id) + 1}. " if place.id in ids else ""
    steps = "".join(
        f"<li{' aria-current=step' * (step == place.step)}>{say(step)}</li>" for step in STEPS
    )
    title = f"<h1>{number}{in_html(run.lesson.title)}</h1>"
    with st.container(key="learn_top", horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(div("ln-heading", title, f"<ol>{steps}</ol>"))
        label = in_markdown(run.lesson.words["lessons"])
        st.button(label, key="learn_home", on_click=go, icon=":material/apps:", type="tertiary")


def draw_falsehoods(run: Run) -> None:
    """For the lesson's author, so in our words and not the lesson's."""
    first, more = in_html(run.falsehoods[0]), len(run.falsehoods) - 1
    ending = f" And {more} more after that." if more else ""
    st.html(div("ln-false", f"<b>⚠ This lesson's claim is not borne out.</b> {first}{ending}"))


def draw_words(run: Run, place: Place) -> None:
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


def draw_foot(run: Run, place: Place) -> None:
    words, index = run.lesson.words, STEPS.index(place.step)
    back = (place.id, STEPS[index - 1]) if index else ()
    if place.step != STEPS[-1]:
        label, onward = words["reveal" if place.step == "predict" else "next"], STEPS[index + 1]
        target: tuple[str, ...] = place.id, onward
    elif following := shelf.after(place.id):
        label, target = words["next_lesson"], (following,)
    else:
        label, target = words["lessons"], ()
    with st.container(key="learn_foot", horizontal=True, wrap=False, vertical_alignment="center"):
        st.button(f"← {in_markdown(words['back'])}", key="learn_back", on_click=go, args=back)
        st.html(div("ln-reader", Wording(run.lesson)("reader")))
        if place.step == STEPS[-1] and fits_a_lane(run.lesson.options[place.setting].scripts[0]):
            what_if = in_markdown(words["what_if"])
            if st.button(what_if, key="learn_what_if", icon=":material/view_column:"):
                open_in_lanes(run.lesson, place.setting)
        st.button(
            f"{in_markdown(label)} →", key="learn_next", on_click=go, args=target, type="primary"
        )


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
