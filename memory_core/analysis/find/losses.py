"""Follow a message through a conversation's prompts: which had its text, and why it left."""

from collections.abc import Callable, Collection, Iterator

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.edits import MASK, has_lost_text
from memory_core.engine import Eviction, step_in_words
from memory_core.messages import Message, counted, readable
from memory_core.spans import each_seq

HasText = Callable[[str], bool]


class WindowHistory:
    """One message's stays in the window, up to the step `until` or else to the present."""

    def __init__(
        self, timeline: Timeline, message: Message, has_text: HasText, until: Moment | None
    ) -> None:
        self._timeline, self._message, self._until = timeline, message, until
        moments = timeline.moments[: until.index + 1] if until else timeline.moments
        self._later = [moment for moment in moments if moment.step.seq > message.seq]
        self._seen = steps_that_show(timeline, [message.seq], has_text)
        end = until.step.seq if until else timeline.past.state.size
        self._evictions = [
            each
            for each in timeline.past.evictions
            if each.seq == message.seq and each.after_seq < end
        ]
        self.is_there = (
            until.index in self._seen if until else is_held(timeline, [message.seq], has_text)
        )

    @property
    def turning_point(self) -> Moment | None:
        """The first step of its present absence, or else the last step that had it."""
        last_seen = self._last_seen(self._later)
        gone = (m for m in self._later if not last_seen or m.index > last_seen.index)
        return last_seen if self.is_there else next(gone, last_seen)

    def sentences(self, is_in_sections: bool) -> Iterator[str]:
        """Describe each loss and return. `is_in_sections` if a summary or recall had it since."""
        if self.is_there and not self._evictions and self._seen >= {m.index for m in self._later}:
            always = "has been in every prompt since, and " if self._later else ""
            yield f"It {always}is still in the window."
            return
        start = self._message.seq
        for number, eviction in enumerate([*self._evictions, None], 1):
            end = eviction.after_seq if eviction else self._timeline.past.state.size
            stay = [moment for moment in self._later if start < moment.step.seq <= end]
            start, is_last = end, number == len(self._evictions) and not self.is_there
            if 1 < number < len(self._evictions):
                if number == 2:
                    yield f"It left and came back {counted(len(self._evictions) - 2, 'more time')}."
            elif eviction:
                yield from self._stay(stay, is_last, is_in_sections, is_first=number == 1)
                yield self._explanation(eviction, self._last_seen(stay))
                yield self._sequel(eviction, is_last, is_in_sections)
            elif not self._evictions or self._has_returned(self._evictions[-1]):
                yield from self._last_stay(stay, is_in_sections)

    def _stay(
        self, stay: list[Moment], is_last: bool, is_in_sections: bool, is_first: bool
    ) -> Iterator[str]:
        """Say until when a prompt showed it, and whether a mask or a cut hid it before it left."""
        if not (last_seen := self._last_seen(stay)):
            yield "No prompt held it then." if is_first and not is_in_sections else ""
            if stay and (edited := edited_copy(self._timeline, [self._message.seq], stay[0])):
                yield edit_sentence(self._timeline, stay[0], edited)
            return
        until = "Last seen at" if is_last else "Seen until"
        yield f"{'In the window until' if is_in_sections else until} {_when(last_seen)}."
        hidden = next((moment for moment in stay if moment.index > last_seen.index), None)
        if hidden and (edited := edited_copy(self._timeline, [self._message.seq], hidden)):
            yield edit_sentence(self._timeline, hidden, edited)

    def _explanation(self, eviction: Eviction, last_seen: Moment | None) -> str:
        """Say why it left. If a reply pushed it out, that turn's prompt still had it."""
        if last_seen and eviction.after_seq == last_seen.step.seq and eviction.reason != "cleared":
            return eviction.explanation.replace("Left at", "Left after the reply at", 1)
        return eviction.explanation

    def _sequel(self, eviction: Eviction, is_last: bool, is_in_sections: bool) -> str:
        if self._has_returned(eviction):
            return f"It came back at turn {eviction.returned_at}."
        lost = self.turning_point
        if not (lost and is_last) or lost.index in self._seen or is_in_sections:
            return ""
        if eviction.reason == "not_sent":
            return _apparent_limit(self._timeline.moments, lost)
        # A reply can push a message out, and the next prompt is then in a later turn.
        is_later = self._last_seen(self._later) and lost.step.turn > eviction.turn
        return f"The first prompt without it is at {_when(lost)}." if is_later else ""

    def _last_stay(self, stay: list[Moment], is_in_sections: bool) -> Iterator[str]:
        """End the story of a message that is still held, whole or not."""
        if self.is_there:
            yield "It is in the window now."
            return
        last_seen = self._last_seen(stay)
        hidden = next((m for m in stay if not last_seen or m.index > last_seen.index), None)
        if last_seen:
            until = "In the window until" if is_in_sections else "Last seen at"
            yield f"{until} {_when(last_seen)}."
        yield edit_sentence(
            self._timeline, hidden, edited_copy(self._timeline, [self._message.seq], hidden)
        )

    def _has_returned(self, eviction: Eviction) -> bool:
        if eviction.returned_at is None or self._until is None:
            return eviction.returned_at is not None
        is_sent = self._message.seq in each_seq(self._until.spans)
        return is_sent or eviction is not self._evictions[-1]

    def _last_seen(self, moments: list[Moment]) -> Moment | None:
        return next((moment for moment in reversed(moments) if moment.index in self._seen), None)


def held_now(timeline: Timeline) -> list[Message]:
    """Return the window, with each message that an application rewrote as it was last sent."""
    held = timeline.past.state.window.held
    if not (timeline.moments and timeline.moments[-1].step.stored.altered):
        return held
    sent = {message.seq: message for message in timeline.sent(timeline.moments[-1])}
    return [sent.get(message.seq, message) for message in held]


def is_held(timeline: Timeline, seqs: Collection[int], has_text: HasText) -> bool:
    """Tell whether the window now has the text, in any of these messages."""
    held = held_now(timeline)
    return any(message.seq in seqs and has_text(readable(message)) for message in held)


def steps_that_show(timeline: Timeline, seqs: Collection[int], has_text: HasText) -> set[int]:
    """Return the indexes of the steps whose prompts had the text, in any of these messages."""
    seen, wanted, reached = set[int](), set(seqs), 0
    for start, stop in sorted(run for seq in wanted for run in timeline.lifetimes.get(seq, ())):
        seen.update(range(max(start, reached), stop))
        reached = max(reached, stop)
    for moment in [timeline.moments[index] for index in seen]:
        if moment.step.too_large:
            seen.remove(moment.index)
        elif wanted & timeline.edited_seqs(moment):
            sent = (message for message in timeline.sent(moment) if message.seq in wanted)
            if not any(has_text(readable(message)) for message in sent):
                seen.remove(moment.index)
    return seen


def _apparent_limit(moments: list[Moment], lost: Moment) -> str:
    """Guess an application's message limit from its prompts' sizes, since it gives no reason."""
    most = max(moment.size for moment in moments)
    if lost.size < most or sum(moment.size == most for moment in moments) < 2:
        return ""
    return f"No prompt had more than {counted(most, 'message')}, which may be its limit."


def cause_of_loss(timeline: Timeline, seqs: list[int], lost: Moment | None) -> Eviction | None:
    """Return the eviction of the last copy to go. None if a copy stayed, but masked or cut."""
    spans = lost.spans if lost else timeline.past.state.window.spans
    wanted = set(seqs)
    if wanted.intersection(each_seq(spans)):
        return None
    end = lost.step.seq if lost else timeline.past.state.size
    gone = [e for e in timeline.past.evictions if e.seq in wanted and e.after_seq < end]
    # Of copies that left together, the first is the one that the person asked about.
    return max(gone, key=lambda eviction: (eviction.after_seq, -eviction.seq), default=None)


def edited_copy(timeline: Timeline, seqs: list[int], lost: Moment | None) -> Message | None:
    """Return the newest of these messages that was masked or cut, at `lost` or else now."""
    held, wanted = timeline.sent(lost) if lost else held_now(timeline), set(seqs)
    return next((m for m in reversed(held) if has_lost_text(m) and m.seq in wanted), None)


def edit_sentence(timeline: Timeline, lost: Moment | None, edited: Message | None) -> str:
    """Explain why a message that was still held did not bring its text into the prompt."""
    when = f"from {_when(lost)} on" if lost else "since then"
    if edited and lost and lost.step.stored.altered:
        return f"Rewritten {when}: the application sent its message without it."
    if edited and edited.text == MASK:
        return f"Masked {when}: the tool result was older than mask_tools_after allows."
    if edited and (found := [each for each in timeline.past.shortenings if each.seq == edited.seq]):
        before = [each for each in found if not lost or each.after_seq < lost.step.seq]
        return (before or found)[-1].explanation
    if edited:
        return f"Cut {when}: only a part of its message fitted."
    if lost and lost.step.too_large:
        return f"The prompt at {_when(lost)} could not fit, so nothing was sent."
    if lost and lost.step.damaged:
        return f"The record of {_when(lost)} is damaged."
    return f"It was held, but not sent {when}."


def _when(moment: Moment) -> str:
    return step_in_words(moment.step)
