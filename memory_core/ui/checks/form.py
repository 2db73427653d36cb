"""The form behind "New check", "Save as check" and "Must remember this"."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import streamlit as st

from memory_core.analysis.timeline import Timeline
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import Message, excerpt, holds, readable
from memory_core.policies.as_observed import AsObserved
from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import in_words, parse_spec
from memory_core.scenarios.checking import check, check_observed, needs_recording
from memory_core.scenarios.observed import Observations
from memory_core.scenarios.playing import Means
from memory_core.scenarios.scenario import Scenario
from memory_core.scenarios.steps import MOST_FILLER
from memory_core.scenarios.writing import (
    Wish,
    left_out,
    likely_turn,
    new_scenario_text,
    notable,
    scenario_text,
)
from memory_core.ui import links
from memory_core.ui.bubbles import note
from memory_core.ui.checks import shelf
from memory_core.ui.checks.controls import policy_options, show_check
from memory_core.ui.checks.verdicts import verdict_html
from memory_core.ui.clicks import Click, button
from memory_core.ui.frame import plain_errors, stay_admitted
from memory_core.ui.literal import distinct, plain
from memory_core.ui.progress import go_on

REMEMBER = "remember"

_NEW_QUESTION = "A new question, at the end"
_NEW_CHECK = "check_form:checks"
_MOST_TURNS = 500
_QUICK_MESSAGES = 600


class Draft(NamedTuple):
    """A conversation that a check could be made of."""

    label: str
    past: Snapshot
    turn: int | None = None
    """The one that the user has chosen, if any."""
    sought: str = ""
    """What Find was asked for."""
    address: Mapping[str, str] = {}
    """Where Checks finds its observed steps."""


def remember_button(message: Message) -> str:
    hint = "Make a check that this is still in the prompt later"
    html = button("Must remember this", hint, Click(0, REMEMBER, message.seq), "ml-link ml-quiet")
    return "" if message.damaged else html


def open_form(page: str, seq: int | None = None) -> None:
    """`seq` is the message to be remembered."""
    st.session_state[f"check_form:{page}"] = (seq,)


def form_if_open(page: str, drafts: Callable[[], list[Draft]]) -> bool:
    key = f"check_form:{page}"
    if key not in st.session_state:
        return False
    [seq] = st.session_state[key]

    def close() -> None:
        st.session_state.pop(key, None)

    title = "Save as check" if seq is None else "Must remember this"

    @st.dialog(title, width="medium", on_dismiss=close)
    def dialog() -> None:
        stay_admitted()
        with plain_errors():
            if address := _form(drafts(), seq):
                close()
                st.switch_page(links.CHECKS, query_params=address)

    dialog()
    return True


def new_check_button(policies: list[str], is_observing: bool) -> None:
    """Draw the button, and the form while it is open. It starts from what the page has chosen."""

    def close() -> None:
        st.session_state.pop(_NEW_CHECK, None)

    @st.dialog("New check", width="medium", on_dismiss=close)
    def dialog() -> None:
        stay_admitted()
        with plain_errors():
            if name := _blank_form(policies, is_observing):
                close()
                go_on()
                st.query_params.pop("policy", None)
                show_check(name)
                st.rerun()

    if st.button("New check", icon=":material/add:"):
        st.session_state[_NEW_CHECK] = True
    if _NEW_CHECK in st.session_state:
        dialog()


def _blank_form(policies: list[str], is_observing: bool) -> str | None:
    """Ask for a check that starts from no conversation. Once it is saved, return its name."""
    fact = st.text_input("The user says", placeholder="My order number is 48213.").strip()
    question, filler = _new_question(0 if is_observing else 20)
    wanted, unwanted = _texts_to_seek("")
    if is_observing:
        specs = [AsObserved.name]
    else:
        options = policy_options(policies)
        first = list(options)[: len(policies) or 1]
        specs = [options[each] for each in st.multiselect("Policies", options, first)]
    wish = _named_wish(wanted, unwanted)._replace(question=question, filler=filler)
    needs = {
        "what the user says": fact,
        "the question": question,
        "the text to look for": wish.expect,
        "a policy": specs,
    }
    missing = [what for what, given in needs.items() if not given]
    # Never disabled: a click must count even if it is what ends the typing in the last box.
    remarks, is_pressed = st.container(), st.button("Save and run", type="primary")
    if missing:
        if is_pressed:
            remarks.error(f"Nothing was saved. It still needs {', '.join(missing)}.")
        return None
    sheet = _checked_sheet(wish.name, new_scenario_text(fact, specs, wish))
    return shelf.add(sheet.name, shelf.encoded(sheet.text)) if is_pressed else None


def _checked_sheet(title: str, text: str) -> shelf.Sheet:
    sheet = shelf.sheet_of(shelf.name_for(title), text)
    if sheet.error:
        raise InvalidInput(sheet.error)
    return sheet


def _form(drafts: list[Draft], seq: int | None) -> dict[str, str] | None:
    """Once the check is saved, its address in Checks."""
    if not drafts:
        st.info("Say something first. A check replays a conversation, and looks at one prompt.")
        return None
    options = dict(zip(distinct([each.label for each in drafts]), drafts, strict=True))
    draft = options[st.selectbox("Conversation", options)] if drafts[1:] else drafts[0]
    past, wish = draft.past, _wish(draft, seq)
    if wish is None:
        return None
    sheet = _checked_sheet(wish.name, scenario_text(past, wish))
    is_logged = past.state.spec == AsObserved.name and wish.turn is not None
    if len(past.messages) + 2 * wish.filler <= _QUICK_MESSAGES:
        _draw_outcome(sheet.scenarios[0], past, is_logged)
    if lacking := left_out(past):
        st.html(note(f"A scenario leaves out {', '.join(lacking)}, so its prompts may differ."))
    if past.state.spec == AsObserved.name:
        st.html(note("It tests your application: run it against each new recording or call log."))
    if not st.button("Save and open in Checks", type="primary"):
        return None
    name = shelf.add(sheet.name, shelf.encoded(sheet.text))
    return {"suite": shelf.MINE, "check": name, **(draft.address if is_logged else {})}


def _wish(draft: Draft, seq: int | None) -> Wish | None:
    messages = draft.past.messages
    about = messages[seq] if seq is not None and seq < len(messages) else None
    questions = [m for m in messages if m.kind == "user" and (about is None or m.seq > about.seq)]
    if about and draft.sought and holds(readable(about), draft.sought):
        guess = draft.sought
    elif about:
        guess = notable(about) or " ".join(readable(about)[:200].split()[:8])[:60]
    else:
        about = next(filter(notable, questions[:-1][:_MOST_TURNS]), None)
        guess = notable(about) if about else ""
    wanted, unwanted = _texts_to_seek(guess)
    likely = likely_turn(draft.past, about, guess) if about else None
    turn, question, filler = _moment(questions, draft.turn or likely)
    wish = _named_wish(wanted, unwanted)
    if not wish.expect or not (turn or question):
        st.html(note("Type a question." if wish.expect else "Type the text to look for."))
        return None
    return wish._replace(turn=turn, question=question, filler=filler)


def _texts_to_seek(guess: str) -> tuple[str, str]:
    """Ask what the prompt must contain, and what it must not."""
    left, right = st.columns(2)
    wanted = left.text_input("The prompt must contain", plain(guess), placeholder="48213")
    return wanted.strip(), right.text_input("It must not contain", placeholder="Optional").strip()


def _named_wish(wanted: str, unwanted: str) -> Wish:
    """Ask whether the reply is checked too, and for the check's name."""
    in_reply = st.checkbox("Ask the same of the reply")
    name = f"Remembers {excerpt(wanted, 40)}" if wanted else f"Never sends {excerpt(unwanted, 40)}"
    typed = st.text_input("Name", placeholder=name if wanted or unwanted else "", key="check_name")
    expect: Json = {"prompt_contains": wanted, "prompt_lacks": unwanted}
    expect |= {"reply_contains": wanted, "reply_lacks": unwanted} if in_reply else {}
    return Wish(typed.strip() or name, {key: text for key, text in expect.items() if text})


def _moment(questions: list[Message], in_view: int | None) -> tuple[int | None, str, int]:
    """A turn; or a new question, and the filler before it."""
    at = next((i for i, m in enumerate(questions) if m.turn == in_view), len(questions) - 1)
    near = questions[max(at - _MOST_TURNS // 2, 0) :][:_MOST_TURNS]
    turns = {plain(f"Turn {m.turn}: {excerpt(m.text, 70)}"): m.turn for m in near}
    first = near.index(questions[at]) if near else 0
    if (label := st.selectbox("When the user says", [*turns, _NEW_QUESTION], first)) in turns:
        return turns[label], "", 0
    return None, *_new_question(20)


def _new_question(filler: int) -> tuple[str, int]:
    """Ask for a question, and for how many turns of other talk come before it."""
    left, right = st.columns([2, 1])
    question = left.text_input("The question", placeholder="What is my order number?")
    return question.strip(), right.number_input("After turns of other talk", 0, MOST_FILLER, filler)


def _draw_outcome(scenario: Scenario, past: Snapshot, is_logged: bool) -> None:
    [policy] = scenario.policies
    if is_logged:
        result, how = check_observed(scenario, Observations({"": Timeline(past)})), "as observed"
    elif needs_recording(policy):
        return
    elif is_semantic(parse_spec(policy)):
        return  # It would have to embed the whole conversation at every keystroke.
    else:
        result, how = check(scenario, policy, Means()), f"simulated under {in_words(policy)}"
    shown = (result.failures or result.verdicts)[:1]
    st.html(
        note(f"Today it {'passes' if result.passed else 'fails'}, {how}:")
        + "".join(verdict_html(each, each.sentence) for each in shown)
        + "".join(note(f"⚠ But {each.doubt}") for each in result.verdicts if each.doubt)
    )
