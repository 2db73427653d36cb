"""Find the originals of the old messages that a prompt carries shortened or masked.

An application may shorten many messages at once, and drop others between them, so neither a copy's
text nor its position is enough. The prompt is aligned with the window of the step before: first by
the messages that are unmistakable, and between those by the weight of the evidence. The later
stages then work on the prompt with the originals put back.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from memory_core.messages import text_of
from memory_core.transcripts.call_logs.call import LoggedMessage
from memory_core.transcripts.call_logs.rebuild.alignment import Prompt, last_replies
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    addition_kind,
    is_placeholder,
    labelled_as,
    wrapping_of,
)
from memory_core.transcripts.call_logs.rebuild.history import Entry, History, Step
from memory_core.transcripts.call_logs.rebuild.shortening import MarkedText

# Weights are in characters of shared text. Any match is better than none, however little it shares.
_ANY_MATCH, _SAME_FORM, _COUNTS_AGREE = 1000, 40, 30
_DISTINCTIVE_LENGTH, _UNMISTAKABLE_LENGTH = 30, 200
_SHORTEST_MASK = _TEMPLATE_OPENING = 10
# How many messages that the window lacks, such as a summary, may stand between two certain ones.
_INSERTED = 2
# Pairs weighed between two certain messages. It keeps a huge window of masks linear.
_MOST_PAIRS = 40_000


class _Held(NamedTuple):
    """A message of the window, and the form in which it was last sent."""

    entry: Entry
    form: LoggedMessage


class _Match(NamedTuple):
    at: int
    """The position in the prompt."""
    place: int
    """The position in the window."""
    weight: int


class _Sent:
    """An old message of the prompt, to be compared with those of the window."""

    def __init__(self, message: LoggedMessage, is_repeated: bool) -> None:
        self._message, self._is_repeated = message, is_repeated
        self._text = MarkedText(message.text)

    @cached_property
    def _is_addition(self) -> bool:
        return bool(addition_kind(self._message))

    @cached_property
    def _is_mask(self) -> bool:
        """Whether it may stand for anything. In unknown words, it shows by being repeated."""
        message = self._message
        may_repeat = message.kind == "assistant" or len(message.text) < _SHORTEST_MASK
        return (self._is_repeated and not may_repeat) or is_placeholder(message)

    def weight(self, held: _Held) -> int:
        """Weigh the evidence that it is the held message, whole or shortened; 0 if it is not."""
        whole, message = held.entry.message, self._message
        if whole.kind != message.kind:
            return 0
        if whole.key == message.key:
            return _ANY_MATCH + len(message.text)
        if whole.ids != message.ids and (whole.kind == "assistant" or (whole.ids and message.ids)):
            return 0
        if whole.ids and whole.text == message.text:  # Only the arguments of its calls differ.
            return _ANY_MATCH + len(message.text)
        was_sent_so = held.form.key == message.key
        if self._is_addition and not addition_kind(whole):
            return _ANY_MATCH if was_sent_so else 0
        if copy := self._text.copy_of(whole.text):
            # One mask may stand for many messages, so to have had it before proves nothing.
            is_telling = copy.counts_agree or not (self._is_repeated or self._text.is_only_a_mark)
            bonus = _COUNTS_AGREE * copy.counts_agree + _SAME_FORM * (was_sent_so and is_telling)
            return _ANY_MATCH + copy.kept + bonus
        return _ANY_MATCH if was_sent_so or self._is_mask else 0


def with_originals(prompt: Prompt, last: Step, history: History) -> Prompt:
    """Return the prompt that follows the step `last`, with each shortened copy made whole again."""
    old = _old_part(prompt)
    unknown = {at for at, message in enumerate(old) if not history.has(message)}
    if not unknown:
        return prompt
    window = _window(last)
    # If nothing was dropped, what is sent as it was last time needs no weighing.
    same = 0
    while same < len(old) == len(window) and old[same].key == window[same].form.key:
        same += 1
    places = {at: at for at in range(same)}
    places |= {same + x.at: same + x.place for x in _align(old[same:], window[same:])}
    copies = {at: window[place].entry for at, place in places.items() if at in unknown}
    cuts = [prompt[at] for at, entry in copies.items() if _is_plain_cut(entry.message, prompt[at])]
    restored = list(prompt)
    for at, entry in copies.items():
        if not _may_have_lost_context(entry, prompt[at], cuts):
            restored[at] = entry.message
    return restored


def evidence_of_sequel(prompt: Prompt, steps: Sequence[Step]) -> int:
    """Weigh the evidence that a prompt is the last step's window, shortened or thinned out.

    Return 0 unless the window accounts for every old message, among them a reply of these steps.
    """
    old, window = _old_part(prompt), _window(steps[-1])
    matches = _align(old, window)
    matched = {each.at for each in matches}
    if not all(at in matched or addition_kind(message) for at, message in enumerate(old)):
        return 0
    # Examples in a prompt, which any conversation may have, come before the first reply.
    entries = [window[each.place].entry for each in matches]
    if not any(x.message.kind == "assistant" and x.index >= steps[0].reply.index for x in entries):
        return 0
    if _is_edit(prompt, window, matches):
        return 0
    evidence = sum(each.weight - _ANY_MATCH for each in matches)
    return evidence if evidence >= _DISTINCTIVE_LENGTH else 0


def _is_edit(prompt: Prompt, window: Sequence[_Held], matches: Sequence[_Match]) -> bool:
    """Tell whether a prompt is the window's start as it was, and then a person's new words."""
    kept = len(matches)
    if kept == len(window) or not all(
        each.place == number and prompt[each.at].key in _keys(window[number])
        for number, each in enumerate(matches)
    ):
        return False
    # If what followed that start had left already, the application pins it.
    is_pinned = window[kept].entry.index > window[kept - 1].entry.index + 1
    return not (is_pinned or _is_output(prompt[-1], window[kept:]))


def _is_output(message: LoggedMessage, dropped: Sequence[_Held]) -> bool:
    """Tell a program's output by its template: it opens as all those of the dropped turns did."""
    others = [x.entry.message.text for x in dropped if x.entry.message.kind == message.kind]
    opening = message.text[:_TEMPLATE_OPENING]
    return len(others) > 1 and all("\n" in x and x.startswith(opening) for x in others)


def _old_part(prompt: Prompt) -> Prompt:
    """Return the messages that an earlier call may have had. What follows the last reply is new."""
    replies = last_replies(prompt)
    return prompt[: replies[0] + 1] if replies else prompt[:-1]


def _window(step: Step) -> list[_Held]:
    pairs = (*zip(step.entries, step.call.prompt, strict=True), (step.reply, step.reply.message))
    return [_Held(entry, form) for entry, form in pairs if entry and entry.index >= 0]


def _keys(held: _Held) -> set[int]:
    return {held.entry.message.key, held.form.key}


def _align(old: Prompt, window: Sequence[_Held]) -> list[_Match]:
    """Match messages with the window, in order."""
    repeats = Counter(message.key for message in old)
    certain = sorted(_certain_matches(old, window, repeats))
    found = []
    edges = [_Match(-1, -1, 0), *certain, _Match(len(old), len(window), 0)]
    for before, after in pairwise(edges):
        ats, places = range(before.at + 1, after.at), range(before.place + 1, after.place)
        if ats and places:
            sent = {at: _Sent(old[at], repeats[old[at].key] > 1) for at in ats}
            found += _in_place(sent, window, places) or _best_matches(sent, window, places)
    return sorted(found + certain)


def _certain_matches(
    old: Prompt, window: Sequence[_Held], repeats: Counter[int]
) -> Iterator[_Match]:
    """Yield, newest first, the matches of the messages that occur once on each side."""
    places: dict[int, int | None] = {}
    for place, held in enumerate(window):
        for key in _keys(held):
            places[key] = None if key in places else place
    below = len(window)
    for at in range(len(old) - 1, -1, -1):
        message = old[at]
        only = places.get(message.key) if repeats[message.key] == 1 else None
        if only is None or only >= below:
            continue
        # A copy that keeps little may now stand for another message.
        if (
            message.key == window[only].entry.message.key
            or len(message.text) > _UNMISTAKABLE_LENGTH
        ):
            below = only
            yield _Match(at, only, _ANY_MATCH + len(message.text))


def _in_place(sent: dict[int, _Sent], window: Sequence[_Held], places: range) -> list[_Match]:
    """Match two stretches one to one, if that is possible. It is whenever nothing was dropped."""
    if len(sent) != len(places):
        return []
    pairs = zip(sent, places, strict=True)
    found = [_Match(at, place, sent[at].weight(window[place])) for at, place in pairs]
    return found if all(each.weight for each in found) else []


def _best_matches(sent: dict[int, _Sent], window: Sequence[_Held], places: range) -> list[_Match]:
    """Return the heaviest alignment of two stretches. Of equal ones, that with the newest entries.

    This is a weighted longest common subsequence, in a band as wide as the difference in length.
    """
    ats, dropped = list(sent), len(places) - len(sent)
    shifts = range(min(dropped, 0) - _INSERTED, max(dropped, 0) + _INSERTED + 1)
    if len(ats) * len(shifts) > max(_MOST_PAIRS, len(ats) * 4 * _INSERTED):
        return []
    totals: dict[tuple[int, int], int] = {}
    weights: dict[tuple[int, int], int] = {}
    for row, at in enumerate(ats):
        for column in range(max(row + shifts.start, 0), min(row + shifts.stop, len(places))):
            weights[row, column] = weight = sent[at].weight(window[places[column]])
            totals[row, column] = max(
                totals.get((row - 1, column - 1), 0) + weight,
                totals.get((row - 1, column), 0),
                totals.get((row, column - 1), 0),
            )
    found, row, column = [], len(ats) - 1, len(places) - 1
    while total := totals.get((row, column)):
        weight = weights[row, column]
        if total == totals.get((row - 1, column - 1), 0) + weight and weight:
            found.append(_Match(ats[row], places[column], weight))
            row, column = row - 1, column - 1
        elif total == totals.get((row, column - 1)):
            column -= 1
        elif total == totals.get((row - 1, column)):
            row -= 1
        else:
            row, column = row - 1, column - 1
    return found


def _is_plain_cut(whole: LoggedMessage, sent: LoggedMessage) -> bool:
    """Tell whether a message just stops, and not where a template could have added to it."""
    return whole.text.startswith(sent.text) and not wrapping_of(whole.text, sent.text)


def _may_have_lost_context(entry: Entry, sent: LoggedMessage, cuts: Prompt) -> bool:
    """Tell whether a question may have lost its turn's context, and none of its own words.

    A cut at the end of a line looks the same, so the prompt's other `cuts` decide.
    """
    wrapping = wrapping_of(entry.message.text, sent.text) if sent.kind == "user" else None
    if not wrapping:
        return False
    is_cut_alike = any(
        each.kind == "user" or len(text_of(each.data)) == len(text_of(sent.data)) for each in cuts
    )
    return bool(labelled_as("\n".join(wrapping))) or not (entry.confirmed or is_cut_alike)
