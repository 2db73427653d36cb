"""The client for any endpoint that speaks OpenAI's chat completions."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from memory_core.errors import InvalidInput, ModelError
from memory_core.json_data import Json, checked_copy, encodable, from_sdk, to_bytes, to_json
from memory_core.models.endpoint import Endpoint, default_base_url
from memory_core.models.key_masking import masked_events

PARAMETERS_VARIABLE = "OPENAI_PARAMETERS"
PARAMETERS_EXAMPLE = '{"reasoning_effort": "none"}'

_RESERVED = {
    "model": "it is the model's name",
    "messages": "they are the prompt",
    "tools": "give them to send or stream, which count them",
    "stream": "replies are always streamed",
    "n": "a turn has one reply",
    "extra_headers": "parameters go in the request's body",
    "extra_query": "parameters go in the request's body",
}
# OpenAI refuses these in a request without tools, such as a summariser's.
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")


class OpenAIModel(Endpoint):
    """A chat model at an OpenAI-compatible API.

    `base_url` and `api_key` default to `OPENAI_BASE_URL` and `OPENAI_API_KEY`. Replies are always
    streamed, and a call is never retried. `timeout` is how many seconds the endpoint may stay
    silent, before the reply or within it.

    Further keywords, such as `temperature=0` or a server's own `top_k=20`, go into every request.
    At the environment's endpoint they add to those in `OPENAI_PARAMETERS`. None leaves one out.
    """

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        **parameters: Any,
    ) -> None:
        super().__init__(name, base_url, api_key, timeout=timeout)
        self._parameters: Json = {"stream_options": {"include_usage": True}}
        if self.base_url.rstrip("/") == default_base_url().rstrip("/"):
            written = os.environ.get(PARAMETERS_VARIABLE, "")
            self._parameters |= read_parameters(written, PARAMETERS_VARIABLE)
        self._parameters |= _checked_parameters(parameters, "The set of request parameters")

    @property
    def fingerprint(self) -> str:
        """A digest of what decides its replies besides the prompt: name, URL and parameters."""
        described = to_json([self.name, self.base_url.rstrip("/"), self._parameters])
        return hashlib.sha256(to_bytes(described)).hexdigest()[:20]

    def __call__(self, messages: list[Any], tools: list[Any] | None = None) -> Iterator[Json]:
        """Yield the reply's chunks. Raises `ModelError` unless they make a whole reply."""
        extra = {
            key: value
            for key, value in (self._parameters | {"tools": tools or None}).items()
            if value is not None and (tools or key not in _ONLY_WITH_TOOLS)
        }
        finished = started = False
        with self._plain_errors():
            chunks = self._client.chat.completions.create(
                model=self.name,
                messages=encodable(messages),
                stream=True,
                extra_body=encodable(extra),
            )
        with self._plain_errors(midstream=True), chunks:
            for chunk in masked_events(map(from_sdk, chunks), self._mask):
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
        """Return the names of the models that the endpoint lists."""
        with self._plain_errors():
            listed = self._client.models.list().data or ()
            return sorted(self._mask.text(str(model.id)) for model in listed)

    def _remedy(self, said: str) -> str:
        if "reasoning_effort" not in said:
            return ""
        return (
            " Set that parameter as a keyword of OpenAIModel, or in the environment, as in "
            f"{PARAMETERS_VARIABLE}='{PARAMETERS_EXAMPLE}'."
        )

    def _too_long(self) -> str:
        return (
            f"The prompt is too long for the context of {self.name}; lower the policy's max_tokens."
        )


def read_parameters(text: str, what: str) -> Json:
    """Read request parameters that are written as a JSON object. Blank text holds none."""
    try:
        parameters = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict):
        raise InvalidInput(f"{what} must be a JSON object, such as {PARAMETERS_EXAMPLE}.")
    return _checked_parameters(parameters, what)


def _checked_parameters(given: Mapping[str, Any], what: str) -> Json:
    parameters: Json = checked_copy(given, what)
    # This is how users of the openai package are used to passing a server's own parameters.
    if isinstance(parameters.get("extra_body"), dict):
        parameters |= parameters.pop("extra_body")
    for key, why in _RESERVED.items():
        if key in parameters:
            raise InvalidInput(f"{what} cannot hold {key}: {why}.")
    return parameters
