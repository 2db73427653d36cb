"""Compare one conversation's prompts under two policies, step by step."""

from functools import cached_property

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine import Step, step_in_words
from memory_core.messages import counted
from memory_core.spans import difference, each_seq

_SECTIONS = {"summary": "a summary", "recalled": "recalled messages", "profile": "a profile"}


class Fork:
    """Two timelines of the same history, with their steps paired by label."""

    def __init__(self, first: Timeline, second: Timeline) -> None:
        self.first, self.second = first, second
        self._by_label = {moment.step.label: moment for moment in second.moments}

    def counterpart(self, moment: Moment) -> Moment | None:
        """Return the second timeline's step for one of the first's. None only if it is damaged."""
        return self._by_label.get(moment.step.label)

    @cached_property
    def first_difference(self) -> Moment | None:
        """The first step at which their prompts differ."""
        return self.next_difference(-1)

    def next_difference(self, after: int) -> Moment | None:
        for moment in self.first.moments[after + 1 :]:
            if (other := self.counterpart(moment)) and not _are_same(moment.step, other.step):
                return moment
        return None

    def sentence(self, moment: Moment) -> str:
        """Say where the prompts first differ, and how they differ at this step."""
        if self.first_difference is None:
            return "The two policies give the same prompt at every step."
        opening = f"They first differ at {step_in_words(self.first_difference.step)}."
        other = self.counterpart(moment)
        if other is None or _are_same(moment.step, other.step):
            return f"{opening} Here their prompts are the same."
        sides = (
            ("first", _only_in_words(moment, other)),
            ("second", _only_in_words(other, moment)),
        )
        held = [f"{' and '.join(parts)} only under the {side}" for side, parts in sides if parts]
        sizes = f"{moment.step.prompt.tokens:,} tokens against {other.step.prompt.tokens:,}"
        return f"{opening} Here: {'; '.join([*held, sizes])}."


def only_in(moment: Moment, other: Moment) -> set[int]:
    """Return the seqs that the first prompt holds and the other does not."""
    return set(each_seq(tuple(difference(moment.spans, other.spans))))


def _only_in_words(moment: Moment, other: Moment) -> list[str]:
    seqs, ours, theirs = only_in(moment, other), moment.tokens_by_kind, other.tokens_by_kind
    kinds = [words for kind, words in _SECTIONS.items() if ours.get(kind) and not theirs.get(kind)]
    return [counted(len(seqs), "message"), *kinds] if seqs else kinds


def _are_same(one: Step, other: Step) -> bool:
    """Tell whether two steps sent the same. Equal records spare assembling the prompts."""
    if bool(one.too_large) != bool(other.too_large):
        return False
    ours, theirs = (step.record._replace(report=None, missed=()) for step in (one, other))
    if ours == theirs:
        return True
    return (one.prompt.messages, one.prompt.tools) == (other.prompt.messages, other.prompt.tools)
