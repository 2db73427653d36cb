"""Recall's indexes. Each is a cache of one conversation since its last clear."""

import base64
import threading
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from memory_core.counting import Counter, text_tokens
from memory_core.engine.carrier import recalled_line, recalled_text
from memory_core.engine.journal import Journal, Opened
from memory_core.engine.repair import messages_in
from memory_core.messages import Message, readable
from memory_core.policies.well_formed import quotable
from memory_core.records import Embedded, Recalled
from memory_core.stores import Key

_IDLE_MICROS = 10 * 60 * 1_000_000
_MOST_MESSAGES = 30_000
_MOST_INDEXES = 128
_KEPT_DRAFTS = 8


class Indexed:
    """What is searched is always exactly the finished turns before the question.

    So a score never depends on which process asks, or on what it was asked before.
    Hold `lock` around any use.
    """

    def __init__(self, origin: int | None, start: int, model: str) -> None:
        from memory_core.text.retrieval import Index

        self.origin, self.start, self.model = origin, start, model
        self.lock = threading.RLock()
        self.used_at = 0
        self.stored: list[Message] = []
        """The stored history from `start` on."""
        self.vectors: dict[str, bytes] = {}
        """By text, so that a question and the message that it becomes share one."""
        self.unembedded: set[int] = set()
        """Stored messages whose vector is not stored."""
        self._entries = 0
        self._drafts: list[str] = []
        self._index: Index = Index()
        self._covered: list[Message] = []
        self._seqs: list[int] = []
        """Of the index's positions, like `_lines` and `_costs`."""
        self._lines: list[str] = []
        self._costs: list[int] = []
        self._with_vectors = 0
        """How many positions, from the first, have been given their vector."""
        self._sure = 0
        """How many of `_covered` are known to be stored; the others came from `_writer`."""
        self._writer: object = None

    def __len__(self) -> int:
        return len(self._seqs)

    def catch_up(self, journal: Journal, opened: Opened) -> None:
        """Read what any process has written since."""
        if opened.head.length <= self._entries:
            return
        size = self.start + len(self.stored)
        records = journal.records(opened.head, size)
        new = messages_in(records, size, opened.state.size)
        self.stored += new
        self.unembedded.update(m.seq for m in new if m.kind != "system" and not m.damaged)
        for record in (record for record in records if isinstance(record, Embedded)):
            if record.model == self.model and record.seq in self.unembedded:
                self.unembedded.remove(record.seq)
                text = readable(self.stored[record.seq - self.start])
                self.vectors[text] = base64.b85decode(record.vector)
        self._entries = opened.head.length

    def keep_draft(self, text: str, vector: bytes) -> None:
        """A question that is never added must not stay for good."""
        self.vectors[text] = vector
        self._drafts.append(text)
        if len(self._drafts) > _KEPT_DRAFTS:
            oldest = self._drafts.pop(0)
            if not any(readable(message) == oldest for message in reversed(self.stored)):
                self.vectors.pop(oldest, None)

    def cover(
        self, stop: int, size: int, new: Sequence[Message], writer: object, counter: Counter
    ) -> None:
        """Index the messages before `stop`: `size` are stored, and `new` are the writer's own."""
        wanted, stored = stop - self.start, size - self.start
        own = len(self._covered) if writer is self._writer else min(self._sure, stored)
        keep = min(wanted, own)

        def between(first: int) -> list[Message]:
            unstored = new[max(first - stored, 0) : max(wanted - stored, 0)]
            return [*self.stored[first : min(wanted, stored)], *unstored]

        if keep == wanted == len(self._covered):
            return
        # Whether a message is a defect depends on its whole turn, so only whole turns are kept.
        if any(m.kind != "user" for m in between(keep)[:1] + self._covered[keep : keep + 1]):
            keep = next((i for i in reversed(range(keep)) if self._covered[i].kind == "user"), 0)
        del self._covered[keep:], self._seqs[bisect_left(self._seqs, self.start + keep) :]
        del self._lines[len(self._seqs) :], self._costs[len(self._seqs) :]
        self._index.truncate(len(self._seqs))
        self._with_vectors = min(self._with_vectors, len(self._seqs))
        added = between(keep)
        for message in quotable(added):
            self._seqs.append(message.seq)
            self._lines.append(recalled_line(message))
            self._costs.append(text_tokens(counter, self._lines[-1]))
            self._index.append(message.kind, recalled_text(message), self._costs[-1])
        self._covered += added
        self._sure, self._writer = min(wanted, stored), writer

    def confirm(self, writer: object) -> None:
        """That writer's messages are now stored."""
        if writer is self._writer:
            self._sure, self._writer = len(self._covered), None

    def lacking_vectors(self) -> list[str]:
        """Hand the index the vectors at hand, and list the texts whose vectors are not."""
        lacking = []
        for position in range(self._with_vectors, len(self._seqs)):
            text = readable(self._covered[self._seqs[position] - self.start])
            if text in self.vectors:
                self._index.set_vector(position, self.vectors[text])
            else:
                lacking.append(text)
        self._with_vectors = self._with_vectors if lacking else len(self._seqs)
        return lacking

    def positions(self, messages: Iterable[Message]) -> list[int]:
        """Of those that are indexed."""
        seqs = self._seqs
        places = ((bisect_left(seqs, message.seq), message.seq) for message in messages)
        return [place for place, seq in places if place < len(seqs) and seqs[place] == seq]

    def choose(
        self, query: str, vector: bytes | None, barred: Sequence[int], room: int
    ) -> tuple[tuple[Recalled, ...], tuple[Recalled, ...], str]:
        """Those that fit, in conversation order; the best of the others; and the former's lines."""
        seqs, costs, lines = self._seqs, self._costs, self._lines
        chosen, missed = self._index.choose(query, vector, barred, room)
        chosen.sort()
        return (
            tuple([Recalled(seqs[at], score, costs[at]) for at, score in chosen]),
            tuple([Recalled(seqs[at], score, costs[at]) for at, score in missed]),
            "".join([lines[at] for at, _ in chosen]),
        )


class Indexes:
    def __init__(self) -> None:
        self._kept: dict[Key, Indexed] = {}
        self._lock = threading.Lock()
        self._next_sweep = 0

    def __len__(self) -> int:
        return len(self._kept)

    def of(self, key: Key, origin: int | None, start: int, model: str, now: int) -> Indexed:
        found = self._kept.get(key)
        if found is None or (found.origin, found.start) != (origin, start):
            found = Indexed(origin, start, model)
        self.keep(key, found, now)
        return found

    def keep(self, key: Key, indexed: Indexed, now: int) -> None:
        """As the most recently used. The least recently used go if there are too many."""
        indexed.used_at = now
        if indexed.origin is None:
            return  # Another writer's first commit would be another conversation.
        with self._lock:
            self._kept.pop(key, None)
            total = sum(len(other.stored) for other in self._kept.values()) + len(indexed.stored)
            while self._kept and (total > _MOST_MESSAGES or len(self._kept) >= _MOST_INDEXES):
                total -= len(self._kept.pop(next(iter(self._kept))).stored)
            self._kept[key] = indexed

    def drop(self, key: Key) -> None:
        with self._lock:
            self._kept.pop(key, None)

    def drop_idle(self, now: int) -> None:
        if self._kept and now >= self._next_sweep:
            with self._lock:
                idle_from = now - _IDLE_MICROS
                self._kept = {k: each for k, each in self._kept.items() if each.used_at > idle_from}
                self._next_sweep = now + _IDLE_MICROS // 10
