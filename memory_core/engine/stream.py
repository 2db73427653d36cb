"""`ReplyStream`: a model's reply, a piece at a time."""

import threading
from collections.abc import Callable, Generator
from contextlib import suppress

from memory_core.engine.prompt import Prompt
from memory_core.messages import Message
from memory_core.models.reply import Reply


class ReplyStream:
    """Iterates over the reply's text as it comes, and commits the turn after the last piece.

    If the model fails, or the stream is closed or dropped before its end, nothing is stored.
    """

    def __init__(
        self,
        prompt: Prompt,
        pieces: Generator[str, None, Reply],
        commit: Callable[[Reply], Message],
    ) -> None:
        self.prompt = prompt
        self.reply: Message | None = None
        """The stored reply, once the stream has ended."""
        self._pieces = pieces
        self._commit = commit
        self._over = False
        self._ending = threading.Lock()

    def __iter__(self) -> "ReplyStream":
        return self

    def __next__(self) -> str:
        if self._over:
            raise StopIteration
        try:
            piece = next(self._pieces)
        except StopIteration as end:
            with self._ending:
                if not self._over:
                    self._over = True
                    self.reply = self._commit(end.value)
            raise StopIteration from None
        except BaseException:
            self._over = True
            raise
        if self._over:
            self._pieces.close()
            raise StopIteration
        return piece

    def close(self) -> None:
        """Stop the reply. Any thread may call this, and no write follows its return."""
        with self._ending:
            self._over = True
        # A generator that another thread is waiting in cannot be closed; `__next__` does it.
        with suppress(ValueError):
            self._pieces.close()

    def __enter__(self) -> "ReplyStream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
