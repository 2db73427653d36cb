"""A model call that another application made, as references to its conversation's history."""

from typing import Literal, NamedTuple

from memory_core.json_data import Json


class Altered(NamedTuple):
    """A message of a prompt that the history does not hold, or not in that form."""

    message: Json
    """The message as it was sent."""
    kind: Literal["summary", "context", "rewritten"]
    """The first two add text, to the message `seq` or as a message of their own."""
    seq: int | None = None
    """The history's message that it stands for. Only a rewritten one must have it."""


class LoggedCall(NamedTuple):
    """One observed call: what it was sent, which reply it gave, and what it used."""

    seq: int
    """The seq of its reply."""
    sent: tuple[int | Altered, ...]
    """Its prompt in order: a number is that message of the history, unchanged. Every seq is below
    the reply's, and occurs once."""
    tools: list[Json] | None
    report: Json
    """Any of model, input_tokens (cached ones included), output_tokens, cached_tokens and
    finish_reason; and summariser_input_tokens and summariser_output_tokens, for calls that the
    application made since the step before to write a summary. A watched call of Anthropic's API
    adds written_tokens, cache_markers and provider_edits."""
