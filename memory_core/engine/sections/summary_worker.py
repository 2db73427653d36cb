"""Has a model write the summary: in a thread, after the turn's commit, as a commit of its own."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from memory_core.engine.sections.model_summariser import ModelSummariser
from memory_core.engine.sections.summary import (
    SummarySource,
    store_written,
    summary_budget,
    summary_section,
)
from memory_core.engine.write.change import Change
from memory_core.engine.write.journal import Deleted, Journal, Opened
from memory_core.errors import MemoryCoreError, ModelError
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.models.reply import Model
from memory_core.policies.base import limits_of
from memory_core.policies.sections import SummarySection
from memory_core.policies.spec import parse_spec
from memory_core.records import FoldFailed
from memory_core.spans import Spans, difference, to_spans
from memory_core.stores import Key

# The next prompt waits until this long after a fold began, so scripts see a quick model's summary.
# Once a model has proved slower than that, nothing waits for it.
_GRACE_SECONDS = 1.0
_CLOSING_SECONDS = 30.0
# The rest is for sentences quoted from messages that the model has not been shown yet.
_WRITTEN_SHARE = 0.75
_LEAST_CHUNK, _MOST_CHUNK = 500, 8000
_MOST_MESSAGES_A_COMMIT = 200

_TOO_LATE = "It was dropped, since a clear, another policy or another writer's summary came first."

_log = logging.getLogger("memory_core")


@dataclass
class _Run:
    model: Model
    started: float = field(default_factory=time.monotonic)
    done: threading.Event = field(default_factory=threading.Event)


class SummaryWorkers:
    """Runs at most one thread for each conversation, until no evicted message waits for a model.

    A thread that fails or is cut short leaves its messages waiting for a later turn.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._runs: dict[Key, _Run] = {}
        self._lock = threading.Lock()
        self._is_slow = False

    def start(self, key: Key, model: Model) -> None:
        with self._lock:
            if key in self._runs:
                self._runs[key].model = model
                return
            run = self._runs[key] = _Run(model)
        threading.Thread(target=self._work, args=(key, run), daemon=True).start()

    def is_running(self, key: Key) -> bool:
        return key in self._runs

    def wait_briefly(self, key: Key) -> None:
        """Give a summary that has only just begun a moment to finish."""
        if (run := self._runs.get(key)) and not self._is_slow:
            run.done.wait(run.started + _GRACE_SECONDS - time.monotonic())

    def close(self) -> None:
        """Wait for those that are running, and then give up on them."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        for run in list(self._runs.values()):
            run.done.wait(deadline - time.monotonic())
        with self._lock:
            self._runs.clear()

    def _work(self, key: Key, run: _Run) -> None:
        try:
            while opened := self._next(key, run):
                with suppress(Deleted):
                    self._fold_some(opened, run)
        except MemoryCoreError as error:
            _log.warning("The summary of %r waits for a later turn. %s", key.id, error)
        finally:
            self._is_slow = time.monotonic() - run.started > _GRACE_SECONDS
            with self._lock:
                self._end(key, run)
            run.done.set()

    def _next(self, key: Key, run: _Run) -> Opened | None:
        # Under the lock, a commit that finds this run still listed is sure to be seen by it.
        with self._lock:
            opened = self._journal.open(key) if self._runs.get(key) is run else None
            if opened and opened.state.summary.waiting:
                return opened
            self._end(key, run)
            return None

    def _end(self, key: Key, run: _Run) -> None:
        if self._runs.get(key) is run:
            del self._runs[key]

    def _fold_some(self, opened: Opened, run: _Run) -> None:
        trial = self._journal.begin(opened, opened.state.spec)
        policy = parse_spec(opened.state.spec)
        section, cap = summary_section(policy), summary_budget(policy, trial.state.window)
        assert section, "Under no other policy do messages wait."
        most = int(cap * _WRITTEN_SHARE)
        chunk = min(max((limits_of(policy)[0] or _MOST_CHUNK) - cap, _LEAST_CHUNK), _MOST_CHUNK)
        summariser = ModelSummariser(run.model, section.instruction, trial.counter, most, chunk)
        messages = self._first_waiting(opened, chunk)
        spans = to_spans(message.seq for message in messages)
        said = [m for m in messages if m.kind != "system" and not m.damaged]
        try:
            written = summariser.fold(opened.state.summary.latest.written, said)
        except ModelError as error:
            self._commit(opened, run, spans, error, summariser.report)
            raise
        self._commit(opened, run, spans, written, summariser.report)

    def _first_waiting(self, opened: Opened, tokens: int) -> list[Message]:
        """Read the oldest waiting messages: at least one, and as many as fit in `tokens`."""
        messages: list[Message] = []
        for start, stop in opened.state.summary.waiting:
            stop = min(stop, start + _MOST_MESSAGES_A_COMMIT)
            for message in self._journal.messages(opened.head, start, stop):
                tokens -= message.tokens
                if messages and (tokens < 0 or len(messages) == _MOST_MESSAGES_A_COMMIT):
                    return messages
                messages.append(message)
        return messages

    def _commit(
        self, basis: Opened, run: _Run, spans: Spans, outcome: str | ModelError, report: Json
    ) -> None:
        """Store the outcome. Of a summary that comes too late, only the cost is recorded."""
        key = basis.head.key

        def fill(change: Change) -> bool:
            state = change.state
            if self._runs.get(key) is not run or change.origin != basis.head.origin:
                return False
            is_same_start = state.summary.latest.written == basis.state.summary.latest.written
            if isinstance(outcome, ModelError):
                change.records.append(FoldFailed(state.turn, spans, str(outcome), report))
            elif not is_same_start or difference(spans, state.summary.waiting):
                change.records.append(FoldFailed(state.turn, spans, _TOO_LATE, report))
            else:
                store_written(change, outcome, spans, report)
            return True

        self._journal.write(key, basis.state.spec, fill)


class ModelSummarySource(SummarySource):
    """Quotes from evicted messages at once, and has a model rewrite that after the commit."""

    def __init__(
        self, section: SummarySection, workers: SummaryWorkers, model: Model | None
    ) -> None:
        from memory_core.models.quoting_reader import quoting_reader  # Its rules are slow to load.

        super().__init__(section)
        self._workers = workers
        # The quoting reader can only quote, which the extractive summary has already done.
        self._model = None if model is quoting_reader else model

    def after_commit(self, change: Change, written: Opened) -> None:
        if self._model and change.added and written.state.summary.waiting:
            self._workers.start(written.head.key, self._model)
