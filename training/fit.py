"""Fit the extractive summariser's weights.json to `sentences/`. `make weights` runs this.

The sentences are model-written and model-labelled, one a line after a label and a tab: L, a lasting
fact about the user; F, a fact for this conversation; K, either of those; C, a correction; N,
nothing to remember.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memory_core.text.extractive.passages import passages
from memory_core.text.extractive.scoring import SCALE, WEIGHTS, features

SENTENCES = Path(__file__).parent / "sentences"

_PENALTY = 1.5
_LEAST_SEEN = 2
_LEAST_WEIGHT = 5
_ROUNDS = 600

Example = tuple[str, set[str]]
"""A label, and a passage's features."""


def examples() -> Iterator[Example]:
    """Yield every passage of a sentence labelled N, and the longest statement of any other."""
    for path in sorted(SENTENCES.glob("*.tsv")):
        for line in path.read_text(encoding="utf-8").splitlines():
            label, text = line.split("\t")
            found = passages(text)
            if label != "N":
                found.sort(key=lambda each: (not each.asking, each.end - each.start))
                del found[:-1]
            for start, end, asking, _ in found:
                yield label, features(text[start:end], asking)


def fitted(rows: list[tuple[set[str], bool]], columns: dict[str, int]) -> NDArray[np.float64]:
    """Fit a logistic regression with a ridge penalty, by gradient descent with momentum."""
    cells = [(n, columns[f]) for n, (given, _) in enumerate(rows) for f in given if f in columns]
    row, column = np.array(sorted(cells)).T
    wanted = np.array([label for _, label in rows], np.float64)
    # Each weight's step is scaled to how often its feature occurs.
    steps = 1 / (np.bincount(column, np.bincount(row)[row], len(columns)) / 4 + _PENALTY)
    weights = before = np.zeros(len(columns))
    for number in range(_ROUNDS):
        ahead = weights + number / (number + 3) * (weights - before)
        errors = 1 / (1 + np.exp(-np.bincount(row, ahead[column], len(rows)))) - wanted
        gradient = np.bincount(column, errors[row], len(columns)) + _PENALTY * ahead
        weights, before = ahead - steps * gradient, weights
    return weights


def weights() -> dict[str, list[int]]:
    """Return each feature's weights in the two regressions, leaving out negligible ones."""
    labelled = list(examples())
    seen = Counter(feature for _, given in labelled for feature in given)
    names = sorted(feature for feature, count in seen.items() if count >= _LEAST_SEEN)
    columns = {name: number for number, name in enumerate(names)}
    fact = fitted([(given, label != "N") for label, given in labelled], columns)
    lasting = fitted(
        [(given, label == "L") for label, given in labelled if label in "LFN"], columns
    )
    pairs = np.rint(np.stack([fact, lasting], axis=1) * SCALE).astype(int).tolist()
    return {
        name: pair
        for name, pair in zip(names, pairs, strict=True)
        if max(map(abs, pair)) >= _LEAST_WEIGHT or name.startswith("#")
    }


if __name__ == "__main__":
    text = json.dumps(weights(), ensure_ascii=False, separators=(",", ":"))
    Path(str(WEIGHTS)).write_text(f"{text}\n", encoding="utf-8")
