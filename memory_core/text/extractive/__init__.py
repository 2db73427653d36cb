"""The summariser that needs no model: it keeps the passages most worth keeping, word for word."""

from memory_core.text.extractive.folding import Digest, fold

__all__ = ["Digest", "fold"]
