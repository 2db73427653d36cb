"""A prompt as a few parts that can be compared, without putting its messages together."""

from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

from memory_core.engine import Step
from memory_core.json_data import to_json
from memory_core.messages import Message, data_of
from memory_core.records import UNSAVED, StepTaken

Point = tuple[int, int]
"""A place in a prompt, after so many messages and so many tokens. Tool definitions are one."""

_EXTRA = -2


class Part(NamedTuple):
    """The history's messages from `start` up to `stop`; or, with a `key`, one that differs."""

    start: int
    stop: int
    tokens: int
    key: Hashable = None


class Shape(NamedTuple):
    step: Step
    parts: list[Part]
    has_tools: bool
    breakpoints: list[Point]
    """After the system message, before the newest user message, and at the end."""


class Shapes:
    """Of one history. Messages are alike by their content, as a provider sees them."""

    def __init__(self, messages: Sequence[Message]) -> None:
        first: dict[str, int] = {}
        self.messages = messages
        self.contents = [first.setdefault(to_json(data_of(m)), m.seq) for m in messages]
        """For each message, the first that is the same."""
        self.sums = [0, *accumulate(message.tokens for message in messages)]
        users = (message.seq if message.kind == "user" else UNSAVED for message in messages)
        self._newest_user = list(accumulate(users, max))

    def of(self, step: Step) -> Shape:
        record, sums, messages = step.record, self.sums, self.messages
        changed = self._changed(record)
        newest_user = UNSAVED if UNSAVED in changed else self._newest_user[step.seq]
        parts = [changed.pop(_EXTRA)] if _EXTRA in changed else []
        # An extra message may stand anywhere, so around one each message is a part of its own.
        has_extras = any(each.seq is None for each in record.altered)
        for start, stop in record.spans:
            cuts = {seq for seq in (*changed, newest_user) if start <= seq < stop}
            if messages[start].kind == "system":
                cuts.add(start)
            for seq in range(start, stop) if has_extras else sorted(cuts):
                if start < seq:
                    parts.append(Part(start, seq, sums[seq] - sums[start]))
                parts.append(changed.get(seq) or Part(seq, seq + 1, messages[seq].tokens))
                start = seq + 1
            if start < stop:
                parts.append(Part(start, stop, sums[stop] - sums[start]))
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
        return Shape(step, parts, bool(tools), self._breakpoints(parts, newest_user))

    def _changed(self, record: StepTaken) -> dict[int, Part]:
        """The messages that were sent otherwise than the history holds them, by their seqs."""
        changed: dict[int, Part] = {}
        for seq, how, keep, tokens in record.edits:
            changed[seq] = Part(seq, seq + 1, tokens, (self.contents[seq], how, keep))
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

    def _breakpoints(self, parts: list[Part], newest_user: int) -> list[Point]:
        breakpoints, size, tokens, is_opening = [], 0, 0, True
        for part in parts:
            opens = part.start == _EXTRA or self.messages[part.start].kind == "system"
            if (is_opening and not opens) or part.start == newest_user:
                breakpoints.append((size, tokens))
            is_opening = is_opening and opens
            size += part.stop - part.start
            tokens += part.tokens
        return [*breakpoints, (size, tokens)]
