"""The vectors of a conversation's messages, and how near each is to a query."""

import numpy as np
from numpy.typing import NDArray

# Rows are whole numbers of this length, so that float32 sums their products exactly: a result
# then depends neither on the order in which the rows came nor on the machine.
_LENGTH = 2048
_LEAST_COSINE = 0.15
_LEAST_SPREAD = 0.02


class Vectors:
    """Vectors of one length. A message may have several, or none."""

    def __init__(self, dimensions: int) -> None:
        self._rows = np.empty((0, dimensions), np.float32)
        self._owners = np.empty(0, np.int64)
        self._sum = np.zeros(dimensions)
        self._size = 0

    def add(self, position: int, vectors: NDArray[np.float32]) -> None:
        start, end = self._size, self._size + len(vectors)
        if end > len(self._rows):
            spare = (0, end // 2 + len(vectors))
            self._rows = np.pad(self._rows, (spare, (0, 0)))
            self._owners = np.pad(self._owners, spare)
        self._rows[start:end], self._owners[start:end] = np.rint(vectors * _LENGTH), position
        self._sum += self._rows[start:end].sum(axis=0)
        self._size = end

    def remove(self, start: int, end: int) -> None:
        """Drops the vectors of the positions from `start` up to `end`."""
        owners = self._owners[: self._size]
        for row in np.flatnonzero((owners >= start) & (owners < end))[::-1]:
            self._size -= 1
            self._sum -= self._rows[row]
            self._rows[row], self._owners[row] = self._rows[self._size], self._owners[self._size]

    def nearness(
        self, query: NDArray[np.float32], size: int
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """For each position, standard deviations from the mean, and whether it is near at all.

        A position with no vector stands at the mean.
        """
        nearness, near = np.zeros(size), np.zeros(size, np.bool_)
        if not self._size:
            return nearness, near
        rows, owners = self._rows[: self._size], self._owners[: self._size]
        whole = query.sum(axis=0)
        whole = np.rint(whole * (_LENGTH / max(float(np.linalg.norm(whole)), 1e-6)))
        near[owners[rows @ whole >= _LEAST_COSINE * _LENGTH**2]] = True
        # What all messages share says nothing about which is meant. A few share little for sure.
        centred = np.rint(whole - self._sum / (self._size + 10)).astype(np.float32)
        best = np.full(size, -np.inf, np.float32)
        np.maximum.at(best, owners, rows @ centred)
        known = np.isfinite(best)
        values = best[known].astype(np.float64) / _LENGTH**2
        nearness[known] = (values - values.mean()) / max(float(values.std()), _LEAST_SPREAD)
        return nearness, near & (nearness >= 0)
