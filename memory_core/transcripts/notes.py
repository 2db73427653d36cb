"""What a reader tells the user beside the conversations."""

from collections import Counter


class Notes:
    def __init__(self) -> None:
        self._left_out = Counter[str]()
        self._warnings: dict[str, None] = {}

    def left_out(self, what: str, count: int = 1) -> None:
        """`what` is a plural, such as "messages on abandoned branches"."""
        if count:
            self._left_out[what] += count

    def warn(self, sentence: str) -> None:
        self._warnings[sentence] = None

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings)

    def sentences(self) -> list[str]:
        counts = [f"{what} ({count:,})" for what, count in self._left_out.items()]
        return [f"Left out: {'; '.join(counts)}."] * bool(counts) + self.warnings
