"""What the next prompt shows about the last turn: which of it the application really keeps."""

from collections.abc import Sequence

from memory_core.transcripts.call_logs.alignment import Prompt
from memory_core.transcripts.call_logs.call import Said
from memory_core.transcripts.call_logs.history import Entry, History, Step
from memory_core.transcripts.call_logs.wording import around, marked_as


def settle(
    history: History, steps: Sequence[Step], prompt: Prompt, old: Sequence[Entry | None]
) -> None:
    """`old` holds the entries for the start of the prompt; the rest of it is new."""
    new_turn = any(said.kind == "user" for said in prompt[len(old) :])
    oldest = next((entry for entry in old if entry), None)
    for entry, said in zip(old, prompt, strict=False):
        if entry is None or entry.index < 0:
            continue
        if said is not entry.said and _is_plainer(said, entry, entry is oldest):
            history.restate(entry, said)
        entry.settled = entry.settled or new_turn or entry.said.kind == "assistant"
    if oldest and new_turn:
        history.remove(_for_one_turn(history.entries, steps, set(old), oldest))


def _is_plainer(said: Said, entry: Entry, is_oldest: bool) -> bool:
    """Whether `said` is the message itself, and the form that was seen before had additions."""
    held = entry.said
    if said.key == held.key:
        # Such as a reply without the response's empty fields, or a cache marker that moved on.
        return not entry.settled
    if held.kind == "assistant":
        return not entry.settled and not held.text and not held.ids
    wrapping = around(held.text, said.text) if held.kind == "user" else None
    if not wrapping:
        return False
    # The oldest message of a window is the one that gets cut.
    may_be_cut = entry.settled or (is_oldest and entry.index > 0)
    return bool(marked_as("\n".join(wrapping))) or not may_be_cut


def _for_one_turn(
    entries: list[Entry], steps: Sequence[Step], sent: set[Entry | None], oldest: Entry
) -> list[Entry]:
    """What came with the last user message, and is gone while that message stays."""
    asked: list[Entry] = []
    for step in reversed(steps[-32:]):
        # A prompt's only system message is its instructions, wherever it stands.
        systems = sum(said.kind == "system" for said in step.call.prompt)
        kinds = ("user", "system") if systems > 1 else ("user",)
        asked += [entry for entry in step.added if entry.said.kind in kinds]
        if step.asks:
            break
    gone = [entry for entry in asked if entry.index >= 0 and entry not in sent]
    return [
        entry
        for entry in gone
        if not entry.settled
        and (oldest.index < entry.index or (entry.index == 0 and len(steps[0].added) <= 3))
        and _stays_beside(entries, entry, sent)
    ]


def _stays_beside(entries: list[Entry], entry: Entry, sent: set[Entry | None]) -> bool:
    """Whether a user message that is still sent adjoins it, with no reply between them."""
    before = entries[max(0, entry.index - 8) : entry.index][::-1]
    for side in (before, entries[entry.index + 1 : entry.index + 9]):
        for other in side:
            if other.said.kind in ("assistant", "tool") and entry.said.kind == "user":
                break
            if other.said.kind == "user" and other in sent:
                return True
    return False
