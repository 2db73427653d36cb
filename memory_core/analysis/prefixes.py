"""Find how long a prefix two prompts share, which is all that a provider's cache can reuse.

Prompts are compared as runs of the history's messages, so that they need not be assembled.
"""

import json
from bisect import bisect_left
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from memory_core.counting import Counter, text_tokens
from memory_core.edits import Edit, edited
from memory_core.engine import Snapshot, Step
from memory_core.json_data import Json, to_json
from memory_core.messages import Message, data_of, text_of
from memory_core.policies.keep_all import AsObserved
from memory_core.records import UNSAVED, StepTaken
from memory_core.spans import covers

_EXTRA = -2  # Stands in for the seq of a part that is no message of the history.
# With more parts than this, a layout is worth building on the one before.
_MANY_PARTS = 16

Offset = tuple[int, int]
"""A position in a prompt, as the messages and tokens before it. The tools count as one message."""


class Part(NamedTuple):
    """A run of a prompt: the history's messages from `start` up to `stop`, sent unchanged.

    With a `key`, it is one message that was changed or added. Equal keys mean equal content.
    """

    start: int
    stop: int
    tokens: int
    key: Hashable = None


class Layout(NamedTuple):
    """One step's prompt as a list of parts."""

    step: Step
    parts: list[Part]
    has_tools: bool
    breakpoints: list[Offset]
    """Cache breakpoints: after the system message, before the newest user message, at the end."""

    def opening_parts(self) -> list[Part]:
        """Return the tools and instructions with which the prompt begins."""
        ends = accumulate(part.stop - part.start for part in self.parts)
        return self.parts[: sum(end <= self.breakpoints[0][0] for end in ends)]


class CacheMiss(NamedTuple):
    """A step whose prompt does not begin with the whole of the previous prompt."""

    reusable: int
    """The tokens of the whole messages with which both prompts begin."""
    before: int
    """The tokens of all the messages of the previous prompt."""
    cause: str

    @property
    def explanation(self) -> str:
        share = f"only the first {self.reusable:,}" if self.reusable else "none"
        return (
            f"Cache miss: {self.cause}, so a provider can reuse {share} of the {self.before:,} "
            "tokens of the prompt before"
        )


class Layouts:
    """Lays out the prompts of one history. Messages are equal if a provider gets equal content."""

    def __init__(self, messages: Sequence[Message]) -> None:
        first: dict[str, int] = {}
        self.messages = messages
        self._edited: dict[Edit, str] = {}
        self.contents = [first.setdefault(to_json(data_of(m)), m.seq) for m in messages]
        """For each message, the seq of the first message with the same content."""
        self.sums = [0, *accumulate(message.tokens for message in messages)]
        users = (message.seq if message.kind == "user" else UNSAVED for message in messages)
        self._newest_user = list(accumulate(users, max))

    def of(self, step: Step, before: Layout | None = None) -> Layout:
        """Lay out a step. An earlier step's layout may spare most of the work."""
        if before and len(before.parts) > _MANY_PARTS and (grown := self._grown(before, step)):
            return grown
        record, sums, messages = step.record, self.sums, self.messages
        changed = self._changed(record)
        newest_user = UNSAVED if UNSAVED in changed else self._newest_user[step.seq]
        parts: list[Part] = []
        # An extra message may stand anywhere, so around one each message is a part of its own.
        has_extras = record.summary_position or any(each.seq is None for each in record.altered)
        marked = sorted([*changed, newest_user])
        for start, stop in record.spans:
            cuts = set(marked[bisect_left(marked, start) : bisect_left(marked, stop)])
            if messages[start].kind == "system":
                cuts.add(start)
            for seq in range(start, stop) if has_extras else sorted(cuts):
                if start < seq:
                    parts.append(Part(start, seq, sums[seq] - sums[start]))
                parts.append(changed.get(seq) or Part(seq, seq + 1, messages[seq].tokens))
                start = seq + 1
            if start < stop:
                parts.append(Part(start, stop, sums[stop] - sums[start]))
        if _EXTRA in changed:  # A system message made for recall, or a summary's own message.
            parts.insert(record.summary_position or 0, changed[_EXTRA])
        for each in (each for each in record.altered if each.seq is None):
            parts.insert(each.position, Part(_EXTRA, _EXTRA + 1, each.tokens, each.ref))
        if UNSAVED in changed:
            parts.append(changed[UNSAVED])
        tools = [
            Part(_EXTRA, _EXTRA + 1, each.tokens, each.ref)
            for each in record.attachments
            if each.kind == "tools"
        ]
        parts[:0] = tools
        summary = None if record.summary_position is None else changed[_EXTRA]
        return Layout(step, parts, bool(tools), self._breakpoints(parts, newest_user, summary))

    def _grown(self, before: Layout, step: Step) -> Layout | None:
        """Lay out a later round of the same turn, if it only adds messages and edits near its end.

        Masking does that at every step, and laying each out anew would take quadratic time.
        """
        old, new = before.step.record, step.record
        (start, old_stop), (new_start, stop) = old.spans[-1], new.spans[-1]
        if not (
            all(map(_is_plain, (old, new)))
            and (start, old.attachments) == (new_start, new.attachments)
            and old_stop < stop
            and self._newest_user[before.step.seq] == self._newest_user[step.seq] < old_stop
            and old.spans[:-1] == new.spans[:-1]
            and old.edits == new.edits[: len(old.edits)]
        ):
            return None
        edits = {edit.seq: self._edited_part(edit) for edit in new.edits[len(old.edits) :]}
        parts, (size, tokens) = before.parts.copy(), before.breakpoints[-1]
        tail = [Part(old_stop, stop, self.sums[stop] - self.sums[old_stop])]
        if (first := min([old_stop, *edits])) < start:
            return None
        while tail[-1].start > first:
            tail.append(part := parts.pop())
            size, tokens = size - (part.stop - part.start), tokens - part.tokens
        if len(before.breakpoints) < 2 or size <= before.breakpoints[-2][0]:
            return None
        for part in reversed(tail):
            seqs = range(part.start, part.stop)
            plain = (Part(seq, seq + 1, self.messages[seq].tokens) for seq in seqs)
            for each in plain if part.key is None else [part]:
                parts.append(edits.get(each.start, each))
                size, tokens = size + 1, tokens + parts[-1].tokens
        return Layout(step, parts, before.has_tools, [*before.breakpoints[:-1], (size, tokens)])

    def _edited_part(self, edit: Edit) -> Part:
        if edit not in self._edited:  # Two results that are masked may now read alike.
            self._edited[edit] = to_json(data_of(edited(self.messages[edit.seq], edit)))
        return Part(edit.seq, edit.seq + 1, edit.tokens, self._edited[edit])

    def _changed(self, record: StepTaken) -> dict[int, Part]:
        """Return a part, by seq, for each message that was not sent as the history holds it."""
        changed = {edit.seq: self._edited_part(edit) for edit in record.edits}
        for each in record.altered:
            if each.seq is not None:
                changed[each.seq] = Part(each.seq, each.seq + 1, each.tokens, each.ref)
        for kind, ref, tokens, carrier in record.attachments:
            if kind == "tools":
                continue
            seq = UNSAVED if kind == "message" else _EXTRA if carrier is None else carrier
            own = (self.messages[seq].tokens, self.contents[seq]) if seq >= 0 else (0, None)
            before = changed.get(seq) or Part(seq, seq + 1, *own)
            hits = tuple([hit.seq for hit in record.recalled]) if kind == "recalled" else ()
            changed[seq] = Part(seq, seq + 1, before.tokens + tokens, (before.key, ref, hits))
        return changed

    def _breakpoints(
        self, parts: list[Part], newest_user: int, summary: Part | None
    ) -> list[Offset]:
        breakpoints, size, tokens, is_opening = [], 0, 0, True
        for part in parts:
            opens = part.start == _EXTRA or self.messages[part.start].kind == "system"
            opens = opens and part is not summary
            if (is_opening and not opens) or part.start == newest_user:
                breakpoints.append((size, tokens))
            is_opening = is_opening and opens
            size += part.stop - part.start
            tokens += part.tokens
        return [*breakpoints, (size, tokens)]


def _is_plain(record: StepTaken) -> bool:
    """Tell whether a prompt has nothing but the history's messages and any tools."""
    return not record.altered and all(each.kind == "tools" for each in record.attachments)


def _same_parts(one: Layout, other: Layout) -> tuple[int, Offset]:
    """Count the parts that long prompts share, and give their end, if only the last few differ."""
    count = len(other.parts) - _MANY_PARTS
    if count <= 0 or one.parts[:count] != other.parts[:count]:
        return 0, (0, 0)
    size, tokens = other.breakpoints[-1]
    for part in other.parts[count:]:
        size, tokens = size - (part.stop - part.start), tokens - part.tokens
    return count, (size, tokens)


def shared_messages(layouts: Layouts, one: Layout, other: Layout) -> Offset:
    """Return the end of the whole messages with which both prompts begin."""
    contents, sums = layouts.contents, layouts.sums
    skipped, (size, tokens) = _same_parts(one, other)
    at_a = at_b = 0
    ours, theirs = iter(one.parts[skipped:]), iter(other.parts[skipped:])
    a, b = next(ours, None), next(theirs, None)
    while a and b and a.key == b.key:
        x, y = a.start + at_a, b.start + at_b
        same = length = min(a.stop - x, b.stop - y)
        if x != y and a.key is None:
            same = 0
            while same < length and contents[x + same] == contents[y + same]:
                same += 1
        size += same
        tokens += sums[x + same] - sums[x] if a.key is None else a.tokens
        if same < length:
            break
        a, at_a = (next(ours, None), 0) if x + same == a.stop else (a, at_a + same)
        b, at_b = (next(theirs, None), 0) if y + same == b.stop else (b, at_b + same)
    return size, tokens


def shared_text(
    layouts: Layouts, one: Layout, other: Layout, size: int, counter: Counter, least: float
) -> int:
    """Count the leading tokens shared by the first messages that differ, after `size` equal ones.

    Return 0 if they cannot reach `least`, which spares most of the work.
    """
    if size < one.has_tools or one.has_tools != other.has_tools:
        return 0
    a, b = part_at(layouts, one, size), part_at(layouts, other, size)
    if a is None or b is None or min(a.tokens, b.tokens) < least:
        return 0
    ours, theirs = _data(layouts, one, a, size), _data(layouts, other, b, size)
    if ours["role"] != theirs["role"]:
        return 0
    text, other_text = text_of(ours), text_of(theirs)
    lengths = range(1, min(len(text), len(other_text)) + 1)
    length = bisect_left(lengths, True, key=lambda n: text[:n] != other_text[:n])
    return text_tokens(counter, text[:length]) if length else 0


def part_at(layouts: Layouts, layout: Layout, position: int) -> Part | None:
    """Return the message at a position of the prompt as a part, or None beyond its end."""
    size = layout.breakpoints[-1][0]
    # From the end, near which prompts mostly begin to differ.
    for part in reversed(layout.parts if position < size else []):
        size -= part.stop - part.start
        if size <= position:
            seq = part.start + position - size
            return Part(seq, seq + 1, layouts.messages[seq].tokens) if part.key is None else part
    return None


def cache_misses(past: Snapshot) -> dict[int, CacheMiss]:
    """Explain each cache miss of a logged application, by the seq of the step's reply.

    Only observed steps are covered. Compare works out the cache's use under our own policies.
    """
    steps = [step for step in past.steps if step.observed and step.policy == AsObserved.name]
    misses: dict[int, CacheMiss] = {}
    layouts = Layouts(past.messages if steps else ())
    for before, now in pairwise(map(layouts.of, steps)):
        size, tokens = shared_messages(layouts, before, now)
        whole_size, whole_tokens = before.breakpoints[-1]
        if size < whole_size:
            misses[now.step.seq] = CacheMiss(
                tokens, whole_tokens, _cause(layouts, before, now, size)
            )
    return misses


def _data(layouts: Layouts, layout: Layout, part: Part, position: int) -> Json:
    if part.key is None:
        return data_of(layouts.messages[part.start])
    if _is_plain(layout.step.stored):  # The key is then the edited message, as JSON.
        return dict(json.loads(str(part.key)))
    return layout.step.prompt.contents()[position - layout.has_tools]


def _cause(layouts: Layouts, before: Layout, now: Layout, position: int) -> str:
    if position == 0 and (before.has_tools or now.has_tools):
        return "the tool definitions changed"
    old, new = part_at(layouts, before, position), part_at(layouts, now, position)
    if old is None or old.start < 0:
        return "text that the application had put in changed"
    if layouts.messages[old.start].kind == "system":
        is_there = new and new.start >= 0 and layouts.messages[new.start].kind == "system"
        return f"the system message {'changed' if is_there else 'is no longer in its place'}"
    if not covers(now.step.spans, old.start):
        return f"message #{old.start} is no longer sent"
    if new and new.start == old.start:
        return f"message #{old.start} is sent in other words"
    return f"something was put before message #{old.start}"
