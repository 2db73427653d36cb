"""Follow a text through the sections of a prompt: the summary, recalled messages and profile.

The log gives no reason why a summary lost a text or recall chose a message, so both are worked out
here.
"""

import re
import sys
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.blocks import unmarked
from memory_core.engine import NO_SUMMARY, Snapshot, recalled_text, summary_body
from memory_core.messages import Message, readable, readable_data
from memory_core.policies.reasons import LIMITS
from memory_core.policies.spec import policy_if_known
from memory_core.records import Cleared, Left, Summarised
from memory_core.spans import Spans, covers, each_seq
from memory_core.text.extractive import Digest, fold
from memory_core.text.retrieval.terms import terms

_MOST_LISTED = 6

_FOLDED = {*LIMITS, "reply_too_large"}

_WORD = re.compile(r"(?=([\u3040-\u9fff]{2}))|([^\W\u3040-\u9fff]+(?:['.@:/-]\w+)*)")
_MOST_WORDS = 6
_LONGEST_QUESTION = 2000
# Recall reaches four messages to each side, and system messages may stand between them.
_DISTANCES = (-1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6)


class SectionHistory(NamedTuple):
    """The steps at which a section had a text, and the sentences that tell of it."""

    steps: set[int]
    """The indexes of the steps."""
    sentences: list[str]
    is_in_summary: bool
    """Whether the current summary has the text."""


class _LossyFold(NamedTuple):
    """An update of the summary that had the text, in `before` or in the messages, and lost it."""

    before: Summarised
    spans: Spans
    turn: int


def section_history(
    timeline: Timeline,
    seqs: Collection[int],
    holds: Callable[[str], bool],
    until: Moment | None = None,
) -> SectionHistory:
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
        for kind, ref, *_ in moment.step.stored.attachments:
            if kind in steps and is_in(kind, ref):
                steps[kind].append(moment.index)
        summaries = (each for each in moment.step.stored.altered if each.kind == "summary")
        if any(is_in("message", each.ref) for each in summaries):
            steps["summary"].append(moment.index)
    latest = past.state.summary.latest
    is_in_summary = holds(summary_body(latest.written, latest.lines))
    if timeline.moments and timeline.moments[-1].step.stored.altered:
        is_in_summary = is_in_summary or len(timeline.moments) - 1 in steps["summary"]
    is_in_summary = is_in_summary and until is None

    sentences = []
    if recalled:
        only_first = set(recalled) <= set(timeline.recalls.get(min(seqs), ()))
        which = "" if only_first else ", counting the later messages"
        sentences.append(f"Recalled at {_turns_in_words(timeline, recalled)}{which}.")
    why = ""
    if not is_in_summary and _has_summary(until.step.policy if until else past.state.spec):
        why = summary_loss(past, seqs, holds, until.step.seq if until else past.state.size)
    if steps["summary"]:
        dropped = "" if why else ", and has since dropped it"
        ending = ", and still does" if is_in_summary else dropped
        sentences.append(
            f"The summary held it at {_turns_in_words(timeline, steps['summary'])}{ending}."
        )
    elif is_in_summary:
        sentences.append("The summary holds it now.")
    if why:
        sentences.append(why)
    if steps["profile"]:
        sentences.append(f"The profile held it at {_turns_in_words(timeline, steps['profile'])}.")
    return SectionHistory(
        {*recalled, *steps["summary"], *steps["profile"]}, sentences, is_in_summary
    )


def summary_loss(
    past: Snapshot, seqs: Collection[int], holds: Callable[[str], bool], end: int
) -> str:
    """Explain why the summary before message `end` lacks a text; "" if the log shows no cause.

    The policy must have a summary. `seqs` are the messages with the text, and `holds` finds it in
    any other.
    """
    version, had = NO_SUMMARY, False
    loss: _LossyFold | str = ""
    for newest, record in past.after_seqs():
        if newest >= end:
            break
        if isinstance(record, Cleared):
            version, had, loss = NO_SUMMARY, False, ""
        elif isinstance(record, Left):
            if not had and record.reason in _FOLDED and _has_any(record.spans, seqs):
                loss = _LossyFold(version, record.spans, record.turn)
        elif isinstance(record, Summarised):
            has = holds(summary_body(record.written, record.lines))
            was_given = had or _has_any(record.spans, seqs)
            if has:
                loss = ""
            elif record.rebuilt and (was_given or loss):
                loss = f"The summary was made again at turn {record.turn}, without it."
            elif record.report is not None and was_given:
                loss = f"The model left it out of the summary at turn {record.turn}."
            elif had:
                loss = _LossyFold(version, record.spans, record.turn)
            version, had = record, has
    if had:
        return "The summary has it, but was shortened to fit this prompt."
    return loss if isinstance(loss, str) else _why_fold_lost_it(past, loss, holds)


def why_recalled(messages: Sequence[Message], seq: int, question: Message, semantic: bool) -> str:
    """Explain why a message was recalled for a question, by the words that they share."""
    text = readable(question)[:_LONGEST_QUESTION]
    words = dict.fromkeys(pair or word for pair, word in _WORD.findall(text))
    # Of a pair of characters only the pair itself, which is its last term.
    wanted = {word: set(terms(word)[-1:] if _is_pair(word) else terms(word)) for word in words}

    def shared(other: int) -> list[str]:
        held = set(terms(recalled_text(messages[other])))
        found = [word for word, own in wanted.items() if own & held]
        return found or [term for term in dict.fromkeys(terms(text)) if term in held]

    if matches := shared(seq):
        return f"Shares with the question: {', '.join(matches[:_MOST_WORDS])}."
    near = (seq + distance for distance in _DISTANCES if 0 <= seq + distance < question.seq)
    match = next((other for other in near if shared(other)), None)
    if match is not None:
        alternative = ", or near in meaning" if semantic else ""
        return f"Said near #{match}, which matches the question{alternative}."
    if semantic:
        return "Near the question in meaning, or said near a message that is."
    return "It may correct a message that matches the question."


def _has_summary(spec: str) -> bool:
    policy = policy_if_known(spec)
    return bool(policy and policy.section("summary"))


def _turns_in_words(timeline: Timeline, steps: Sequence[int]) -> str:
    """List the steps' turns, such as "turn 34" or "turns 21 to 30, 34 and 40"."""
    turns = sorted({timeline.moments[index].step.turn for index in steps})
    parts: list[tuple[str, int]] = []
    for _, numbered in groupby(enumerate(turns), lambda pair: pair[1] - pair[0]):
        run = [turn for _, turn in numbered]
        is_long = len(run) > 2
        parts += [(f"{run[0]} to {run[-1]}", len(run))] if is_long else [(str(t), 1) for t in run]
    words, rest = [text for text, _ in parts], ""
    if len(parts) > _MOST_LISTED:
        others = sum(count for _, count in parts[_MOST_LISTED - 2 :])
        words = words[: _MOST_LISTED - 2]
        rest = f", and {others:,} more times up to turn {turns[-1]}"
    listed = f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else words[0]
    return f"{'turns' if len(turns) > 1 else 'turn'} {listed}{rest}"


def _has_any(spans: Spans, seqs: Collection[int]) -> bool:
    return any(covers(spans, seq) for seq in seqs)


def _why_fold_lost_it(past: Snapshot, lost: _LossyFold, holds: Callable[[str], bool]) -> str:
    """Repeat the fold with unlimited room, to learn whether room was what it lacked."""
    before = lost.before
    messages = [m for seq in each_seq(lost.spans) if not (m := past.messages[seq]).damaged]
    roomy = fold(Digest(before.lines), messages, sys.maxsize, lambda _kind, _text: 1)
    lacked_room = holds(summary_body(before.written, roomy.lines))
    if holds(summary_body(before.written, before.lines)):
        why = "to make room for lines ranked higher" if lacked_room else "not for lack of room"
        return f"The summary dropped it at turn {lost.turn}, {why}."
    if lacked_room:
        return "The summary had no room for it, beside lines that were ranked higher."
    return "The summariser does not judge that text worth keeping, even with unlimited room."


def _is_pair(word: str) -> bool:
    return "\u3040" <= word[0] <= "\u9fff"
