"""The form behind "New check", "Save as check" and "Must remember this"."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import streamlit as st
from markupsafe import Markup

from memory_core.analysis.timeline import Timeline
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import Message, excerpt, holds, readable
from memory_core.policies.keep_all import AsObserved
from memory_core.policies.spec import in_words, parse_spec
from memory_core.scenarios.checking import check, check_observed, needs_recording
from memory_core.scenarios.observed import Observations
from memory_core.scenarios.playing import PlayOptions
from memory_core.scenarios.scenario import Scenario
from memory_core.scenarios.steps import MOST_FILLER
from memory_core.scenarios.writing import (
    CheckRequest,
    left_out,
    likely_turn,
    new_scenario_text,
    notable_text,
    scenario_text,
)
from memory_core.ui.checks import storage
from memory_core.ui.checks.controls import policy_options, show_check
from memory_core.ui.checks.grid import verdict_html
from memory_core.ui.common import links
from memory_core.ui.common.escaping import by_label, printable
from memory_core.ui.common.html import NO_HTML, join_html, note
from memory_core.ui.common.layout import error_boundary, require_admission
from memory_core.ui.common.widgets import Click, html_button, resume

REMEMBER = "remember"

_NEW_QUESTION = "A new question, at the end"
_NEW_CHECK = "check_form:checks"
_MOST_TURNS = 500
_QUICK_MESSAGES = 600


class CheckSource(NamedTuple):
    """A conversation that a check could be made of."""

    label: str
    past: Snapshot
    turn: int | None = None
    """The turn that the user has chosen, if any."""
    sought: str = ""
    """What Find was asked for."""
    address: Mapping[str, str] = {}
    """The URL parameters under which Checks finds its observed steps."""


def remember_button(message: Message) -> Markup:
    if message.damaged:
        return NO_HTML
    hint = "Make a check that this is still in the prompt later"
    click = Click(0, REMEMBER, message.seq)
    return html_button("Must remember this", hint, click, "ml-link ml-quiet")


def open_form(page: str, seq: int | None = None) -> None:
    """Have `form_if_open` draw the form. `seq` is the message to be remembered, if any."""
    st.session_state[f"check_form:{page}"] = (seq,)


def form_if_open(page: str, sources: Callable[[], list[CheckSource]]) -> bool:
    """Draw the dialog that saves a conversation as a check, if it is open, and tell whether."""
    key = f"check_form:{page}"
    if key not in st.session_state:
        return False
    [seq] = st.session_state[key]

    def draw() -> None:
        if address := _form(sources(), seq):
            st.session_state.pop(key, None)
            st.switch_page(links.CHECKS, query_params=address)

    _draw_dialog("Save as check" if seq is None else "Must remember this", key, draw)
    return True


def new_check_button(policies: list[str], is_observing: bool) -> None:
    """Draw the button, and the form while it is open. It starts from what the page has chosen."""

    def draw() -> None:
        if name := _blank_form(policies, is_observing):
            st.session_state.pop(_NEW_CHECK, None)
            resume()
            st.query_params.pop("policy", None)
            show_check(name)
            st.rerun()

    if st.button("New check", icon=":material/add:"):
        st.session_state[_NEW_CHECK] = True
    if _NEW_CHECK in st.session_state:
        _draw_dialog("New check", _NEW_CHECK, draw)


def _draw_dialog(title: str, key: str, draw: Callable[[], None]) -> None:
    """Draw a dialog that is open while `key` is in the session state."""

    def close() -> None:
        st.session_state.pop(key, None)

    @st.dialog(title, width="medium", on_dismiss=close)
    def dialog() -> None:
        require_admission()
        with error_boundary():
            draw()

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
    request = _named_request(wanted, unwanted)._replace(question=question, filler=filler)
    needs = {
        "what the user says": fact,
        "the question": question,
        "the text to look for": request.expect,
        "a policy": specs,
    }
    missing = [what for what, given in needs.items() if not given]
    # Never disabled: a click must count even if it is what ends the typing in the last box.
    remarks, is_pressed = st.container(), st.button("Save and run", type="primary")
    if missing:
        if is_pressed:
            remarks.error(f"Nothing was saved. It still needs {', '.join(missing)}.")
        return None
    check_file = _valid_check_file(request.name, new_scenario_text(fact, specs, request))
    return storage.add_check(check_file.name, check_file.text) if is_pressed else None


def _valid_check_file(title: str, text: str) -> storage.CheckFile:
    check_file = storage.parse_check_file(storage.name_for(title), text)
    if check_file.error:
        raise InvalidInput(check_file.error)
    return check_file


def _form(sources: list[CheckSource], seq: int | None) -> dict[str, str] | None:
    """Ask for a check of a conversation. Once it is saved, return its URL parameters in Checks."""
    if not sources:
        st.info("Say something first. A check replays a conversation, and looks at one prompt.")
        return None
    options = by_label((each.label for each in sources), sources)
    source = options[st.selectbox("Conversation", options)] if sources[1:] else sources[0]
    past, request = source.past, _request(source, seq)
    if request is None:
        return None
    check_file = _valid_check_file(request.name, scenario_text(past, request))
    is_logged = past.state.spec == AsObserved.name and request.turn is not None
    if len(past.messages) + 2 * request.filler <= _QUICK_MESSAGES:
        _draw_outcome(check_file.scenarios[0], past, is_logged)
    if lacking := left_out(past):
        st.html(note(f"A scenario leaves out {', '.join(lacking)}, so its prompts may differ."))
    if past.state.spec == AsObserved.name:
        st.html(note("It tests your application: run it against each new recording or call log."))
    if not st.button("Save and open in Checks", type="primary"):
        return None
    name = storage.add_check(check_file.name, check_file.text)
    return {"suite": storage.MINE, "check": name, **(source.address if is_logged else {})}


def _request(source: CheckSource, seq: int | None) -> CheckRequest | None:
    """Ask what to look for and when, with a guess filled in. Return None until that is complete."""
    messages = source.past.messages
    about = messages[seq] if seq is not None and seq < len(messages) else None
    questions = [m for m in messages if m.kind == "user" and (about is None or m.seq > about.seq)]
    if about and source.sought and holds(readable(about), source.sought):
        guess = source.sought
    elif about:
        guess = notable_text(about) or " ".join(readable(about)[:200].split()[:8])[:60]
    else:
        about = next(filter(notable_text, questions[:-1][:_MOST_TURNS]), None)
        guess = notable_text(about) if about else ""
    wanted, unwanted = _texts_to_seek(guess)
    likely = likely_turn(source.past, about, guess) if about else None
    turn, question, filler = _when(questions, source.turn or likely)
    request = _named_request(wanted, unwanted)
    if not request.expect or not (turn or question):
        st.html(note("Type a question." if request.expect else "Type the text to look for."))
        return None
    return request._replace(turn=turn, question=question, filler=filler)


def _texts_to_seek(guess: str) -> tuple[str, str]:
    """Ask what the prompt must contain, and what it must not."""
    left, right = st.columns(2)
    wanted = left.text_input("The prompt must contain", printable(guess), placeholder="48213")
    return wanted.strip(), right.text_input("It must not contain", placeholder="Optional").strip()


def _named_request(wanted: str, unwanted: str) -> CheckRequest:
    """Ask whether the reply is checked too, and for the check's name."""
    in_reply = st.checkbox("Ask the same of the reply")
    name = f"Remembers {excerpt(wanted, 40)}" if wanted else f"Never sends {excerpt(unwanted, 40)}"
    typed = st.text_input("Name", placeholder=name if wanted or unwanted else "", key="check_name")
    expect: Json = {"prompt_contains": wanted, "prompt_lacks": unwanted}
    expect |= {"reply_contains": wanted, "reply_lacks": unwanted} if in_reply else {}
    return CheckRequest(typed.strip() or name, {key: text for key, text in expect.items() if text})


def _when(questions: list[Message], in_view: int | None) -> tuple[int | None, str, int]:
    """Ask at which turn to check. Return it, or else a new question and the filler before that."""
    at = next((i for i, m in enumerate(questions) if m.turn == in_view), len(questions) - 1)
    near = questions[max(at - _MOST_TURNS // 2, 0) :][:_MOST_TURNS]
    turns = {printable(f"Turn {m.turn}: {excerpt(m.text, 70)}"): m.turn for m in near}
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
    elif needs_recording(policy) or parse_spec(policy).needs_embedder:
        return  # An embedder would have to embed the whole conversation at every keystroke.
    else:
        result, how = check(scenario, policy, PlayOptions()), f"simulated under {in_words(policy)}"
    shown = (result.failures or result.verdicts)[:1]
    st.html(
        note(f"Today it {'passes' if result.passed else 'fails'}, {how}:")
        + join_html(verdict_html(each, each.sentence) for each in shown)
        + join_html(note(f"⚠ But {each.doubt}") for each in result.verdicts if each.doubt)
    )
