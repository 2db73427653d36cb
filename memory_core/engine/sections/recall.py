"""Recall: brings back the evicted messages that bear on the newest question."""

import base64
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from memory_core.engine.sections.base import SectionSource
from memory_core.engine.sections.recall_index import RecallIndex, RecallIndexes
from memory_core.engine.write.change import Change
from memory_core.engine.write.composer import PromptComposer
from memory_core.engine.write.journal import Deleted, Journal, Opened
from memory_core.errors import ModelError
from memory_core.json_data import Json
from memory_core.messages import KINDS, Message, readable, readable_data
from memory_core.models.embedders import Embedder, encode
from memory_core.policies.sections import RecallSection
from memory_core.policies.window import Window
from memory_core.records import Embedded
from memory_core.spans import difference
from memory_core.stores import Head, Key

_log = logging.getLogger("memory_core")


class RecallSource(SectionSource):
    """Searches a conversation's index for each prompt, and stores the vectors of new messages."""

    def __init__(
        self,
        section: RecallSection,
        journal: Journal,
        indexes: RecallIndexes,
        embedder: Embedder,
        key: Key,
        is_on: bool,
        is_paid_for: bool,
    ) -> None:
        """Once a reply `is_paid_for`, a failing embedder only leaves the search lexical."""
        self._section, self._journal, self._indexes = section, journal, indexes
        self._embedder, self._key = embedder, key
        self._is_on, self._is_paid_for = is_on, is_paid_for
        self._index: RecallIndex | None = None
        self._stored_size = 0
        self._has_embedded = False
        self._vectors: dict[str, bytes] = {}
        """Those that this write has had made, by text."""
        self._failure: ModelError | None = None

    def before_write(self, messages: Sequence[Json]) -> None:
        """Embed the new messages, and any stored ones without a vector. A failure can wait."""
        if not (self._section.semantic and self._is_on):
            return
        self._has_embedded = True
        texts = [readable_data(data) for data in messages if KINDS[data["role"]] != "system"]
        with suppress(Deleted, ModelError):
            head, state = self._journal.open(self._key) or (None, None)
            index = self._index_of(head, *((state.cleared_at, state.size) if state else (0, 0)))
            self._embed(index, [*map(readable, index.unembedded_messages()), *texts])

    def on_begin(self, change: Change) -> None:
        self._stored_size = change.state.size
        if self._has_embedded:
            change.records += self._records_for(self._current(change).unembedded_messages())

    def on_added(self, change: Change, message: Message) -> None:
        if self._section.semantic:
            change.records += self._records_for([message])

    def render(self, change: Change, composer: PromptComposer) -> None:
        state, window, question = change.state, change.state.window, composer.question
        has_left = difference(((state.cleared_at, state.size),), window.spans)
        if not (self._is_on and question and has_left):
            return
        query, stop = readable(question), question.seq
        # In an agent's turn, evicted rounds can come back, and the latest call says what for.
        if (resumed := _after_last_gap(window, question)) is not None:
            latest_call = next(m for m in reversed(window.held) if m.kind == "assistant")
            query, stop = f"{query}\n{readable(latest_call)}", resumed
        index = self._current(change)
        with index.lock:
            index.cover(stop, self._stored_size, change.added, change.records, change.counter)
            barred = index.positions(window.spans)
            if len(barred) < len(index):
                vector = self._query_vector(index, readable(question))
                composer.add_recalled(self._section, partial(index.choose, query, vector, barred))

    def after_commit(self, change: Change, written: Opened) -> None:
        """Keep what was indexed for the change, now that its messages are stored."""
        if self._failure:
            _log.warning("Messages of %r wait to be embedded. %s", self._key.id, self._failure)
        if (index := self._index) is not None:
            with index.lock:
                index.confirm(change.records)
                index.origin = index.origin or written.head.origin
            self._indexes.keep(self._key, index, self._journal.now())

    def _current(self, change: Change) -> RecallIndex:
        return self._index_of(change.base, change.state.cleared_at, self._stored_size)

    def _index_of(self, head: Head | None, cleared_at: int, size: int) -> RecallIndex:
        """Return the conversation's index, with all that has been stored up to this head."""
        origin, index = head.origin if head else None, self._index
        if index is None or (index.origin, index.start) != (origin, cleared_at):
            name, now = self._embedder.name, self._journal.now()
            index = self._index = self._indexes.of(self._key, origin, cleared_at, name, now)
        if head:
            with index.lock:
                index.catch_up(self._journal, head, size)
        return index

    def _query_vector(self, index: RecallIndex, text: str) -> bytes | None:
        """Embed the question, and give the index any vector that it lacks."""
        if not self._section.semantic:
            return None
        lacking = index.lacking_vectors()
        try:
            self._embed(index, [*lacking, text])
        except ModelError:
            if self._is_paid_for:
                return None
            raise
        if lacking:
            index.vectors.update((each, self._vectors[each]) for each in lacking)
            index.lacking_vectors()
        if text not in index.vectors:
            index.keep_draft(text, self._vectors[text])
        return index.vectors[text]

    def _records_for(self, messages: Iterable[Message]) -> list[Embedded]:
        """Make a record of each message's vector, where one has been made."""
        known, name = {} if self._index is None else self._index.vectors, self._embedder.name
        texts = ((m.seq, readable(m)) for m in messages if m.kind != "system")
        vectors = ((seq, self._vectors.get(text) or known.get(text)) for seq, text in texts)
        return [Embedded(seq, name, base64.b85encode(v).decode()) for seq, v in vectors if v]

    def _embed(self, index: RecallIndex, texts: Iterable[str]) -> None:
        distinct = dict.fromkeys(texts)
        wanted = [t for t in distinct if t not in index.vectors and t not in self._vectors]
        if not wanted:
            return
        if self._failure:  # One write waits for an endpoint's timeout only once.
            raise self._failure
        try:
            self._vectors.update(zip(wanted, encode(self._embedder, wanted), strict=True))
        except ModelError as error:
            name = self._embedder.name
            self._failure = ModelError(f"Semantic recall with {name} failed. {error}")
            raise self._failure from None


def _after_last_gap(window: Window, question: Message) -> int | None:
    """Return the seq of the round that follows the current turn's last evicted one, if any."""
    held, index = window.held, len(window.held)
    for start, stop in reversed(window.spans):
        index -= stop - start
        if not index or start <= question.seq < stop:
            break
        # An evicted round is at least two messages; a single one is a defect or an instruction.
        if held[index].kind == "assistant" and start > held[index - 1].seq + 2:
            return start
    return None
