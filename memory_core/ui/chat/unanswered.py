"""The note under a reply in which the quoting reader found nothing."""

import streamlit as st

from memory_core.analysis.find.unanswered import Explanation, why_unanswered
from memory_core.blocks import profile_block
from memory_core.engine import Conversation, Memory, Snapshot, Step, snapshot
from memory_core.messages import data_of
from memory_core.models.quoting_reader import answering_messages, found_nothing
from memory_core.ui import links
from memory_core.ui.clicks import Click, button
from memory_core.ui.kept import Kept
from memory_core.ui.literal import in_html, plain

# About six messages are in view, and the first drawing of a note reads the whole history.
_MOST_NOTES = 3

_explanations = Kept[Explanation]("unanswered", 200, of_conversations=True)


def unanswered_notes(
    chat: Conversation, past: Snapshot, lane: int, stop: int, memory: Memory
) -> dict[int, str]:
    """Return the notes' HTML by the reply's seq, for the newest such replies before `stop`."""
    steps = [step for step in past.steps if step.seq < stop and _found_nothing(past, step)]
    notes = {}
    for step in steps[-_MOST_NOTES:]:
        text, query = _explanation(chat, past, step)
        if query:
            hint = "Open Inspect at this step, and follow that message"
            link = button("See why in Inspect", hint, Click(lane, "inspect", step.seq))
            notes[step.seq] = f'<div class="ml-cause ml-lost">{in_html(text)} {link}</div>'
            continue
        if _is_only_in_profile(past, step, memory):
            text = f"It is in the profile of {past.owner} now, but this prompt had no profile."
        notes[step.seq] = f'<div class="ml-cause">{in_html(text)}</div>'
    return notes


def open_in_inspect(chat: Conversation, seq: int) -> None:
    """Go to the step of the reply `seq`, with Find on the message that it lacked."""
    past = snapshot(chat)
    for step in past.steps:
        if step.seq == seq:
            query = plain(_explanation(chat, past, step).query)
            place = {"conversation": plain(chat.id), "step": step.label, "find": query}
            st.switch_page(links.INSPECT, query_params=place)


def _found_nothing(past: Snapshot, step: Step) -> bool:
    is_the_readers = "model" not in step.report and not step.damaged
    return is_the_readers and found_nothing(past.messages[step.seq - past.start].text)


def _explanation(chat: Conversation, past: Snapshot, step: Step) -> Explanation:
    """Explain a step once, since what came before it never changes."""

    def explain() -> Explanation:
        whole = snapshot(chat) if past.start else past
        if whole.origin != past.origin:
            return Explanation("This conversation has just been deleted.")
        return why_unanswered(whole, step)

    return _explanations.made((past.origin, step.seq), explain)


def _is_only_in_profile(past: Snapshot, step: Step, memory: Memory) -> bool:
    """Tell whether another conversation put the answer in a profile that this step did not send."""
    asked = [m for m in past.messages if m.kind == "user" and m.seq < step.seq]
    was_sent = any(each.kind == "profile" for each in step.stored.attachments)
    if past.owner is None or was_sent or not asked:
        return False
    lines = memory.profile(past.owner).lines()
    profile = {"role": "user", "content": profile_block(line.text for line in lines)}
    return 0 in answering_messages([profile, data_of(asked[-1])])
