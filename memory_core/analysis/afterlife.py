"""Where a text stood in prompts other than in the window: recalled, summarised, or in a profile."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from memory_core.analysis.summary_loss import summary_loss
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.blocks import unmarked
from memory_core.engine.rolling import summary_body
from memory_core.errors import InvalidInput
from memory_core.messages import readable_data
from memory_core.policies.spec import parse_spec
from memory_core.policies.summary import Summarising

_MOST_LISTED = 6


class Afterlife(NamedTuple):
    steps: set[int]
    """The indexes of all those steps."""
    sentences: list[str]
    is_in_summary: bool
    """As the summary stands now."""


def afterlife(
    timeline: Timeline,
    seqs: Collection[int],
    holds: Callable[[str], bool],
    until: Moment | None = None,
) -> Afterlife:
    """Follow a text to the present, or to a step `until` whose prompt lacks it.

    `seqs` are the messages with the text, and `holds` finds it in any other.
    """
    past, moments = timeline.past, timeline.moments[: until.index if until else None]
    steps: dict[str, list[int]] = {"summary": [], "profile": []}
    recalled = sorted({index for seq in seqs for index in timeline.recalls.get(seq, ())})
    recalled = [index for index in recalled if index < len(moments)]

    @cache
    def is_in(kind: str, ref: str) -> bool:
        if kind == "message":
            return holds(readable_data(past.sources.message(ref)))
        text = past.texts.get(ref, "")
        block = past.sources.profile(text) if text and kind == "profile" else text
        return holds(unmarked(block))

    for moment in moments:
        for kind, ref, *_ in moment.step._stored.attachments:
            if kind in steps and is_in(kind, ref):
                steps[kind].append(moment.index)
        summaries = (each for each in moment.step._stored.altered if each.kind == "summary")
        if any(is_in("message", each.ref) for each in summaries):
            steps["summary"].append(moment.index)
    latest = past.state.summary.latest
    is_in_summary = holds(summary_body(latest.written, latest.lines))
    if timeline.moments and timeline.moments[-1].step._stored.altered:
        is_in_summary = is_in_summary or len(timeline.moments) - 1 in steps["summary"]
    is_in_summary = is_in_summary and until is None

    sentences = []
    if recalled:
        only_first = set(recalled) <= set(timeline.recalls.get(min(seqs), ()))
        which = "" if only_first else ", counting the later messages"
        sentences.append(f"Recalled at {_turns(timeline, recalled)}{which}.")
    why = ""
    if not is_in_summary and _has_summary(until.step.policy if until else past.state.spec):
        why = summary_loss(past, seqs, holds, until.step.seq if until else past.state.size)
    if steps["summary"]:
        ending = ", and still does" if is_in_summary else ", and has since dropped it" * (not why)
        sentences.append(f"The summary held it at {_turns(timeline, steps['summary'])}{ending}.")
    elif is_in_summary:
        sentences.append("The summary holds it now.")
    if why:
        sentences.append(why)
    if steps["profile"]:
        sentences.append(f"The profile held it at {_turns(timeline, steps['profile'])}.")
    return Afterlife({*recalled, *steps["summary"], *steps["profile"]}, sentences, is_in_summary)


def _has_summary(spec: str) -> bool:
    try:
        return isinstance(parse_spec(spec), Summarising)
    except InvalidInput:
        return False


def _turns(timeline: Timeline, steps: Sequence[int]) -> str:
    """Such as "turn 34", or "turns 21 to 30, 34 and 40"."""
    turns = sorted({timeline.moments[index].step.turn for index in steps})
    parts: list[tuple[str, int]] = []
    for _, numbered in groupby(enumerate(turns), lambda pair: pair[1] - pair[0]):
        run = [turn for _, turn in numbered]
        is_long = len(run) > 2
        parts += [(f"{run[0]} to {run[-1]}", len(run))] if is_long else [(str(t), 1) for t in run]
    words, rest = [text for text, _ in parts], ""
    if len(parts) > _MOST_LISTED:
        others = sum(count for _, count in parts[_MOST_LISTED - 2 :])
        words, rest = (
            words[: _MOST_LISTED - 2],
            f", and {others:,} more times up to turn {turns[-1]}",
        )
    listed = f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else words[0]
    return f"turn{'s' * (len(turns) > 1)} {listed}{rest}"
