"""Loads the token vocabulary while the first message is being typed."""

import threading
from contextlib import suppress
from functools import cache

from memory_core.counting.vocabularies import encoding, encoding_name
from memory_core.errors import MemoryCoreError

# At once, it would slow the first page itself.
_DELAY_SECONDS = 1


@cache
def warm_up(counter: str) -> None:
    timer = threading.Timer(_DELAY_SECONDS, _load, [counter])
    timer.daemon = True
    timer.start()


def _load(counter: str) -> None:
    with suppress(MemoryCoreError):  # The first message then says what is wrong.
        encoding(encoding_name(counter))
