"""Sample conversations so that each fact that the user added is tested."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from memory_core.analysis.compare.conversations import sample_by_size
from memory_core.analysis.compare.own_facts import OwnFact, applies_in
from memory_core.json_data import Json

_T = TypeVar("_T")


def sample_with_facts(
    items: Iterable[_T],
    size_of: Callable[[_T], int],
    most: int,
    facts: Sequence[OwnFact],
    messages_of: Callable[[_T], Iterable[Json]],
) -> tuple[list[_T], int]:
    """Sample like `sample_by_size`, adding a conversation for each fact that the sample lacks.

    So a fact that applies in none of the result applies in none of `items`.
    """
    first: dict[OwnFact, tuple[int, _T]] = {}

    def watched() -> Iterator[tuple[int, _T]]:
        for place, item in enumerate(items):
            for fact in facts:
                if fact not in first and applies_in(fact, messages_of(item)):
                    first[fact] = place, item
            yield place, item

    sample, available = sample_by_size(watched(), lambda pair: size_of(pair[1]), most)
    chosen = dict(sample)
    for fact, (place, item) in first.items():
        if not any(applies_in(fact, messages_of(each)) for each in chosen.values()):
            chosen[place] = item
    return [chosen[place] for place in sorted(chosen)], available
