"""Answers "when did it forget this, and why?" for a piece of text."""

from dataclasses import dataclass, replace

from memory_core.analysis.afterlife import afterlife
from memory_core.analysis.remedy import Tell, remedy
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.edits import MASK, has_lost_text
from memory_core.engine.snapshot import Eviction, step_in_words
from memory_core.messages import Message, counted, holds, readable
from memory_core.spans import covers, each_seq


@dataclass(frozen=True)
class Finding:
    answer: str
    seqs: list[int]
    """The messages that hold the text."""
    step: int | None = None
    """The index of the step that shows the answer best."""
    forgotten: bool = False
    to_remedy: int | None = None
    """The lost message, while the answer is yet to say what would have kept it."""


def find(timeline: Timeline, query: str, tell: Tell = float) -> Finding:
    """Case, character width, runs of spaces and JSON's escapes are ignored."""
    finding = locate(timeline, query)
    if finding.to_remedy is None:
        return finding
    answer = f"{finding.answer} {remedy(timeline, finding.to_remedy, tell)}".rstrip()
    return replace(finding, answer=answer, to_remedy=None)


def locate(timeline: Timeline, query: str) -> Finding:
    """`find` without the remedy, whose replays are slow."""

    def has_text(text: str) -> bool:
        return bool(query.strip()) and holds(text, query)

    hits = [m for m in timeline.past.messages if has_text(readable(m))]
    seqs = [message.seq for message in hits]
    after = afterlife(timeline, seqs, has_text)
    if not hits:
        sentences = ["No message in this conversation holds that text.", *after.sentences]
        return Finding(" ".join(sentences), [], min(after.steps, default=None))
    first, moments = hits[0], timeline.moments
    said = f"Said at turn {first.turn}"
    said += f", and in {counted(len(hits) - 1, 'later message')}." if hits[1:] else "."

    seen = _steps_that_show(timeline, hits, query)
    later = [moment for moment in moments if moment.step.seq > first.seq]
    lost = next((moment for moment in later if moment.index not in seen), None)
    wanted, held = set(seqs), timeline.past.state.window.held
    held_now = any(m.seq in wanted and has_text(readable(m)) for m in held)
    if lost is None and held_now:
        last = later[-1].index if later else None
        return Finding(f"{said} {_never_lost(timeline, first, bool(later))}", seqs, last)

    before = max((index for index in seen if not lost or index < lost.index), default=None)
    back = min((index for index in seen if lost and index > lost.index), default=None)
    sentences = [said]
    if before is not None:
        seen_until = "Last seen at" if back is None else "Seen until"
        seen_until = "In the window until" if after.steps or after.is_in_summary else seen_until
        sentences.append(f"{seen_until} {_when(moments[before])}.")
    elif not (after.steps or after.is_in_summary):
        sentences.append("No prompt held it then.")
    eviction = cause_of_loss(timeline, seqs, lost)
    edited = edited_copy(timeline, seqs, lost)
    sentences.append(eviction.explanation if eviction else edit_sentence(lost, edited))
    # A reply can push a message out, and the next prompt is then in a later turn.
    is_later = lost and eviction and before is not None and eviction.turn != lost.step.turn
    if lost and is_later and lost.index not in after.steps:
        sentences.append(f"The first prompt without it is at {_when(lost)}.")
    if lost and eviction and eviction.reason == "not_sent":
        sentences.append(_apparent_limit(moments, lost))
    sentences += after.sentences
    is_remembered = after.is_in_summary or len(moments) - 1 in after.steps
    spans = timeline.past.state.window.spans if back is None else moments[back].spans
    again = next((seq for seq in seqs if covers(spans, seq)), -1)
    is_repeat = lost is not None and again >= lost.step.seq
    to_remedy = None
    if back is not None:
        opening = f"Message {again} repeats it, so it" if is_repeat else "It"
        ending = "still is" if held_now else f"last at {_when(moments[max(seen)])}"
        sentences.append(
            f"{opening} was in the window again from {_when(moments[back])}, and {ending}."
        )
    elif held_now and is_repeat:
        sentences.append(f"Message {again} repeats it, and is in the window now.")
    elif held_now:
        sentences.append("It is back in the window now.")
    elif not is_remembered and (lost_copy := eviction or edited):
        to_remedy = lost_copy.seq
    shown, forgotten = lost.index if lost else before, not (held_now or is_remembered)
    if lost and forgotten:  # A summary may have held it for a while after the window.
        shown = next((m.index for m in moments[lost.index :] if m.index not in after.steps), shown)
    return Finding(" ".join(filter(None, sentences)), seqs, shown, forgotten, to_remedy)


def _never_lost(timeline: Timeline, first: Message, was_sent: bool) -> str:
    if not was_sent:
        return "It is still in the window."
    sentence = "It has been in every prompt since, and is still in the window"
    left = [e for e in timeline.past.evictions if e.seq == first.seq and e.returned_at is None]
    if left:
        return f"{sentence} as a later copy; the first message left at turn {left[-1].turn}."
    return f"{sentence}."


def _apparent_limit(moments: list[Moment], lost: Moment) -> str:
    """An application does not say why it drops a message, but its prompts' sizes may show it."""
    most = max(moment.size for moment in moments)
    if lost.size < most or sum(moment.size == most for moment in moments) < 2:
        return ""
    return f"No prompt had more than {counted(most, 'message')}, which may be its limit."


def _steps_that_show(timeline: Timeline, hits: list[Message], query: str) -> set[int]:
    seen: set[int] = set()
    seqs = {message.seq for message in hits}
    reached = 0
    for start, stop in sorted(run for seq in seqs for run in timeline.lifetimes.get(seq, ())):
        seen.update(range(max(start, reached), stop))
        reached = max(reached, stop)
    for moment in timeline.moments:
        if moment.index in seen and seqs & timeline.edited_seqs(moment):
            sent = (m for m in timeline.sent(moment) if m.seq in seqs)
            if not any(holds(readable(message), query) for message in sent):
                seen.remove(moment.index)
    return seen


def cause_of_loss(timeline: Timeline, seqs: list[int], lost: Moment | None) -> Eviction | None:
    """The eviction of the last copy to go. None if a copy stayed, but masked or cut."""
    spans = lost.spans if lost else timeline.past.state.window.spans
    wanted = set(seqs)
    if wanted.intersection(each_seq(spans)):
        return None
    end = lost.step.seq if lost else timeline.past.state.size
    gone = [e for e in timeline.past.evictions if e.seq in wanted and e.after_seq < end]
    # Of copies that left together, the first is the one that the person asked about.
    return max(gone, key=lambda eviction: (eviction.after_seq, -eviction.seq), default=None)


def edited_copy(timeline: Timeline, seqs: list[int], lost: Moment | None) -> Message | None:
    held, wanted = timeline.sent(lost) if lost else timeline.past.state.window.held, set(seqs)
    return next((m for m in reversed(held) if has_lost_text(m) and m.seq in wanted), None)


def edit_sentence(lost: Moment | None, edited: Message | None) -> str:
    when = f"from {_when(lost)} on" if lost else "since then"
    if edited and lost and lost.step._stored.altered:
        return f"Rewritten {when}: the application sent its message without it."
    if edited and edited.text == MASK:
        return f"Masked {when}: the tool result was older than mask_tools_after allows."
    if edited:
        return f"Cut {when}: only a part of its message fitted."
    if lost and lost.step.damaged:
        return f"The record of {_when(lost)} is damaged."
    return f"It was held, but not sent {when}."


def _when(moment: Moment) -> str:
    return step_in_words(moment.step)
