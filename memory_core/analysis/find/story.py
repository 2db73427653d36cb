"""Answer "when did it forget this, and why?" for a piece of text.

The answer is the story of the message that stated the text. Later messages that have it too, such
as a question about it, are described separately, since they may repeat its words and not what it
said.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from memory_core.analysis.facts import Facts
from memory_core.analysis.find.losses import (
    HasText,
    WindowHistory,
    cause_of_loss,
    held_now,
    is_held,
    steps_that_show,
)
from memory_core.analysis.find.sections import section_history
from memory_core.analysis.provider_edits import doubt
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine import step_in_words
from memory_core.messages import Message, counted, holds, readable
from memory_core.models.quoting_reader import found_nothing, quoting_reader
from memory_core.text.words import sentences

# Whether the first few hits ask or state decides which is the statement.
_MOST_WEIGHED = 20


@dataclass(frozen=True)
class Finding:
    """The answer to a search, with what the page should show beside it."""

    answer: str
    seqs: list[int]
    """The messages that hold the text."""
    step: int | None = None
    """The index of the step that shows the answer best."""
    to_remedy: int | None = None
    """The seq of the lost message, until `with_remedy` adds what would have kept it."""


def with_remedy(finding: Finding, advice: str) -> Finding:
    return replace(finding, answer=f"{finding.answer} {advice}".rstrip(), to_remedy=None)


class TextSearch:
    """Finds the messages that contain a text, and explains what became of it.

    Whole words are matched if any message has them, and else parts of words. With `as_fact`, a
    value is matched as Compare matches it, so that 7,500 is also 7500.00.
    """

    def __init__(self, timeline: Timeline, query: str, as_fact: bool = False) -> None:
        self._timeline = timeline
        self._has_text, self._hits = _matches(timeline, query.strip(), as_fact)
        self._seqs = [message.seq for message in self._hits]
        self._statement = self._first_statement(self._hits[:_MOST_WEIGHED])

    def finding(self, at: int | None = None) -> Finding:
        """Answer for the present, or for the step at index `at`, without the slow remedy."""
        timeline, first = self._timeline, self._statement
        moment = None if at is None else timeline.moments[at]
        sections = section_history(timeline, self._seqs, self._has_text)
        if first is None:
            words = ["No message in this conversation holds that text.", *sections.sentences]
            return Finding(" ".join(words), [], min(sections.steps, default=None))
        lead, until = "", None
        if moment:
            lead, is_missing = self._at_step(moment, first, moment.index in sections.steps)
            # What happened later would only seem to contradict the miss.
            until = moment if is_missing else None
        if until:
            sections = section_history(timeline, self._seqs, self._has_text, until)
        window = WindowHistory(timeline, first, self._has_text, until)
        is_in_sections = bool(sections.steps) or sections.is_in_summary
        story = [lead, f"Said at turn {first.turn}.", *window.sentences(is_in_sections)]
        story += [*sections.sentences, *self._of_other_messages(first, window, until)]
        if timeline.moments:
            story.append(doubt(timeline, moment or timeline.moments[-1], self._has_text))

        is_remembered = sections.is_in_summary or len(timeline.moments) - 1 in sections.steps
        is_lost = not (window.is_there or is_remembered or (not until and self._is_restated(first)))
        shown = window.turning_point
        if shown and is_lost:  # A summary may have held it for a while after the window.
            rest = timeline.moments[shown.index :]
            shown = next((each for each in rest if each.index not in sections.steps), shown)
        step, to_remedy = shown.index if shown else None, first.seq if is_lost else None
        return Finding(" ".join(filter(None, story)), self._seqs, step, to_remedy)

    def _at_step(self, moment: Moment, first: Message, is_in_sections: bool) -> tuple[str, bool]:
        """Say whether this step's prompt has the text, and return whether it is missing there."""
        where = step_in_words(moment.step)
        if moment.step.too_large:
            return f"Nothing was sent at {where}, since the prompt could not fit.", True
        wanted = set(self._seqs)
        sent = [m for m in self._timeline.sent(moment) if m.seq in wanted]
        there = [message.seq for message in sent if self._has_text(readable(message))]
        if first.seq in there or is_in_sections:
            return f"It is in the prompt at {where}.", False
        if there:
            return f"At {where} only another message, #{there[-1]}, has these words.", False
        if first.seq >= moment.step.seq:
            return f"It had not been said before {where}.", False
        return f"It is not in the prompt at {where}.", True

    def _of_other_messages(
        self, first: Message, window: WindowHistory, until: Moment | None
    ) -> Iterator[str]:
        """Say what became of the later messages with the text, if the first one has gone."""
        timeline = self._timeline
        end = until.step.seq if until else timeline.past.state.size
        later = [message for message in self._hits if first.seq < message.seq < end]
        if window.is_there or not later:
            return
        seqs = [message.seq for message in later]
        which = f"{counted(len(later), 'later message')} have the same words"
        if len(later) == 1:
            which = f"{self._describe(later[0])} at turn {later[0].turn} has the same words"
        if not until and is_held(timeline, set(seqs), self._has_text):
            still = "one is still" if later[1:] else "is still"
            yield f"{which}, and {still} in the window after turn {timeline.past.state.turn}."
            return
        seen = steps_that_show(timeline, seqs, self._has_text)
        last = max((index for index in seen if not until or index < until.index), default=None)
        own = window.turning_point
        if last is None or own is None or last < own.index:
            return  # They outlived it in no prompt.
        yield f"{which}, last seen at {step_in_words(timeline.moments[last].step)}."
        if eviction := cause_of_loss(timeline, seqs, until):
            yield eviction.explanation

    def _describe(self, message: Message) -> str:
        if message.kind == "assistant":
            steps = (each for each in self._timeline.past.steps if each.seq == message.seq)
            return "The reply" if any(step.observed for step in steps) else "The recorded reply"
        return "The question" if self._only_asks(message) else "A message"

    def _is_restated(self, first: Message) -> bool:
        """Tell whether the window has the text from a later statement, and not only an echo."""
        wanted = {seq for seq in self._seqs if seq > first.seq}
        held = (each for each in held_now(self._timeline) if each.seq in wanted)
        return any(
            each.kind != "assistant"
            and self._has_text(readable(each))
            and not self._only_asks(each)
            for each in held
        )

    def _first_statement(self, hits: list[Message]) -> Message | None:
        """Prefer what a user or a tool stated to an instruction, a reply or a question."""
        return min(
            hits,
            key=lambda each: (self._only_asks(each), each.kind not in ("user", "tool"), each.seq),
            default=None,
        )

    def _only_asks(self, message: Message) -> bool:
        """Tell whether the text stands only in questions, which the quoting reader knows best."""
        if message.kind not in ("user", "assistant"):
            return False
        with_text = [each for each in sentences(message.text) if self._has_text(each)]
        replies = (quoting_reader([{"role": "user", "content": each}]) for each in with_text)
        return bool(with_text) and all(map(found_nothing, replies))


def _matches(timeline: Timeline, query: str, as_fact: bool) -> tuple[HasText, list[Message]]:
    messages = timeline.past.messages
    if as_fact and (holders := (facts := Facts(messages)).holders(query)):
        return lambda text: query in facts.standing_in(text), [messages[seq] for seq in holders]

    def has_part(text: str) -> bool:
        return bool(query) and holds(text, query)

    def has_whole(text: str) -> bool:
        return holds(text, query, whole=True)

    parts = [message for message in messages if has_part(readable(message))]
    wholes = [message for message in parts if has_whole(readable(message))]
    return (has_whole, wholes) if wholes else (has_part, parts)
