"""A psycopg connection that gives up on a silent server, for which libpq has no setting."""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

from memory_core.stores.retrying import ANSWER_SECONDS

_T = TypeVar("_T")


class TimeoutConnection(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[_T], *args: Any, **options: Any) -> _T:
        return super().wait(self._with_timeout(gen), *args, **options)

    def _with_timeout(self, steps: PQGen[_T]) -> PQGen[_T]:
        """Raise if the socket stays silent. psycopg resumes `steps` ten times a second."""
        heard_at = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() - heard_at > ANSWER_SECONDS:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer in {ANSWER_SECONDS} seconds")
                wanted = steps.send(ready)
                if ready:
                    heard_at = time.monotonic()
        except StopIteration as end:
            result: _T = end.value
            return result
