"""What providers charge, and the rules of their prompt caches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput


class CacheRules(NamedTuple):
    """How a provider's prompt cache behaves, in our tokens."""

    least: float
    """The shortest prefix that is cached."""
    step: float
    """The increment in which a prefix is cached. 0 if it is cached only up to a breakpoint."""
    seconds: float
    """How long a cached prefix lasts after its last use."""


class Usage(NamedTuple):
    """How many input tokens were read from the cache, and how many written to it."""

    cached: int = 0
    written: int = 0


@dataclass(frozen=True)
class Tariff:
    """One provider's prices and cache rules. The user may edit the fields that have a label."""

    name: str
    step: int
    input_price: float = field(metadata={"label": "Input, $ a million tokens"})
    output_price: float = field(metadata={"label": "Output, $ a million tokens"})
    cached_price: float = field(metadata={"label": "Cached input, as a share of input"})
    write_price: float = field(metadata={"label": "Writing the cache, as a share of input"})
    least_prefix: float = field(metadata={"label": "Shortest cached prefix, in tokens"})
    cache_minutes: float = field(metadata={"label": "Minutes that the cache lasts"})

    def __post_init__(self) -> None:
        for key in EDITABLE:
            value, least = getattr(self, key), "above 0" if key == "input_price" else "from 0 up"
            is_number = type(value) in (int, float) and math.isfinite(value)
            if not is_number or value < 0 or (key == "input_price" and not value):
                raise InvalidInput(
                    f"The {key.replace('_', ' ')} takes a number {least}, not {value!r}."
                )
        if self.cached_price > 1:
            raise InvalidInput(
                "The cached price is a share of the input price, such as 0.1, not "
                f"{self.cached_price:g}."
            )

    def edited(self, values: Mapping[str, Any]) -> "Tariff":
        """Return a copy with these values. None, and keys that are not editable, are ignored."""
        return replace(self, **{k: v for k, v in values.items() if k in EDITABLE and v is not None})

    def rules(self, factor: float) -> CacheRules:
        """Return the cache rules in our tokens, each of which is `factor` of the provider's."""
        return CacheRules(self.least_prefix / factor, self.step / factor, self.cache_minutes * 60)

    def dollars(self, input_tokens: int, usage: Usage, output_tokens: int = 0) -> float:
        plain = input_tokens - usage.cached - usage.written
        billed = plain + usage.cached * self.cached_price + usage.written * self.write_price
        return (billed * self.input_price + output_tokens * self.output_price) / 1e6


EDITABLE = {each.name: each.metadata["label"] for each in fields(Tariff) if each.metadata}

TARIFFS = (
    Tariff("OpenAI", 128, 1.25, 10, 0.1, 1, 1024, 5),
    Tariff("Anthropic", 0, 3, 15, 0.1, 1.25, 1024, 5),
)


def move_to_front(tariffs: Sequence[Tariff], name: str) -> tuple[Tariff, ...]:
    """Reorder the tariffs so that the one with this name comes first."""
    names = [tariff.name.lower() for tariff in tariffs]
    if name.lower() not in names:
        raise InvalidInput(f"There are no prices for {name!r}; use {' or '.join(names)}.")
    return tuple(sorted(tariffs, key=lambda tariff: tariff.name.lower() != name.lower()))
