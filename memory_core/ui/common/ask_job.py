"""Sends prompts to a model in a worker thread, so that Stop works at once."""

import logging
import threading
from collections.abc import Sequence

from memory_core.analysis.asking import Answer, Asker, Request
from memory_core.errors import MemoryCoreError, ModelError
from memory_core.ui.common.session import SessionAuth

_log = logging.getLogger("memory_core")


class _StoppedError(Exception):
    """Ends the reply that is coming in."""


class AskJob:
    """Sends requests one after another, for as long as `auth` stays valid.

    One at a time, so that stopping saves the rest, and a local server's queue times none out.
    The answers go to `asker`.
    """

    def __init__(self, asker: Asker, requests: Sequence[Request], auth: SessionAuth) -> None:
        self.requests = requests
        self.progress = 0, ""
        """How many requests are done, and the text so far of the next one's reply."""
        self.error: MemoryCoreError | None = None
        """Why the guest could not go on, if that ended the job."""
        self.is_stopped = False
        self._asker, self._auth = asker, auth
        self._ended = threading.Event()
        threading.Thread(target=self._work, name="ask", daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Wait at most so long for the job to end or be stopped, and tell whether it has."""
        return self._ended.wait(seconds)

    def stop(self) -> None:
        """Send nothing more, and hang up on the present reply at its next piece."""
        self.is_stopped = not self._ended.is_set() or self.is_stopped
        self._ended.set()

    def _work(self) -> None:
        try:
            for done, request in enumerate(self.requests):
                self.progress = done, ""
                self._auth.check()
                if self.is_stopped:
                    break
                self._ask(request)
        except _StoppedError:
            pass
        except MemoryCoreError as error:
            self.error = error
        finally:
            self._ended.set()

    def _ask(self, request: Request) -> None:
        try:
            self._asker.ask(request, self._on_text)
        except (_StoppedError, MemoryCoreError):
            raise
        except Exception as error:
            _log.exception("A reply failed")
            failure = ModelError(f"The reply failed ({type(error).__name__}).")
            self._asker.answers[request] = Answer(None, {}, failure)

    def _on_text(self, piece: str) -> None:
        if self.is_stopped:
            raise _StoppedError
        self._auth.check_periodically()
        done, text = self.progress
        self.progress = done, text + piece
