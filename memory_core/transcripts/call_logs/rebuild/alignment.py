"""Align a prompt with the history, and correct the history by what the prompt shows.

Equal texts prove little, since people say "yes" many times. So the last reply is found first, as an
anchor, and the rest is matched from there backwards. The alignment then shows which parts of the
last turn the application really keeps, and which were context for that turn only.
"""

from collections.abc import Sequence
from itertools import pairwise

from memory_core.transcripts.call_logs.call import LoggedMessage
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    addition_kind,
    is_placeholder,
    labelled_as,
    may_be_same,
    wrapping_of,
)
from memory_core.transcripts.call_logs.rebuild.history import Entry, History, Step

Prompt = Sequence[LoggedMessage]

_REPLIES_TRIED = 8
_DEPTH = 16


def last_replies(prompt: Prompt) -> list[int]:
    """Return the positions of the last few assistant messages, newest first."""
    found = []
    for at in range(len(prompt) - 1, -1, -1):
        if prompt[at].kind == "assistant":
            found.append(at)
            if len(found) == _REPLIES_TRIED:
                break
    return found


def count_agreeing(prompt: Prompt, at: int, held: Sequence[Entry]) -> int:
    """Count the messages that agree, going back from `prompt[at]` and from the end of `held`."""
    pairs = zip(range(at, max(-1, at - _DEPTH), -1), reversed(held), strict=False)
    return sum(may_be_same(entry.message, prompt[place]) for place, entry in pairs)


def find_anchor(prompt: Prompt, held: Sequence[Entry], history: History) -> int | None:
    """Return the position in the prompt of the reply that ends `held`, even if rewritten."""
    reply = held[-1]
    asked = [entry.message for entry in held[-3:-1] if entry.message.kind != "assistant"]
    best, best_score = None, 0
    for at in last_replies(prompt):
        if best_score >= min(at + 1, _DEPTH):
            break
        message = prompt[at]
        if message.key != reply.message.key:
            if history.equal_entries(message, reply.index):
                continue
            in_place = at > 0 and any(may_be_same(each, prompt[at - 1]) for each in asked)
            if not (in_place or _is_trimmed(reply.message, message)):
                continue
        if (score := count_agreeing(prompt, at, held)) > best_score:
            best, best_score = at, score
    return best


def match_entries(
    prompt: Prompt, history: History, held: Sequence[Entry], size: int, anchored: bool
) -> list[Entry | None]:
    """Return the entry for each of the first `size` messages; None for one that has none.

    None of these messages is new. If `anchored`, the last of them is known to be the last reply.
    """
    found: list[Entry | None] = [None] * size
    window, below = set(held), len(history.entries)
    if anchored:
        found[-1], below = held[-1], held[-1].index
    for at in range(size - 1 - anchored, -1, -1):
        if entry := _nearest_match(prompt[at], history, below, held, window):
            found[at], below = entry, entry.index
    _keep_turns_together(prompt, found, history.entries)
    _fill_gaps(prompt, found, history.entries)
    return found


def correct_history(
    history: History, steps: Sequence[Step], prompt: Prompt, old: Sequence[Entry | None]
) -> None:
    """Replace messages by their plainer forms, and remove what was context for one turn.

    `old` holds the entries for the start of the prompt; the rest of the prompt is new.
    """
    new_turn = any(message.kind == "user" for message in prompt[len(old) :])
    oldest = next((entry for entry in old if entry), None)
    for entry, message in zip(old, prompt, strict=False):
        if entry is None or entry.index < 0:
            continue
        if message is not entry.message and _is_plainer(message, entry, entry is oldest):
            history.replace_message(entry, message)
        entry.confirmed = entry.confirmed or new_turn or entry.message.kind == "assistant"
    if oldest and new_turn:
        history.remove(_one_turn_context(history.entries, steps, set(old), oldest))


def _is_trimmed(reply: LoggedMessage, sent: LoggedMessage) -> bool:
    return may_be_same(reply, sent) and len(sent.text) <= len(reply.text)


def _nearest_match(
    message: LoggedMessage, history: History, below: int, held: Sequence[Entry], window: set[Entry]
) -> Entry | None:
    """Return the likeliest entry for a message among those before position `below`."""
    if not below:
        return None
    nearest = history.entries[below - 1]
    if nearest in window and (
        nearest.message is message
        or (message.kind != "assistant" and _stands_for(nearest.message, message))
    ):
        return nearest
    if message.kind == "user":
        # Context that came with the question may lie between it and the reply.
        for entry in reversed(history.entries[max(0, below - 4) : below]):
            if entry.message.kind in ("assistant", "tool"):
                break
            if entry in window and may_be_same(entry.message, message):
                return entry
    if equal := history.equal_entries(message, below):
        return max(equal, key=lambda entry: (entry.message.ids == message.ids, entry in window))
    if may_be_same(nearest.message, message):
        return nearest
    if message.kind == "assistant" and not message.ids:
        return None
    earlier = (entry for entry in reversed(held) if 0 <= entry.index < below)
    return next((entry for entry in earlier if may_be_same(entry.message, message)), None)


def _stands_for(held: LoggedMessage, sent: LoggedMessage) -> bool:
    masked = is_placeholder(sent) or (sent.kind == "tool" and not sent.ids)
    return may_be_same(held, sent) or (held.kind == sent.kind and masked and not sent.ids)


def _keep_turns_together(prompt: Prompt, found: list[Entry | None], entries: list[Entry]) -> None:
    """Match a kept first turn's "ok" with its own, not with that of the turn that just left."""
    starts = [at for at, message in enumerate(prompt[: len(found) + 1]) if message.kind == "user"]
    for start, stop in pairwise(starts):
        asked, last = found[start], found[stop - 1]
        if not asked or not last or last.index - asked.index <= stop - 1 - start:
            continue
        *turn, after = entries[asked.index + 1 : asked.index + 1 + stop - start]
        if after.message.kind in ("user", "system") and all(
            may_be_same(entry.message, message)
            for entry, message in zip(turn, prompt[start + 1 : stop], strict=True)
        ):
            found[start + 1 : stop] = turn


def _fill_gaps(prompt: Prompt, found: list[Entry | None], entries: list[Entry]) -> None:
    """Match unmatched messages that stand exactly where entries stood: masked or rewritten."""
    known = [(at, entry.index) for at, entry in enumerate(found) if entry]
    for (start, first), (stop, last) in pairwise(known):
        if 1 < stop - start == last - first:
            between = entries[first + 1 : last]
            if all(
                entry.message.kind == message.kind and not addition_kind(message)
                for entry, message in zip(between, prompt[start + 1 : stop], strict=True)
            ):
                found[start + 1 : stop] = between


def _is_plainer(message: LoggedMessage, entry: Entry, is_oldest: bool) -> bool:
    """Tell whether `message` is the original, and the entry's earlier form had additions."""
    held = entry.message
    if message.key == held.key:
        # Such as a reply without the response's empty fields, or a cache marker that moved on.
        return not entry.confirmed
    if held.kind == "assistant":
        return not entry.confirmed and not held.text and not held.ids
    wrapping = wrapping_of(held.text, message.text) if held.kind == "user" else None
    if not wrapping:
        return False
    # The oldest message of a window is the one that gets cut.
    may_be_cut = entry.confirmed or (is_oldest and entry.index > 0)
    return bool(labelled_as("\n".join(wrapping))) or not may_be_cut


def _one_turn_context(
    entries: list[Entry], steps: Sequence[Step], sent: set[Entry | None], oldest: Entry
) -> list[Entry]:
    """Return the entries that came with the last user message, and are gone while it stays."""
    asked: list[Entry] = []
    for step in reversed(steps[-32:]):
        # A prompt's only system message is its instructions, wherever it stands.
        systems = sum(message.kind == "system" for message in step.call.prompt)
        kinds = ("user", "system") if systems > 1 else ("user",)
        asked += [entry for entry in step.added if entry.message.kind in kinds]
        if step.asks:
            break
    gone = [entry for entry in asked if entry.index >= 0 and entry not in sent]
    return [
        entry
        for entry in gone
        if not entry.confirmed
        and (oldest.index < entry.index or (entry.index == 0 and len(steps[0].added) <= 3))
        and _adjoins_sent_question(entries, entry, sent)
    ]


def _adjoins_sent_question(entries: list[Entry], entry: Entry, sent: set[Entry | None]) -> bool:
    """Tell whether a user message that is still sent adjoins the entry, with no reply between."""
    before = entries[max(0, entry.index - 8) : entry.index][::-1]
    for side in (before, entries[entry.index + 1 : entry.index + 9]):
        for other in side:
            if other.message.kind in ("assistant", "tool") and entry.message.kind == "user":
                break
            if other.message.kind == "user" and other in sent:
                return True
    return False
