"""What the adapters share: their arguments, and the call of `fit`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from memory_core.counting import DEFAULT_COUNTER, CounterChoice, make_counter
from memory_core.engine import Prompt, TooLarge, check_too_large
from memory_core.errors import InvalidInput
from memory_core.fitting.mapping import fit_shape
from memory_core.fitting.shape import Shape
from memory_core.json_data import Json
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec


@contextmanager
def needing(framework: str, package: str, extra: str) -> Iterator[None]:
    """Say what to install if an import fails, because the framework is missing or too old."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'This adapter needs {framework}: run pip install "{package}", '
            f"or install memory-lab[{extra}]."
        ) from error


def tool_definition(name: str, description: str | None, schema: Any, strict: Any = None) -> Json:
    """Write a tool as OpenAI's chat completions take it, to be counted."""
    function = {"name": name, "description": description or "", "parameters": schema}
    return {"type": "function", "function": function | ({"strict": True} if strict else {})}


class Adapter:
    """Holds a policy. It keeps nothing of a conversation, so many runs may share one."""

    def __init__(
        self,
        policy: str = DEFAULT_POLICY,
        *,
        too_large: TooLarge = "raise",
        counter: CounterChoice = DEFAULT_COUNTER,
        embedder: Embedder | None = None,
    ) -> None:
        """Refuse bad arguments now, and not in the middle of a run.

        When the essentials do not fit, `too_large="raise"` ends the run with `PromptTooLarge`
        before the model is called. "send" logs a warning, and sends the smallest valid prompt.
        """
        check_too_large(too_large)
        if parse_spec(policy).needs_future:
            raise InvalidInput(f"The policy {policy} reads ahead, so no running agent can use it.")
        make_counter(counter)
        self._policy = policy
        self._options = {"counter": counter, "embedder": embedder, "too_large": too_large}

    def _fit(self, shape: Shape, messages: Sequence[Any], system: Any, tools: list[Any]) -> Prompt:
        return fit_shape(shape, messages, self._policy, system, tools, **self._options)
