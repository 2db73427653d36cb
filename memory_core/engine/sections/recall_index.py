"""The indexes that recall searches, and the cache that keeps the recently used ones."""

import base64
import threading
from bisect import bisect_left
from collections.abc import Sequence

from cachetools import LRUCache

from memory_core.blocks import spoken
from memory_core.counting import Counter, text_tokens, tokens_around
from memory_core.engine.prompt import recalled_line, recalled_text
from memory_core.engine.write.journal import Journal
from memory_core.engine.write.repair import messages_in
from memory_core.messages import Message, data_of, readable
from memory_core.policies.well_formed import quotable
from memory_core.records import Embedded, Recalled
from memory_core.spans import Spans
from memory_core.stores import Head, Key

_IDLE_MICROS = 10 * 60 * 1_000_000
_MOST_MESSAGES = 30_000
_MOST_INDEXES = 128
_KEPT_DRAFTS = 8
_OPENERS = ("user", "assistant")


class RecallIndex:
    """The search index of one conversation since its last clear: a cache, made from the log.

    Each search covers exactly the messages that `cover` was given, so a score never depends on
    which process asks, or on what it was asked before. Hold `lock` around any use.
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
        self._questions: list[Message] = []
        """The user messages among those."""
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

    def catch_up(self, journal: Journal, head: Head, length: int) -> None:
        """Read what any process has written, up to this head with its `length` messages."""
        if head.length <= self._entries:
            return
        size = self.start + len(self.stored)
        records = journal.records(head, size)
        new = messages_in(records, size, length)
        self.stored += new
        self.unembedded.update(m.seq for m in new if m.kind != "system" and not m.damaged)
        for record in (record for record in records if isinstance(record, Embedded)):
            if record.model == self.model and record.seq in self.unembedded:
                self.unembedded.remove(record.seq)
                text = readable(self.stored[record.seq - self.start])
                self.vectors[text] = base64.b85decode(record.vector)
        self._entries = head.length

    def unembedded_messages(self) -> list[Message]:
        with self.lock:
            return [self.stored[seq - self.start] for seq in sorted(self.unembedded)]

    def keep_draft(self, text: str, vector: bytes) -> None:
        """Keep a question's vector for a while. One that is never added must not stay for good."""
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
        wanted, stored = max(stop - self.start, 0), size - self.start
        own = len(self._covered) if writer is self._writer else min(self._sure, stored)
        keep = min(wanted, own)

        def between(first: int) -> list[Message]:
            unstored = new[max(first - stored, 0) : max(wanted - stored, 0)]
            return [*self.stored[first : min(wanted, stored)], *unstored]

        if keep == wanted == len(self._covered):
            return
        # Whether a message is a defect depends on its whole round, so only whole rounds are kept.
        if any(m.kind not in _OPENERS for m in between(keep)[:1] + self._covered[keep : keep + 1]):
            keep = next((i for i in reversed(range(keep)) if self._covered[i].kind in _OPENERS), 0)
        del self._covered[keep:], self._seqs[bisect_left(self._seqs, self.start + keep) :]
        del self._lines[len(self._seqs) :], self._costs[len(self._seqs) :]
        self._index.truncate(len(self._seqs))
        self._with_vectors = min(self._with_vectors, len(self._seqs))
        added = between(keep)
        while self._questions and self._questions[-1].seq >= self.start + keep:
            self._questions.pop()
        question = self._questions[-1:]
        for message in quotable(question + added)[len(question) :]:
            self._seqs.append(message.seq)
            self._lines.append(recalled_line(message))
            self._costs.append(_line_tokens(message, counter))
            self._index.append(message.kind, recalled_text(message), self._costs[-1])
        self._covered += added
        self._questions += [message for message in added if message.kind == "user"]
        self._sure, self._writer = min(wanted, stored), writer

    def confirm(self, writer: object) -> None:
        """Note that this writer's messages have been stored."""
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

    def positions(self, spans: Spans) -> list[int]:
        """List the places in the index of those messages that it has."""
        places: list[int] = []
        for start, stop in spans:
            places += range(bisect_left(self._seqs, start), bisect_left(self._seqs, stop))
        return places

    def choose(
        self, query: str, vector: bytes | None, barred: Sequence[int], room: int
    ) -> tuple[tuple[Recalled, ...], tuple[Recalled, ...], str]:
        """Return the matches that fit, in order; the best that do not; and the former's lines."""
        seqs, costs, lines = self._seqs, self._costs, self._lines
        chosen, missed = self._index.choose(query, vector, barred, room)
        chosen.sort()
        return (
            tuple([Recalled(seqs[at], score, costs[at]) for at, score in chosen]),
            tuple([Recalled(seqs[at], score, costs[at]) for at, score in missed]),
            "".join([lines[at] for at, _ in chosen]),
        )


class RecallIndexes:
    """Keeps the recently used indexes, up to a total number of messages."""

    def __init__(self) -> None:
        self._kept = LRUCache[Key, RecallIndex](_MOST_MESSAGES, getsizeof=_weight)
        self._lock = threading.Lock()
        self._next_sweep = 0

    def __len__(self) -> int:
        return len(self._kept)

    def of(self, key: Key, origin: int | None, start: int, model: str, now: int) -> RecallIndex:
        """Return the kept index of this log since this clear, or a new one."""
        with self._lock:
            index = self._kept.get(key)
        if index is None or (index.origin, index.start) != (origin, start):
            index = RecallIndex(origin, start, model)
        self.keep(key, index, now)
        return index

    def keep(self, key: Key, index: RecallIndex, now: int) -> None:
        index.used_at = now
        if index.origin is not None:  # Else another writer's first commit could take its place.
            with self._lock:
                self._kept[key] = index

    def drop(self, key: Key) -> None:
        with self._lock:
            self._kept.pop(key, None)

    def drop_idle(self, now: int) -> None:
        if now >= self._next_sweep:
            with self._lock:
                for key, index in list(self._kept.items()):
                    if index.used_at <= now - _IDLE_MICROS:
                        del self._kept[key]
                self._next_sweep = now + _IDLE_MICROS // 10


def _line_tokens(message: Message, counter: Counter) -> int:
    """Count a message's recalled line, from the message's own count if that is of the same text."""
    data, text = data_of(message), recalled_text(message)
    if not counter.adds_up or text != data.get("content"):
        return text_tokens(counter, recalled_line(message))
    own = message.tokens - counter.message({**data, "content": ""})
    return own + tokens_around(counter, spoken(message.kind, "").removesuffix("\n"), text, "\n")


def _weight(index: RecallIndex) -> int:
    """Weigh an index by its messages. The floor bounds their number, and a huge one still fits."""
    return min(max(len(index.stored), _MOST_MESSAGES // _MOST_INDEXES), _MOST_MESSAGES)
