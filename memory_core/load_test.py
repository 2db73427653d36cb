"""A load test: many conversations at once on one store, timed and then verified."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from memory_core.counting import DEFAULT_COUNTER, make_counter
from memory_core.engine import Memory
from memory_core.errors import InvalidInput, MemoryCoreError, StoreError
from memory_core.json_data import Json
from memory_core.messages import counted
from memory_core.policies.spec import parse_spec
from memory_core.stores import Entry, Head, Key, Store
from memory_core.stores.scoped import SCRATCH, Scoped

PARTS = ("counting", "policy", "store", "whole")
CLOCKS = (
    "Counting and policy are processor time. Store and whole are by the clock, and include waiting "
    "for other threads."
)
LEFTOVERS = "any of its conversations that are left are hidden, and a run an hour on erases them."

_SCOPE = f"{SCRATCH}load test "
# What a killed run leaves is erased by the first one after this long.
_LEFTOVER_SECONDS = 3600
_PADDING = "The harbour ferry leaves every half hour, and the tram stops right beside the pier. "
_REPORT_SECONDS = 0.25

_T = TypeVar("_T")


@dataclass(frozen=True)
class Load:
    """The size of a load test. Values out of range are refused."""

    conversations: int = 100
    turns: int = 20
    """The turns in each conversation."""
    threads: int = 8
    seconds: float = 60
    """The time after which the test stops, finished or not."""
    policy: str = "window:max_tokens=2000"

    def __post_init__(self) -> None:
        parse_spec(self.policy)
        limits = {"conversations": 10_000, "turns": 10_000, "threads": 200, "seconds": 1800}
        for name, most in limits.items():
            if not 1 <= (value := getattr(self, name)) <= most:
                raise InvalidInput(f"A load test takes 1 to {most:,} {name}, not {value:,}.")


class Timing(NamedTuple):
    """The seconds that one turn took; see `CLOCKS`. `policy` is all the rest of our code."""

    ended: float
    counting: float
    policy: float
    store: float
    whole: float


@dataclass(frozen=True)
class LoadTestResult:
    """The result of a load test: its timings, and what reading it back found."""

    load: Load
    timings: list[Timing]
    """One for each turn that was acknowledged."""
    seconds: float
    lost: int
    """Acknowledged turns that are not in the store, whole and in their order."""
    doubled: int
    errors: Counter[str]
    """How many turns failed, by the error's message."""

    @property
    def turns_a_second(self) -> float:
        return len(self.timings) / self.seconds

    @property
    def is_sound(self) -> bool:
        return not (self.lost or self.doubled or self.errors)

    @property
    def sentence(self) -> str:
        load, done = self.load, len(self.timings)
        sentence = (
            f"{self.turns_a_second:,.0f} turns a second: {counted(done, 'turn')} of "
            f"{counted(load.conversations, 'conversation')} in {self.seconds:.1f} s, on "
            f"{counted(min(load.threads, load.conversations), 'thread')}."
        )
        if done + self.errors.total() < load.conversations * load.turns:
            sentence += f" It stopped {'at the errors' if self.errors else 'at its time limit'}."
        return sentence

    @property
    def verdict(self) -> str:
        return (
            f"Read back and verified: {self.lost:,} lost, {self.doubled:,} doubled; "
            f"{self.errors.total():,} failed with an error. Its conversations are erased."
        )

    def milliseconds(self, part: str, share: float) -> float:
        """Return a quantile of the time that turns spent in one of `PARTS`; 0.5 is the median."""
        times = sorted(getattr(each, part) for each in self.timings) or [0.0]
        return 1000 * float(times[min(int(share * len(times)), len(times) - 1)])


def stress(
    store: Store, load: Load | None = None, progress: Callable[[float], object] = lambda _: None
) -> LoadTestResult:
    """Run a load test under a tenant of its own, and erase it, also if `progress` raises."""
    load, ours = load or Load(), Scoped(store, _SCOPE)
    for tenant, kind in ours.scopes():
        for head in ours.heads(tenant, kind):
            if head.updated_at < (time.time() - _LEFTOVER_SECONDS) * 1e6:
                ours.delete(head.key)
    scratch = Scoped(ours, secrets.token_hex(6))
    run = _Run(scratch, load)
    try:
        try:
            seconds = run.work(progress)
            lost, doubled = _count_lost_and_doubled(Memory(scratch), run.acknowledged)
        finally:
            scratch.erase_all()
    except StoreError as error:
        raise StoreError(
            f"{error} The load test stopped after {counted(len(run.timings), 'turn')}; {LEFTOVERS}"
        ) from None
    return LoadTestResult(load, sorted(run.timings), seconds, lost, doubled, Counter(run.errors))


def _count_lost_and_doubled(memory: Memory, acknowledged: dict[str, list[str]]) -> tuple[int, int]:
    lost = doubled = 0
    for id, texts in acknowledged.items():
        said = [message.text for message in memory.conversation(id).history()]
        whole = [q for q, a in zip(said[::2], said[1::2], strict=False) if a == _reply(q)]
        places = {text: place for place, text in enumerate(whole)}
        found = [places.get(text, -1) for text in texts]
        lost += sum(place <= before for before, place in zip([-1, *found], found, strict=False))
        doubled += len(whole) - len(places)
    return lost, doubled


def _reply(question: str, _prompt: object = None) -> str:
    return f"About {question}"


class _TimeSpent(threading.local):
    counting = store = store_processor = 0.0


class _TimedStore(Scoped):
    """A store that adds the time of each call to the calling thread's total."""

    def __init__(self, store: Store, spent: _TimeSpent) -> None:
        super().__init__(store, "")
        self._spent = spent

    def head(self, key: Key) -> Head | None:
        return self._timed(super().head, key)

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        return self._timed(super().commit, head, entries, expected)

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        return self._timed(super().read, head, start, stop)

    def _timed(self, call: Callable[..., _T], *arguments: Any) -> _T:
        started, processor = time.perf_counter(), time.thread_time()
        try:
            return call(*arguments)
        finally:
            self._spent.store += time.perf_counter() - started
            self._spent.store_processor += time.thread_time() - processor


class _Run:
    def __init__(self, store: Store, load: Load) -> None:
        self.timings: list[Timing] = []
        self.errors: list[str] = []
        self.acknowledged = {f"load {n}": list[str]() for n in range(load.conversations)}
        self._load, self._spent, self._stop = load, _TimeSpent(), threading.Event()
        self._count = make_counter(DEFAULT_COUNTER).message
        self._count({"role": "user", "content": "Loads the vocabulary."})
        self._memory = Memory(_TimedStore(store, self._spent), load.policy, counter=self._counted)
        self._started = time.perf_counter()

    def work(self, progress: Callable[[float], object]) -> float:
        """Run the conversations on the threads, and return the seconds taken."""
        load, ids = self._load, list(self.acknowledged)
        with ThreadPoolExecutor(load.threads) as pool:
            try:
                shares = (ids[number :: load.threads] for number in range(load.threads))
                workers = [pool.submit(self._talk, share) for share in shares]
                while wait(workers, _REPORT_SECONDS).not_done and self._elapsed() < load.seconds:
                    done = len(self.timings) / (load.conversations * load.turns)
                    progress(min(max(done, self._elapsed() / load.seconds), 1))
            finally:
                self._stop.set()
        for worker in workers:
            worker.result()
        return self._elapsed()

    def _talk(self, ids: list[str]) -> None:
        spent = self._spent
        for turn, id in ((turn, id) for turn in range(self._load.turns) for id in ids):
            if self._stop.is_set():
                return
            text = f"Turn {turn} of {id}. {_PADDING * 3}"
            spent.counting = spent.store = spent.store_processor = 0.0
            started, processor = time.perf_counter(), time.thread_time()
            try:
                self._memory.conversation(id).send(text, partial(_reply, text))
            except MemoryCoreError as error:
                self.errors.append(str(error))
                if len(self.errors) >= self._load.threads:  # The store is down, or full.
                    self._stop.set()
                continue
            ours = time.thread_time() - processor - spent.counting - spent.store_processor
            whole = time.perf_counter() - started
            self.timings.append(Timing(self._elapsed(), spent.counting, ours, spent.store, whole))
            self.acknowledged[id].append(text)

    def _counted(self, message: Json) -> int:
        started = time.thread_time()
        tokens = self._count(message)
        self._spent.counting += time.thread_time() - started
        return tokens

    def _elapsed(self) -> float:
        return time.perf_counter() - self._started
