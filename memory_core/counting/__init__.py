"""Token counts, with the vocabularies in the package so that no network is needed."""

from memory_core.counting.counter import (
    DEFAULT_COUNTER,
    FUNCTION,
    Counter,
    CounterChoice,
    clipped,
    is_estimate,
    make_counter,
    text_tokens,
)
from memory_core.counting.vocabularies import ENCODINGS

__all__ = [
    "DEFAULT_COUNTER",
    "ENCODINGS",
    "FUNCTION",
    "Counter",
    "CounterChoice",
    "clipped",
    "is_estimate",
    "make_counter",
    "text_tokens",
]
