"""The notes that a reader or writer gives the user beside its result."""

from collections import Counter


class Notes:
    """Collects counts of what was left out, and warnings, each of which is given once."""

    def __init__(self) -> None:
        self._left_out = Counter[str]()
        self._warnings: dict[str, None] = {}

    def left_out(self, what: str, count: int = 1) -> None:
        """Count things left out. `what` is a plural, such as "messages on abandoned branches"."""
        if count:
            self._left_out[what] += count

    def warn(self, sentence: str) -> None:
        self._warnings[sentence] = None

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings)

    def sentences(self) -> list[str]:
        counts = [f"{what} ({count:,})" for what, count in self._left_out.items()]
        return [f"Left out: {'; '.join(counts)}.", *self.warnings] if counts else self.warnings
