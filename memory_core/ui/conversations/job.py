"""Long work in a thread of its own, so that a click or another page does not end it."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from memory_core.ui.admission import ticket

T = TypeVar("T")

Tick = Callable[[int], None]


class Stopped(Exception):
    pass


class Job(Generic[T]):
    def __init__(self, work: Callable[[Tick], T]) -> None:
        """`work` tells its tick how far it is, and is stopped by the tick's raising `Stopped`.

        The tick raises `NotAdmitted` once the key of the session that began it is revoked.
        """
        self.count = 0
        self._ticket = ticket()
        self.is_stopping = False
        self._outcome: tuple[T] | Exception = Stopped()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=False)
        self._thread.start()

    def stop(self) -> None:
        self.is_stopping = True

    def wait(self, seconds: float | None) -> bool:
        """True once it has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def result(self) -> T:
        """Of a job that has ended. Raises what the work raised."""
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome[0]

    def _run(self, work: Callable[[Tick], T]) -> None:
        try:
            self._outcome = (work(self._tick),)
        except Exception as error:
            self._outcome = error

    def _tick(self, count: int) -> None:
        self.count = count
        self._ticket.check_now_and_then()
        # A dashboard that is closing waits for this thread, so an import can still be taken back.
        if self.is_stopping or not threading.main_thread().is_alive():
            raise Stopped
