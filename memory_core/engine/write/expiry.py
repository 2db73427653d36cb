"""A conversation's time to live, and erasing those whose time is up."""

import logging
import threading
import weakref
from datetime import timedelta

from memory_core.engine.write.journal import Journal
from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.policies.parameters import Duration
from memory_core.stores import Key

Ttl = str | float | timedelta

LONGEST_SECONDS = 100 * 365 * 86_400
_SWEEP_SECONDS = 60

_log = logging.getLogger("memory_core")


def checked_ttl(ttl: Ttl | None) -> int | None:
    """Return a time to live in microseconds, or 0 for "never"."""
    if ttl is None or ttl == "never":
        return None if ttl is None else 0
    try:
        seconds = Duration().read(ttl) if isinstance(ttl, str) else ttl
        seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else seconds
        if not isinstance(seconds, bool) and 0.001 <= seconds <= LONGEST_SECONDS:
            return round(seconds * 1_000_000)
    except (TypeError, ValueError):
        pass
    raise InvalidInput(f'ttl takes {Duration.takes}, up to 100 years, or "never"; not {ttl!r}.')


class Sweeper:
    """Erases expired conversations that nobody asks for, while the journal is in use."""

    def __init__(self, journal: Journal, like: Key, ttl: int) -> None:
        self._stop = threading.Event()
        pause = min(max(ttl / 1_000_000, 1), _SWEEP_SECONDS)
        arguments = weakref.ref(journal), like, pause
        self._thread = threading.Thread(target=self._work, args=arguments, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _work(self, reference: "weakref.ref[Journal]", like: Key, pause: float) -> None:
        while journal := reference():
            try:
                while journal.sweep(like) and not self._stop.is_set():
                    pass
            except MemoryCoreError as error:
                _log.warning("Expired conversations wait to be erased. %s", error)
            del journal
            if self._stop.wait(pause):
                return
