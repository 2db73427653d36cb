"""Read what a provider reported of a model call: its model, tokens, cost and time."""

from typing import Any, NamedTuple

from memory_core.json_data import Json
from memory_core.transcripts.fields import as_count, as_name, fields_of, first_field, without_none
from memory_core.transcripts.times import micros

_INPUT = ("prompttokens", "inputtokens", "prompttokencount", "input")
_OUTPUT = ("completiontokens", "outputtokens", "candidatestokencount", "output")
_CACHED = (
    *("cachedtokens", "cachedcontenttokencount", "promptcachehittokens", "cacheread"),
    *("promptdetailscacheread", "cachedinputtokens"),
)
_WRITTEN = ("cachewritetokens", "cachewriteinputtokens", "cachecreation")
# Anthropic and Langfuse count these apart from the input; the others count them within it.
_READ_APART = ("cachereadinputtokens", "inputcachedtokens", "inputcacheread")
# Langfuse splits what was written by its lifetime, and keeps any rest under the first name.
_WRITTEN_SHARES = ("inputcachecreation", "inputcachecreation5m", "inputcachecreation1h")
_WRITTEN_TOTALS = ("cachecreationinputtokens", "inputcachewrite", "cachewrite")
# Langfuse takes these, too, out of its "input" and "output".
_INPUT_APART = ("inputaudio", "inputaudiotokens")
_OUTPUT_APART = ("outputreasoning", "outputreasoningtokens", "outputaudio", "outputaudiotokens")
_DETAILS = ("prompttokensdetails", "inputtokensdetails", "inputtokendetails")

# Where a message keeps its usage, or the response that it came in: mini-SWE-agent's
# extra.response, LangChain's data.response_metadata, and our own attributes.
_WRAPPERS = ("data", "kwargs", "attributes", "extra", "response", "response_metadata")
_USAGES = ("usage_metadata", "usageMetadata", "usage", "token_usage")
_MODELS = ("model", "model_name", "modelVersion", "model_version")
_MOST_WRAPPED = 4


class ReportedUsage(NamedTuple):
    """What was reported of the call that gave one reply. None is what the file does not say."""

    model: str | None = None
    input_tokens: int | None = None
    """The whole prompt, with what was read from the cache and written to it."""
    cached_tokens: int | None = None
    written_tokens: int | None = None
    output_tokens: int | None = None
    dollars: float | None = None
    prompt_dollars: float | None = None
    """The part of `dollars` that was for the prompt."""
    micros: int | None = None
    """When the call was made, in microseconds since 1970."""


def usage_in(value: Any) -> Json:
    """Read any provider's or tracer's token usage.

    Return whichever it gives of input_tokens (cached ones included), output_tokens and
    cached_tokens.
    """
    usage = _flattened(value)
    sent, read = as_count(first_field(usage, *_INPUT)), as_count(first_field(usage, *_READ_APART))
    if "cachewrite" in usage:  # The pi agent's, whose "cacheRead" is apart, unlike LangChain's.
        read = as_count(usage.get("cacheread"))
    received = as_count(first_field(usage, *_OUTPUT))
    # LiteLLM gives Anthropic's counts beside OpenAI's, which include them.
    if sent is not None and not {"prompttokens", "cachedtokens"} <= usage.keys():
        sent += (read or 0) + _written_apart(usage)
        sent += _sum(usage, _INPUT_APART) if "input" in usage else 0
    if received is not None and "output" in usage:
        received += _sum(usage, _OUTPUT_APART)
    return without_none(
        input_tokens=sent,
        output_tokens=received,
        cached_tokens=as_count(first_field(usage, *_CACHED)) if read is None else read,
    )


def reported_usage(value: Any, model: Any = None, time: int | None = None) -> ReportedUsage:
    """Read a usage object of any provider, with any cost that OpenRouter or pi put in it."""
    usage = _flattened(value)
    dollars = _amount(usage.get("cost"))
    prompt = _amount(fields_of(usage.get("costdetails")).get("upstreaminferencepromptcost"))
    if parts := fields_of(usage.get("cost")):
        amounts = [_amount(parts.get(key)) for key in ("input", "cacheread", "cachewrite")]
        dollars, prompt = _amount(parts.get("total")), sum(filter(None, amounts)) or None
    return ReportedUsage(
        model=as_name(model),
        written_tokens=_written_apart(usage) or as_count(first_field(usage, *_WRITTEN)),
        dollars=dollars,
        prompt_dollars=prompt,
        micros=time,
        **usage_in(value),
    )


def usage_of_reply(message: Json) -> ReportedUsage | None:
    """Find the usage and the model's name that a message of any dialect carries."""
    places = layer = [message]
    for _ in range(_MOST_WRAPPED):
        layer = [x[key] for x in layer for key in _WRAPPERS if isinstance(x.get(key), dict)]
        places = places + layer

    def first(keys: tuple[str, ...]) -> Any:
        return next((place[key] for place in places for key in keys if place.get(key)), None)

    usage, model, created = first(_USAGES), first(_MODELS), first(("created",))
    if usage is None and model is None:
        return None
    found = reported_usage(usage, model, micros(created) if type(created) is int else None)
    return found if found.model or found.input_tokens else None


def _flattened(value: Any) -> Json:
    usage = fields_of(value)
    return fields_of(first_field(usage, *_DETAILS)) | usage


def _written_apart(usage: Json) -> int:
    return max(_sum(usage, _WRITTEN_SHARES), as_count(first_field(usage, *_WRITTEN_TOTALS)) or 0)


def _sum(usage: Json, names: tuple[str, ...]) -> int:
    return sum(as_count(usage.get(name)) or 0 for name in names)


def _amount(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 10**9 else None
