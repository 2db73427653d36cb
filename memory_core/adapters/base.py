"""What the adapters share: their arguments, and what they do when a prompt cannot fit."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

from memory_core.counting import DEFAULT_COUNTER, CounterChoice, make_counter
from memory_core.engine import Prompt
from memory_core.errors import InvalidInput, PromptTooLarge
from memory_core.fitting.mapping import fit_shape
from memory_core.fitting.shape import Shape
from memory_core.json_data import Json
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec, spec_of

_log = logging.getLogger("memory_core.adapters")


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
        too_large: Literal["raise", "send"] = "raise",
        counter: CounterChoice = DEFAULT_COUNTER,
        embedder: Embedder | None = None,
    ) -> None:
        """Refuse bad arguments now, and not in the middle of a run.

        When the essentials do not fit, `too_large="raise"` ends the run with `PromptTooLarge`
        before the model is called. "send" logs a warning, and sends the smallest valid prompt.
        """
        if too_large not in ("raise", "send"):
            raise InvalidInput(f'too_large takes "raise" or "send", not {too_large!r}.')
        parse_spec(policy)
        make_counter(counter)
        self._policy, self._too_large = policy, too_large
        self._options = {"counter": counter, "embedder": embedder}

    def _fit(self, shape: Shape, messages: Sequence[Any], system: Any, tools: list[Any]) -> Prompt:
        spec = self._policy
        while True:
            try:
                return fit_shape(shape, messages, spec, system, tools, **self._options)
            except PromptTooLarge as error:
                policy, limit = parse_spec(spec), f"max_{error.unit}"
                if self._too_large == "raise" or getattr(policy, limit, None) != error.limit:
                    raise
                _log.warning("Over the limit, and sent all the same. %s", error)
                wider: dict[str, Any] = {limit: error.needed}
                spec = spec_of(replace(policy, **wider))
