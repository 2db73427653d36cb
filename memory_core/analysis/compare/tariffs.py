"""What a model's provider charges, and the rules of its prompt cache."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

from memory_core.errors import InvalidInput

Caching = Literal["prefix", "breakpoints", "whole", "none"]
"""What a cache can serve: any shared prefix, one up to a breakpoint, or a whole earlier prompt."""

PriceEdits = tuple[tuple[str, str, float], ...]
"""The user's saved changes to tariffs, each a model's name, an editable field and its value."""


class CacheRules(NamedTuple):
    """All that counting a replay's usage depends on. Sizes are in our tokens."""

    caching: Caching
    least: float
    """The shortest prefix that is cached."""
    step: float
    """The increment in which any shared prefix is cached."""
    seconds: float
    """How long a cached prefix lasts after its last use."""
    tiers: tuple[float, ...] = ()
    """The sizes above which a prompt is charged at the next tier."""
    unseen: float = 0
    """What opens every prompt and is not in the file, such as a system prompt."""
    warm: frozenset[str] = frozenset()
    """The `opening_keys` that conversations share, and so keep in the cache for each other."""


class Usage(NamedTuple):
    """Input tokens, and how many of them were read from the cache and written to it."""

    tokens: float = 0
    cached: float = 0
    written: float = 0

    def with_misses(self, rate: float) -> "Usage":
        """Take this share of the cached tokens to have been missed, and so written again."""
        missed = self.cached * rate
        return Usage(self.tokens, self.cached - missed, self.written + missed)


class Tier(NamedTuple):
    """A prompt of over `start` tokens costs `multiple` times as much, for all of its tokens."""

    start: int
    multiple: float


@dataclass(frozen=True)
class Tariff:
    """One model's prices and cache rules. The user may edit the fields that have a label."""

    name: str
    caching: Caching
    step: int
    input_price: float = field(metadata={"label": "Input, $ a million tokens"})
    output_price: float = field(metadata={"label": "Output, $ a million tokens"})
    cached_price: float = field(metadata={"label": "Cached input, as a share of input"})
    write_price: float = field(metadata={"label": "Writing the cache, as a share of input"})
    least_prefix: float = field(metadata={"label": "Shortest cached prefix, in tokens"})
    cache_minutes: float = field(metadata={"label": "Minutes that the cache lasts"})
    tiers: tuple[Tier, ...] = ()
    context_window: int | None = None

    def __post_init__(self) -> None:
        for key in EDITABLE:
            check_edit(key, getattr(self, key))

    def edited(self, values: Mapping[str, Any]) -> "Tariff":
        """Return a copy with these values. None, and keys that are not editable, are ignored."""
        copy = replace(self, **{k: v for k, v in values.items() if k in EDITABLE and v is not None})
        has_gained_cache = copy.caching == "none" and copy.cached_price < 1
        return replace(copy, caching="prefix") if has_gained_cache else copy

    def with_saved(self, saved: PriceEdits) -> "Tariff":
        return self.edited({key: value for name, key, value in saved if name == self.name})

    def rules(self, factor: float) -> CacheRules:
        """Return the cache rules in our tokens, each of which is `factor` of the model's."""
        least, step, seconds = (
            self.least_prefix / factor,
            self.step / factor,
            self.cache_minutes * 60,
        )
        tiers = tuple(tier.start / factor for tier in self.tiers)
        return CacheRules(self.caching, least, step, seconds, tiers)

    def dollars(self, usage: Usage, tier: int = 0) -> float:
        """Price the model's input tokens. `tier` is how many tiers' starts the prompts passed."""
        plain = usage.tokens - usage.cached - usage.written
        billed = plain + usage.cached * self.cached_price + usage.written * self.write_price
        return billed * self.input_price * (self.tiers[tier - 1].multiple if tier else 1) / 1e6


EDITABLE = {each.name: each.metadata["label"] for each in fields(Tariff) if each.metadata}


def check_edit(key: str, value: Any) -> None:
    """Refuse a value that an editable field cannot have."""
    least = "above 0" if key == "input_price" else "from 0 up"
    is_number = type(value) in (int, float) and 0 <= value < math.inf
    if not is_number or (key == "input_price" and not value):
        raise InvalidInput(f"The {key.replace('_', ' ')} takes a number {least}, not {value!r}.")
    if key == "cached_price" and value > 1:
        raise InvalidInput(
            f"The cached price is a share of the input price, such as 0.1, not {value:g}."
        )
