"""Unrelated talk, the same on every run."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from itertools import cycle

from memory_core.json_data import Json
from memory_core.messages import holds

_TOKENS_AN_ANSWER = 20


class Talk:
    """It goes on where it left off, and avoids the texts that a scenario looks for."""

    def __init__(self, in_chinese: bool, avoided: Iterable[str]) -> None:
        pairs, texts = _pairs("zh" if in_chinese else "en"), list(avoided)
        clean = [pair for pair in pairs if not any(holds(x, text) for x in pair for text in texts)]
        self._pairs = cycle(clean or pairs)
        self._joint = "" if in_chinese else " "

    def turns(self, count: int) -> Iterator[Json]:
        for _ in range(count):
            question, answer = next(self._pairs)
            yield {"role": "user", "content": question}
            yield {"role": "assistant", "content": answer}

    def prose(self, tokens: int) -> str:
        """Of about that many tokens."""
        return self._joint.join(
            next(self._pairs)[1] for _ in range(-(-tokens // _TOKENS_AN_ANSWER))
        )


@cache
def _pairs(language: str) -> list[tuple[str, str]]:
    text = (files(__package__) / f"filler.{language}.txt").read_text(encoding="utf-8")
    return [(line.partition("|")[0], line.partition("|")[2]) for line in text.splitlines()]
