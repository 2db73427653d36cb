"""Encode a text's embedding vectors for storage, and decode them.

The stored form is a layout byte, the number of dimensions in two bytes (little-endian), then one or
more vectors at a signed byte a dimension. A text with no vector has zero dimensions.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from memory_core.errors import MemoryCoreError, ModelError
from memory_core.json_data import encodable
from memory_core.messages import excerpt

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


_LAYOUT = b"\x01"
_HEADER_BYTES = 3
_MOST_DIMENSIONS = 2**16 - 1
# One vector blurs a long text, so each passage gets its own. Past the most, the middle is left out.
_PASSAGE_CHARACTERS = 600
_MOST_PASSAGES = 6
_LONGEST_WORD = 30


class Embedder(Protocol):
    """A named function from texts to vectors, for recall by meaning."""

    @property
    def name(self) -> str:
        """The name stored beside the vectors. Vectors of different names are never compared."""

    def __call__(self, texts: list[str], /) -> "Sequence[Sequence[float]] | NDArray[Any]":
        """Return a vector for each text, in order, all of one length. Only directions matter.

        A vector of zeros says that the model cannot read that text, which is then found by its
        words alone.
        """


def encode(embedder: Embedder, texts: list[str]) -> list[bytes]:
    """Embed each text, be it a message or a query, in stored form. Raises `ModelError`."""
    passages = [_passages(text) for text in texts]
    vectors = iter(_quantised(embedder, [passage for own in passages for passage in own]))
    stored = []
    for own in passages:
        rows = [row for row in (next(vectors) for _ in own) if any(row)]
        dimensions = len(rows[0]) if rows else 0
        stored.append(_LAYOUT + dimensions.to_bytes(2, "little") + b"".join(rows))
    return stored


def decode(stored: bytes) -> "NDArray[np.float32] | None":
    """Return a text's vectors as unit rows; None if it has none that this release can read."""
    import numpy as np

    dimensions = int.from_bytes(stored[1:_HEADER_BYTES], "little")
    size = len(stored) - _HEADER_BYTES
    if stored[:1] != _LAYOUT or not dimensions or size <= 0 or size % dimensions:
        return None
    rows = np.frombuffer(stored, np.int8, offset=_HEADER_BYTES).astype(np.float32)
    rows = rows.reshape(-1, dimensions)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / lengths if lengths.all() else None


def _passages(text: str) -> list[str]:
    """Split text into passages of about equal length, between words where there are spaces."""
    half = _PASSAGE_CHARACTERS * _MOST_PASSAGES // 2
    text = encodable(text if len(text) <= 2 * half else text[:half] + text[-half:]).strip()
    passages = []
    for left in range(math.ceil(len(text) / _PASSAGE_CHARACTERS), 0, -1):
        size = len(text) // left
        cut = max(text.find(" ", size, size + _LONGEST_WORD), size)
        passages.append(text[:cut].strip())
        text = text[cut:]
    return list(filter(None, passages))


def _quantised(embedder: Embedder, texts: list[str]) -> list[bytes]:
    """Call the embedder, validate its vectors, and scale each to signed bytes."""
    if not texts:
        return []
    import numpy as np

    try:
        answer = embedder(texts)
    except MemoryCoreError:
        raise
    except Exception as error:
        said = excerpt(f"{type(error).__name__}: {error}", 240)
        raise ModelError(f'The embedder {embedder.name} failed: "{said}"') from error
    try:
        rows = np.asarray(answer, np.float64)
    except (TypeError, ValueError, OverflowError):
        rows = np.empty(0)
    if rows.ndim != 2 or len(rows) != len(texts) or not 0 < rows.shape[1] <= _MOST_DIMENSIONS:
        raise ModelError(
            f"The embedder {embedder.name} did not give each text one vector, all of one length."
        )
    if not np.isfinite(rows).all():
        raise ModelError(f"The embedder {embedder.name} gave a vector that is not all numbers.")
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    scaled = np.rint(rows / np.where(peaks > 0, peaks, 1) * 127).astype(np.int8)
    return [row.tobytes() for row in scaled]
