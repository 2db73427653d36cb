"""Any endpoint that speaks OpenAI's chat completions, through the `openai` package."""

from collections.abc import Iterator
from typing import Any

from memory_core.errors import ModelError
from memory_core.json_data import Json, encodable, from_sdk
from memory_core.models.endpoint import Endpoint


class OpenAIModel(Endpoint):
    """`base_url` and `api_key` default to `OPENAI_BASE_URL` and `OPENAI_API_KEY`.

    Replies are always streamed, and a call is never retried. `timeout` is how many seconds the
    endpoint may stay silent, before the reply or within it.
    """

    def __call__(self, messages: list[Any], tools: list[Any] | None = None) -> Iterator[Json]:
        """The reply's chunks. Raises `ModelError` unless they make a whole reply."""
        extra: dict[str, Any] = {"tools": encodable(tools)} if tools else {}
        finished = started = False
        with self._plain_errors():
            chunks = self._client.chat.completions.create(
                model=self.name,
                messages=encodable(messages),
                stream=True,
                stream_options={"include_usage": True},
                **extra,
            )
        with self._plain_errors(midstream=True), chunks:
            for chunk in map(from_sdk, chunks):
                started = True
                finished |= any(c.get("finish_reason") for c in chunk.get("choices") or ())
                yield {"choices": [], **chunk, "model": chunk.get("model") or self.name}
        if not started:
            raise ModelError(
                f"{self.host} did not stream a reply; check that the base URL is an "
                "OpenAI-compatible API, which usually ends in /v1."
            )
        if not finished:
            raise ModelError(self._broke_off())

    def available_models(self) -> list[str]:
        """The names that the endpoint lists."""
        with self._plain_errors():
            return sorted(str(model.id) for model in self._client.models.list().data or ())

    def _too_long(self) -> str:
        return (
            f"The prompt is too long for the context of {self.name}; lower the policy's max_tokens."
        )
