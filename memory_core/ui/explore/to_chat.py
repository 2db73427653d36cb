"""Continue in Chat: store the history before a step once for each policy, and open it as lanes."""

from collections.abc import Sequence
from contextlib import suppress

import streamlit as st

from memory_core.analysis.replay import Tick, play_start, script_of_past
from memory_core.engine import (
    Change,
    Conversation,
    Memory,
    Snapshot,
    Step,
    new_id,
    step_in_words,
)
from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.hosting.tenant import HOURS
from memory_core.messages import counted, excerpt
from memory_core.policies.spec import in_words, parse_spec
from memory_core.ui.chat.lanes import LETTERS, Lane, switch_to_chat
from memory_core.ui.common.escaping import escape_markdown, printable
from memory_core.ui.common.html import note
from memory_core.ui.common.layout import error_boundary, require_admission
from memory_core.ui.common.widgets import counting_up
from memory_core.ui.common.workspace import Workspace, workspace

_LONGEST_TITLE = 80


def chat_dialog(title: str, past: Snapshot, seq: int, specs: Sequence[str]) -> None:
    """Offer a lane for each of `specs`, holding the history of `past` before the reply `seq`."""

    @st.dialog("Continue in Chat", width="medium", on_dismiss="rerun")
    def dialog() -> None:
        require_admission()
        with error_boundary():
            _offer(title, past, _step_at(past, seq), list(dict.fromkeys(specs)), workspace())

    dialog()


def store_lanes(
    name: str, past: Snapshot, step: Step, specs: Sequence[str], space: Workspace, tick: Tick
) -> list[Lane]:
    """Store the history before a step under each policy. If that is cut short, none stays."""
    script, memory = script_of_past(past), space.memory
    if script.counter != space.settings.counter:  # Other counts would give other windows.
        memory = Memory(space.store, counter=script.counter, embedder=space.settings.embedder)
    size = sum(not message.damaged for message in past.messages[: step.seq])
    lanes: list[Lane] = []
    try:
        for spec in specs:
            lanes.append(Lane(new_id(), spec))
            chat = lanes[-1].chat(memory)
            play_start(chat, script, size, tick)
            _prepare_window(chat, step, script.inputs[size].micros)
            chat.rename(name)
    except BaseException:  # Streamlit ends a run with one that is no `Exception`.
        for lane in lanes:
            with suppress(MemoryCoreError):
                space.delete(lane.id)
        raise
    return lanes


def _offer(title: str, past: Snapshot, step: Step, specs: list[str], space: Workspace) -> None:
    name = f"{printable(excerpt(title, _LONGEST_TITLE))}, from {step_in_words(step)}"
    st.html(
        note(
            f"Each policy gets a lane that stops just before the reply of {step_in_words(step)}. "
            "Then ask your own question of them all."
        )
    )
    chosen = _choose(specs)
    if chosen:
        st.html(note(_what_is_stored(name, step, len(chosen), space)))
    excess = len(chosen) - len(LETTERS)
    if excess > 0:
        st.warning(f"Chat has {len(LETTERS)} lanes. Untick {excess} of these.")
    label = f"Store and open {counted(len(chosen), 'lane')}"
    if st.button(label, key="to_chat_open", type="primary", disabled=excess > 0 or not chosen):
        bar = st.progress(0.0)

        def progress(share: float, words: str) -> None:
            space.auth.check_periodically()
            bar.progress(share, words)

        words = "Storing the history. Close this box to stop, and nothing stays stored."
        tick = counting_up(progress, step.seq * len(chosen), words)
        switch_to_chat(store_lanes(name, past, step, chosen, space, tick), name)


def _choose(specs: list[str]) -> list[str]:
    """Draw a box for each policy, ticked for the first that fit in Chat. Return those ticked."""
    obstacles = {spec: _obstacle(spec) for spec in specs}
    first = [spec for spec in specs if not obstacles[spec]][: len(LETTERS)]
    chosen = []
    with st.container(gap="xxsmall"):
        for spec, obstacle in obstacles.items():
            label, key = escape_markdown(in_words(spec)), f"to_chat:{spec!a}"
            if st.checkbox(label, spec in first, key, disabled=bool(obstacle)) and not obstacle:
                chosen.append(spec)
            if obstacle:
                st.caption(escape_markdown(obstacle))
    return chosen


def _obstacle(spec: str) -> str:
    """Say why a policy cannot run in a live conversation, or return "" if it can."""
    try:
        policy = parse_spec(spec)
    except InvalidInput as error:
        return str(error)
    if policy.needs_future:
        return "It cannot be continued: it reads the later replies, and a live chat has none yet."
    if not policy.can_simulate:
        return "It cannot be continued: another application chose these windows, by its own rule."
    return ""


def _what_is_stored(name: str, step: Step, count: int, space: Workspace) -> str:
    tools = " and the tool definitions" if step.prompt.tools else ""
    sentences = [
        f"This stores {counted(count, 'new conversation')} named “{name}”, "
        f"{'each ' if count > 1 else ''}with {counted(step.seq, 'message')}{tools}.",
        f"Your private space is erased {HOURS} hours after its last use." if space.is_demo else "",
        "No model is asked until you type.",
        "The lanes that Chat has now stay as they are, and you can go back to them.",
    ]
    return " ".join(filter(None, sentences))


def _step_at(past: Snapshot, seq: int) -> Step:
    step = next((each for each in past.steps if each.seq == seq), None)
    if step is None or past.messages[seq].damaged:
        raise InvalidInput(f"Message {seq} is no reply of this conversation; choose another step.")
    if not seq:
        raise InvalidInput("Nothing comes before this reply; choose a later step.")
    return step


def _prepare_window(chat: Conversation, step: Step, micros: int) -> None:
    """Have the policy do what it does just before a model call, as it did for this step.

    Some policies cut only then, and the step may have brought new tool definitions or context.
    """
    attachments = step.stored.attachments

    def fill(change: Change) -> bool:
        policy, window = change.start_policy(), change.state.window
        window.now = micros
        window.reserved += sum(a.tokens for a in attachments if a.kind in ("tools", "context"))
        for each in attachments:
            if each.kind == "tools" and each.ref in step.prompt.texts.stored:
                change.store_text(each, step.prompt.texts.stored[each.ref])
        change.prepare(policy)
        return True

    chat.handle.write(fill)
