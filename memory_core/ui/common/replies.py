"""Replies run in worker threads and fill a buffer that the page repaints from.

So a click or a closed tab cannot lose a reply that is being paid for.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from memory_core.engine import Conversation, ReplyStream, version_of
from memory_core.errors import MemoryCoreError
from memory_core.messages import excerpt, folded
from memory_core.models.reply import Model
from memory_core.scenarios.examples import Move
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.session import SessionAuth

SCRIPT_PAUSE = 0.9

_BRIEF_SECONDS = 0.3

_log = logging.getLogger("memory_core")


class Failure(NamedTuple):
    """Why a conversation's reply ended early, and what was left unsent."""

    reason: str
    """Empty once it may no longer be true."""
    unsent: tuple[str, ...]
    """The typed messages that were not stored, to be offered again."""


@dataclass
class ReplyJob:
    """The messages on their way to one conversation, in order."""

    waiting: deque[tuple[Move, Model, SessionAuth]] = field(default_factory=deque)
    """Each with its model and its sender. The first is the one in progress."""
    changes: deque[Callable[[], object]] = field(default_factory=deque)
    """Settings that were made before the conversation was stored. See `Replies.configure`."""
    stream: ReplyStream | None = None
    text: str = ""
    """The reply so far."""
    started: float = 0.0
    commits: int = 0
    is_script: bool = False
    stopped: threading.Event = field(default_factory=threading.Event)
    done: threading.Event = field(default_factory=threading.Event)
    # Held while a write may begin, so that none follows `stop`.
    write_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def questions(self) -> list[str]:
        """The typed messages that are not stored yet."""
        moves = [move for move, *_ in self.waiting.copy()]
        if self.stream and self.stream.reply:
            moves = moves[1:]
        return [move for move in moves if isinstance(move, str)]


class Replies:
    """Sends one tenant's messages in the background, with one worker for each conversation.

    Messages to a conversation are stored in the order given. Typed ones that could not be stored
    are kept as a `Failure`, to be offered again. Any thread may call any method.
    """

    def __init__(self) -> None:
        self._jobs: dict[str, ReplyJob] = {}
        self._failures: dict[str, Failure] = {}
        self._lock = threading.Lock()

    def job(self, id: str) -> ReplyJob | None:
        return self._jobs.get(id)

    def failure(self, id: str) -> Failure | None:
        return self._failures.get(id)

    def dismiss(self, id: str) -> Failure | None:
        """Withdraw the offer of a conversation's unsent messages, and return it."""
        with self._lock:
            return self._failures.pop(id, None)

    def configure(self, chat: Conversation, change: Callable[[], object]) -> None:
        """Set a policy or an owner by calling `change`, which must be safe to call twice.

        A conversation that is not stored cannot keep a setting, and its first reply stores it as
        it was when that reply began. So the change is made again once that reply has landed.
        """
        if job := self.job(chat.id):
            with job.write_lock:
                is_new = version_of(chat) is None
                change()
                if is_new or job.changes:
                    job.changes.append(change)
        else:
            change()
        with self._lock:
            self._update_offer(chat.id, [])

    def send(
        self,
        chat: Conversation,
        moves: Iterable[Move],
        model: Model,
        auth: SessionAuth,
        *,
        title: str = "",
    ) -> None:
        """Queue the moves behind any in progress. With a `title` they are a script, and paced.

        They go on only as long as `auth` stays valid.
        """
        moves = list(moves)
        with self._lock:
            self._update_offer(chat.id, [move for move in moves if isinstance(move, str)])
            job = self._jobs.get(chat.id)
            is_new = job is None
            job = self._jobs[chat.id] = job or ReplyJob(is_script=bool(title))
            job.waiting.extend((move, model, auth) for move in moves)
        if is_new:
            threading.Thread(target=self._work, args=(chat, job, title), daemon=True).start()

    def wait_briefly(self, ids: Iterable[str]) -> None:
        """Wait a moment for a model that answers at once, so that the page is drawn only once."""
        deadline = time.monotonic() + _BRIEF_SECONDS
        for job in filter(None, map(self.job, ids)):
            if not job.is_script:
                job.done.wait(deadline - time.monotonic())

    def stop(self, id: str) -> None:
        """Stop a conversation's job. Nothing more of it is stored once this returns."""
        if job := self._jobs.get(id):
            with job.write_lock:
                job.stopped.set()
                if job.stream:
                    job.stream.close()
            self._end(id, job, "You stopped the reply.")

    def _work(self, chat: Conversation, job: ReplyJob, title: str) -> None:
        try:
            while self._play_next(chat, job, title):
                with self._lock:
                    job.stream, job.text = None, ""
                    job.waiting.popleft()
                    job.commits += 1
                    if not job.waiting:
                        if self._jobs.get(chat.id) is job:
                            del self._jobs[chat.id]
                        return
                job.stopped.wait(SCRIPT_PAUSE if job.is_script else 0)
        except MemoryCoreError as error:
            if job.stream:
                job.stream.close()
            self._end(chat.id, job, redact_error(error, job.waiting[0][2].guest))
        except Exception as error:
            _log.exception("A reply failed")
            self._end(chat.id, job, f"The reply failed ({type(error).__name__}).")
        finally:
            job.done.set()

    def _play_next(self, chat: Conversation, job: ReplyJob, title: str) -> bool:
        """Send or add the first waiting move. Return False if the job was stopped."""
        move, model, auth = job.waiting[0]
        auth.check()
        with job.write_lock:
            if job.stopped.is_set():
                return False
            if isinstance(move, str):
                job.stream, job.started = chat.stream(move, model), time.monotonic()
            else:
                chat.add(move)
        for piece in job.stream or ():
            job.text += piece
            auth.check_periodically()
        with job.write_lock:
            while job.changes:
                job.changes.popleft()()
        with job.write_lock, suppress(MemoryCoreError):  # The turn is stored; a title is a nicety.
            name = title or (excerpt(move, 60) if isinstance(move, str) else "")
            if name and not job.stopped.is_set() and chat.title is None:
                chat.rename(name)
        return not job.stopped.is_set()

    def _update_offer(self, id: str, sent: list[str]) -> None:
        """Drop a failure's reason, and those of its messages that have been typed again."""
        if failure := self._failures.get(id):
            unsent = list(failure.unsent)
            for text in sent:
                twins = [each for each in unsent if _wording(each) == _wording(text)]
                if twins:
                    unsent.remove(twins[0])
            if unsent:
                self._failures[id] = Failure("", tuple(unsent))
            else:
                del self._failures[id]

    def _end(self, id: str, job: ReplyJob, reason: str) -> None:
        """Drop a job that failed or was stopped, and offer its typed messages again."""
        with self._lock:
            if self._jobs.get(id) is job:
                earlier = self._failures[id].unsent if id in self._failures else ()
                if unsent := (*earlier, *job.questions):
                    self._failures[id] = Failure(reason, unsent)
                del self._jobs[id]


def _wording(text: str) -> str:
    """Reduce a message to what stays the same when a person types it again."""
    return folded(text).rstrip(".!?。 ")
