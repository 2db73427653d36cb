"""`fit`: a policy's prompt for a list of messages that the caller keeps, in the caller's shape."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory_core import engine
from memory_core.counting import DEFAULT_COUNTER, CounterChoice
from memory_core.engine import Prompt, TooLarge
from memory_core.errors import InvalidInput
from memory_core.fitting.detection import shape_of
from memory_core.fitting.mapping import fit_shape
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import DEFAULT_POLICY

__all__ = ["fit"]


def fit(
    messages: Iterable[Any],
    policy: str = DEFAULT_POLICY,
    *,
    system: str | Iterable[Any] | None = None,
    tools: Iterable[Any] | None = None,
    context: str | Iterable[str] | None = None,
    counter: CounterChoice = DEFAULT_COUNTER,
    embedder: Embedder | None = None,
    too_large: TooLarge = "raise",
) -> Prompt:
    """Return the prompt that `policy` makes of a list of messages. Stores nothing.

    The list holds OpenAI's chat messages, its Responses items or Anthropic's messages, and the
    prompt's messages have the same shape. `system` is Anthropic's system prompt, or the
    `instructions` of a Responses call. When the essentials do not fit, it raises `PromptTooLarge`;
    with `too_large="send"` it logs a warning, and returns the smallest valid prompt.
    """
    if isinstance(messages, str | dict) or not isinstance(messages, Iterable):
        raise InvalidInput("fit takes a list of messages.")
    given = list(messages)
    tools = list(tools) if isinstance(tools, Iterator) else tools
    system = list(system) if isinstance(system, Iterator) else system
    options: dict[str, Any] = {"context": context, "counter": counter, "embedder": embedder}
    options["too_large"] = too_large
    if shape := shape_of(given, system, tools):
        return fit_shape(shape, given, policy, system, tools, **options)
    return engine.fit(given, policy, tools=tools, **options)
