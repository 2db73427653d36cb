"""A turn, and how rivals are timed against each other."""

import statistics
import time
from collections.abc import Callable, Sequence

from memory_core import Conversation
from memory_core.json_data import Json

LIMIT = 2000
POLICY = f"window:max_tokens={LIMIT}"

Turn = Callable[[Json, Json], object]
"""Makes the prompt for a new user message, and then keeps that message and its reply."""

_BLOCK = 10


def our_turn(chat: Conversation, user: Json, reply: Json) -> object:
    prompt = chat.prompt(user["content"])
    messages = prompt.messages
    chat.add(user, reply, sent=prompt)
    return messages


def median_turns(rivals: Sequence[Turn], talk: Sequence[Json]) -> list[float]:
    """In microseconds. Each rival has all of the talk, a few turns at a time, so that a busy
    moment slows them all alike."""
    times: list[list[float]] = [[] for _ in rivals]
    turns = list(zip(talk[::2], talk[1::2], strict=True))
    for first in range(0, len(turns), _BLOCK):
        for rival, taken in zip(rivals, times, strict=True):
            for user, reply in turns[first : first + _BLOCK]:
                start = time.perf_counter()
                rival(user, reply)
                taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1e6 for taken in times]
