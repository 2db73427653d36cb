"""Look up a model's tariff by name: prices from `genai-prices`, cache rules from providers' docs.

Only the data that is installed with the package is read. Its updater is never started.
"""

import re
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

from memory_core.analysis.compare.tariffs import Caching, Tariff, Tier
from memory_core.errors import InvalidInput
from memory_core.messages import excerpt

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

STAND_INS = {"openai": "gpt-5", "anthropic": "claude-sonnet-4-5"}
"""The model whose prices a vendor's name stands for."""
USUAL_MODEL = STAND_INS["openai"]

_MAKERS = ("openai", "anthropic", "google", "deepseek", "mistral", "x-ai", "moonshotai")
_RESELLERS = ("openrouter", "aws")
_NOT_FOR_CHAT = re.compile(
    r"embed|tts|image|audio|realtime|transcribe|live|whisper|moderation|ocr|ft[:-]|banana"
)
_LONGEST_NAME = 200


class _Cache(NamedTuple):
    """How the models whose names match `pattern` cache. `least` and `step` are in tokens."""

    pattern: str
    caching: Caching
    least: int
    step: int
    minutes: int


# The first that matches applies. The last is a guess, for providers that publish no rules.
_CACHES = (
    _Cache(r"gpt-(5\.([6-9]|\d\d)|[6-9])", "whole", 1024, 0, 30),
    _Cache(r"gpt-(5|4\.1)", "prefix", 1024, 128, 24 * 60),
    _Cache(r"gpt-|\bo\d", "prefix", 1024, 128, 10),
    _Cache(r"claude-(opus-4[.-][56]|haiku-4)", "breakpoints", 4096, 0, 5),
    _Cache(r"claude-(opus-4[.-]7|3.*haiku)", "breakpoints", 2048, 0, 5),
    _Cache(r"claude-((opus|haiku|fable|mythos)-5|sonnet-5[.-][5-9])", "breakpoints", 512, 0, 5),
    _Cache(r"claude", "breakpoints", 1024, 0, 5),
    # Google publishes only the least. Its reported usage moves in steps of about 2,048.
    _Cache(r"gemini-2", "prefix", 2048, 2048, 5),
    _Cache(r"gemini", "prefix", 4096, 2048, 5),
    _Cache(r"", "prefix", 1024, 128, 5),
)


def tariff_named(name: str) -> Tariff:
    """Return the tariff of a model or of one of `STAND_INS`, or raise with suggestions."""
    wanted = name.strip().lower()
    if found := find_tariff(STAND_INS.get(wanted, wanted)):
        return found
    bare = wanted[:_LONGEST_NAME].rpartition("/")[2]
    near = [each for each in model_names() if bare and bare in each][-3:]
    near = near or get_close_matches(bare, model_names(), 3)
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    raise InvalidInput(
        f"There are no prices for {excerpt(name, 60)!r}.{hint} Name a model, such as "
        f"{USUAL_MODEL}, or use openai or anthropic and give your own prices."
    )


def find_tariff(name: str) -> Tariff | None:
    """Return today's tariff of a model, as an API or a gateway names it. None if it has none."""
    name = name.strip().lower()[:_LONGEST_NAME]
    providers, bare = _providers(), name.rpartition("/")[2]
    host, _, rest = name.partition("/")
    asked = [(providers[host], rest)] if host in providers else []
    asked += [(maker, bare)] if (maker := _maker_of(bare)) else []
    asked += [(providers[each], name) for each in _RESELLERS]
    for provider, ref in asked:
        model = next((each for each in provider.models if each.id.lower() == ref), None)
        model = model or provider.find_model(ref, all_providers=list(providers.values()))
        if model and (tariff := _tariff(provider, model)):
            return tariff
    return None


@cache
def model_names() -> list[str]:
    """List the main makers' chat models. `find_tariff` knows many more."""
    makers = (provider for id, provider in _providers().items() if id in _MAKERS)
    names = {model.id for provider in makers for model in provider.models}
    chat = (name for name in names if not _NOT_FOR_CHAT.search(name))
    return sorted(name for name in chat if (found := find_tariff(name)) and found.name == name)


def price_source() -> str:
    return f"genai-prices {version('genai-prices')}"


@cache
def _providers() -> dict[str, "Provider"]:
    from genai_prices.data import providers  # It takes half a second.

    return {provider.id: provider for provider in providers}


def _maker_of(name: str) -> "Provider | None":
    for provider in _providers().values():
        if provider.model_match and provider.model_match.is_match(name):
            return provider
    return None


def _tariff(provider: "Provider", model: "ModelInfo") -> Tariff | None:
    # At noon, so that a discount for the night does not change the figures within a day.
    prices = model.get_prices(datetime.now(UTC).replace(hour=12))
    if not (price := _base(prices.input_mtok)):
        return None
    read, write = _base(prices.cache_read_mtok), _base(prices.cache_write_mtok)
    rules = next(each for each in _CACHES if re.search(each.pattern, model.id.lower()))
    tiers = getattr(prices.input_mtok, "tiers", ())
    is_makers = "/" not in model.id and _maker_of(model.id.lower()) is provider
    return Tariff(
        name=model.id if is_makers else f"{provider.id}/{model.id}",
        caching="none" if read is None else rules.caching,
        step=rules.step,
        input_price=price,
        output_price=_base(prices.output_mtok) or 0,
        cached_price=1 if read is None else min(round(read / price, 6), 1),
        # Less than the input's price is for storing an explicit cache, which is not simulated.
        write_price=max(round((write or 0) / price, 6), 1),
        least_prefix=rules.least,
        cache_minutes=rules.minutes,
        tiers=tuple(Tier(tier.start, float(tier.price) / price) for tier in tiers),
        context_window=model.context_window or _listed_window(f"{provider.id}/{model.id}"),
    )


def _listed_window(name: str) -> int | None:
    """Return the context window that OpenRouter lists, for a model whose maker gives none."""
    listed = _providers()["openrouter"].find_model(name)
    return listed.context_window if listed else None


def _base(price: Any) -> float | None:
    return None if price is None else float(getattr(price, "base", price))
