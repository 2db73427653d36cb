"""What a call used, from any provider's or tracer's way of telling it."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.fields import fields_of, first

_INPUT = ("prompttokens", "inputtokens", "prompttokencount", "input")
_OUTPUT = ("completiontokens", "outputtokens", "candidatestokencount", "output")
_CACHED = (
    *("cachedtokens", "cachedcontenttokencount", "promptcachehittokens", "cacheread"),
    "promptdetailscacheread",
)
# Anthropic and Langfuse count these apart from the input; the others count them within it.
_READ_APART = ("cachereadinputtokens", "inputcachedtokens", "inputcacheread")
# Langfuse splits what was written by its lifetime, and keeps any rest under the first name.
_WRITTEN_SHARES = ("inputcachecreation", "inputcachecreation5m", "inputcachecreation1h")
_WRITTEN_TOTALS = ("cachecreationinputtokens", "inputcachewrite")
# Langfuse takes these, too, out of its "input" and "output".
_INPUT_APART = ("inputaudio", "inputaudiotokens")
_OUTPUT_APART = ("outputreasoning", "outputreasoningtokens", "outputaudio", "outputaudiotokens")
_DETAILS = ("prompttokensdetails", "inputtokensdetails", "inputtokendetails")


def usage_in(value: Any) -> Json:
    """Those of input_tokens (cached ones included), output_tokens and cached_tokens it gives."""
    usage = fields_of(value)
    usage = fields_of(first(usage, *_DETAILS)) | usage
    sent, read = count(first(usage, *_INPUT)), count(first(usage, *_READ_APART))
    received = count(first(usage, *_OUTPUT))
    if sent is not None:
        written = max(_sum(usage, _WRITTEN_SHARES), count(first(usage, *_WRITTEN_TOTALS)) or 0)
        sent += (read or 0) + written + (_sum(usage, _INPUT_APART) if "input" in usage else 0)
    if received is not None and "output" in usage:
        received += _sum(usage, _OUTPUT_APART)
    return known(
        input_tokens=sent,
        output_tokens=received,
        cached_tokens=count(first(usage, *_CACHED)) if read is None else read,
    )


def _sum(usage: Json, names: tuple[str, ...]) -> int:
    return sum(count(usage.get(name)) or 0 for name in names)


def count(value: Any) -> int | None:
    """A table's cell holds it as text."""
    if isinstance(value, str) and len(value) < 16:
        digits = value.strip().removesuffix(".0").replace(",", "")
        return int(digits) if digits.isdecimal() else None
    return int(value) if type(value) in (int, float) and 0 <= value < 10**15 else None


def name(value: Any) -> str | None:
    return value[:200] if isinstance(value, str) and value else None


def known(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
