"""Say where a text was in one step's prompt, or why it was not there."""

import re
from typing import NamedTuple

from memory_core.analysis.find.losses import cause_of_loss, edit_sentence, edited_copy
from memory_core.analysis.find.sections import summary_loss
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.blocks import unmarked
from memory_core.errors import InvalidInput
from memory_core.json_data import to_json
from memory_core.messages import Message, excerpt, holds, readable, readable_data
from memory_core.policies.spec import parse_spec

_PLACES = {
    "summary": "in the summary",
    "profile": "in the profile",
    "context": "in the context",
    "tools": "in the tool definitions",
}


class Location(NamedTuple):
    """Whether a prompt has a text, and the explanation."""

    is_in_prompt: bool
    said: list[Message]
    """The earlier messages of this conversation that contain the text."""
    clause: str
    """What follows the text in a sentence, such as "was said at turn 1 and left at turn 9: …"."""


def named(text: str) -> str:
    """Format a text to open a sentence: shortened, and quoted unless it is a number or a code."""
    short = excerpt(text, 60)
    return short if re.fullmatch(r"[!-~]*\d[!-~]*", short) else f'"{short}"'


def locate(timeline: Timeline, moment: Moment, text: str) -> Location:
    """Find a text in a step's prompt, and explain how it got there or why it is missing."""
    prompt = moment.step.prompt
    said = [m for m in timeline.past.messages[: moment.step.seq] if holds(readable(m), text)]
    sent = [*map(readable_data, prompt.messages), to_json(prompt.tools) if prompt.tools else ""]
    origin = f"was said {_turn(said[0])}" if said else ""
    if any(holds(each, text) for each in sent):
        place, copy = _place(timeline, moment, said, text)
        if copy and copy.turn != said[0].turn:
            place = f"again {_turn(copy)}, and only the later copy {place}"
        return Location(True, said, f"{origin} and {place}." if said else f"{place}.")
    if not said:
        return Location(False, said, "was not said before this step.")
    if said[-1].turn != said[0].turn:
        origin += f", last {_turn(said[-1])},"
    return Location(False, said, f"{origin} and {_loss(timeline, moment, said, text)}")


def _turn(message: Message) -> str:
    return "in a system message" if message.kind == "system" else f"at turn {message.turn}"


def _place(
    timeline: Timeline, moment: Moment, said: list[Message], text: str
) -> tuple[str, Message | None]:
    """Say where in the prompt the text is, and return the earliest message that brought it."""
    places = {hit.seq: "was recalled" for hit in moment.step.prompt.recalled}
    places |= {m.seq: "is in the window" for m in timeline.sent(moment) if holds(readable(m), text)}
    if copy := next((message for message in said if message.seq in places), None):
        return places[copy.seq], copy
    for kind, attached, _ in timeline.attached(moment):
        if kind in _PLACES and holds(unmarked(attached), text):
            return f"is {_PLACES[kind]}", None
    return "is in text that was added to the prompt", None


def _loss(timeline: Timeline, moment: Moment, said: list[Message], text: str) -> str:
    seqs = [message.seq for message in said]
    eviction = cause_of_loss(timeline, seqs, moment)
    if eviction is None:
        why = edit_sentence(timeline, moment, edited_copy(timeline, seqs, moment)).partition(": ")
        return f"was {why[0].split()[0].lower()}: {why[2]}" if why[1] else "was not sent."
    why_out = eviction.explanation
    sentences = [f"{'' if why_out.startswith('Left') else 'was '}{why_out[0].lower()}{why_out[1:]}"]
    if eviction.reason not in ("cleared", "replaced_system"):
        sentences += _why_not_in_sections(timeline, moment, seqs, text)
    return " ".join(sentences)


def _why_not_in_sections(
    timeline: Timeline, moment: Moment, seqs: list[int], text: str
) -> list[str]:
    try:
        policy = parse_spec(moment.step.policy)
    except InvalidInput:
        return []
    sentences = []
    if policy.section("summary"):
        why = summary_loss(timeline.past, seqs, lambda body: holds(body, text), moment.step.seq)
        sentences.append(why or "The summary does not have it.")
    if any(hit.seq in seqs for hit in moment.step.record.missed):
        sentences.append("Recall found it, but had no room for it.")
    elif policy.section("recalled"):
        sentences.append("Recall did not find it for this question.")
    return sentences
