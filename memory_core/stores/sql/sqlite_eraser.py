"""Gets deleted text out of a SQLite database's files.

`secure_delete` zeroes a deleted row, but copies of it can remain in two places. The write-ahead log
keeps earlier forms of each page until it is emptied, which a reader can hold up. And a page that
once gave the row to its neighbour keeps it in its unused space until the table is written afresh.
"""

import atexit
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from memory_core.stores.sql.sqlite_file import WAIT_SECONDS, SqliteFile

# A checkpoint holds writers up while it waits for readers, so it gives way to one that takes long.
_PATIENCE_MS = 1000
_RETRY_SECONDS = 0.2
# Writers also wait for a rewrite. So it takes a small share of the time, and a file that would keep
# them waiting for many seconds is left to its administrator's VACUUM.
_REST_PER_SECOND_OF_REWRITING = 100
_LARGEST_REWRITTEN = 256 * 2**20

# A child must not inherit a transaction or a lock from a background thread that it does not have.
_between_forks = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_between_forks.acquire,
        after_in_parent=_between_forks.release,
        after_in_child=_between_forks.release,
    )


class Eraser:
    """Wipes deleted text: from the log at once if it can, and the rest later or on closing."""

    def __init__(self, file: SqliteFile, tables: Sequence[str]) -> None:
        self._file, self._tables = file, tables
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._worker: threading.Thread | None = None
        self._rewrite_is_due, self._rewrite_after = False, 0.0
        # An earlier process may have ended while a reader was in its way.
        self._checkpoint_is_due = not self._checkpoint(patience_ms=0)
        self._start_worker()

    def erase(self) -> None:
        """Wipe what is left of the rows that have just been deleted or replaced."""
        with self._lock:
            # A reader that has already outlasted one wait is not waited for again.
            patience_ms = 0 if self._checkpoint_is_due else _PATIENCE_MS
            self._checkpoint_is_due = not self._checkpoint(patience_ms)
            self._rewrite_is_due = True
            self._start_worker()

    def retry_checkpoint(self) -> None:
        """Empty the log, if a reader held that up and has gone since."""
        if self._checkpoint_is_due:
            with self._lock:
                self._checkpoint_is_due = not self._checkpoint(patience_ms=0)

    def close(self) -> None:
        """Finish what is due, as far as other programs let it."""
        self._closing.set()
        if worker := self._worker:
            worker.join()
        self._closing.clear()
        # SQLite does this itself only if no other program has the file open.
        self._checkpoint(patience_ms=0)

    def _start_worker(self) -> None:
        is_working = self._worker is not None and self._worker.is_alive()
        if (self._checkpoint_is_due or self._rewrite_is_due) and not is_working:
            self._worker = worker = threading.Thread(target=self._work, daemon=True)
            worker.start()
            atexit.register(self.close)

    def _work(self) -> None:
        while True:
            is_last_chance = self._closing.wait(_RETRY_SECONDS)
            with _between_forks, self._lock:
                # Beside a long reader, each rewrite would add the whole tables to the log.
                is_time = not self._checkpoint_is_due and time.monotonic() >= self._rewrite_after
                if self._rewrite_is_due and (is_time or is_last_chance):
                    self._rewrite()
                if self._checkpoint_is_due:
                    self._checkpoint_is_due = not self._checkpoint(patience_ms=0)
                if is_last_chance or not (self._checkpoint_is_due or self._rewrite_is_due):
                    self._worker = None
                    atexit.unregister(self.close)
                    return

    def _checkpoint(self, patience_ms: int) -> bool:
        """Move the log into the database and truncate it. Return whether that was possible."""
        is_busy = True
        with suppress(sqlite3.Error), self._connection(patience_ms) as connection:
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not is_busy

    def _rewrite(self) -> None:
        """Write our tables afresh. VACUUM would also renumber an application's rows in the file."""
        began = time.monotonic()
        # A failure, such as a full disk, changes nothing and leaves the rewrite due.
        with suppress(sqlite3.Error), self._connection(_PATIENCE_MS) as connection:
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            if connection.execute(size).fetchall()[0][0] <= _LARGEST_REWRITTEN:
                connection.execute("BEGIN IMMEDIATE")
                for table in self._tables:
                    connection.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
                    connection.execute(f"DELETE FROM {table}")
                    connection.execute(f"INSERT INTO {table} SELECT * FROM temp.kept")
                    connection.execute("DROP TABLE temp.kept")
                connection.commit()
            self._rewrite_is_due = False
        self._checkpoint_is_due = True
        ended = time.monotonic()
        self._rewrite_after = ended + (ended - began) * _REST_PER_SECOND_OF_REWRITING

    @contextmanager
    def _connection(self, patience_ms: int) -> Iterator[sqlite3.Connection]:
        connection = self._file.acquire()
        try:
            connection.execute(f"PRAGMA busy_timeout={patience_ms}")
            yield connection
            connection.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")
        except BaseException:
            connection.close()
            raise
        self._file.release(connection)
