"""The endpoint to which watched calls of Anthropic's Messages API are passed."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httpx2

from memory_core.errors import ModelError
from memory_core.models.endpoint import checked_key, host_of

ANTHROPIC_URL = "https://api.anthropic.com"

_VERSION = "2023-06-01"
_TEST_SECONDS = 20


@dataclass(frozen=True)
class AnthropicEndpoint:
    """The operator's choice of a server that speaks Anthropic's API. Only Watch uses it."""

    is_on: bool = False
    base_url: str = ANTHROPIC_URL
    """As Anthropic's clients take it, without /v1. One that ends in /v1 is understood too."""
    api_key: str = field(default="", repr=False)
    """The key as typed on the page. It is sent only to `base_url`."""

    @property
    def environment_key(self) -> str:
        """`ANTHROPIC_API_KEY`, but only for the endpoint that the environment meant it for."""
        is_meant = _trimmed(environment_url() or ANTHROPIC_URL) == _trimmed(self.base_url)
        return os.environ.get("ANTHROPIC_API_KEY", "") if is_meant else ""

    @property
    def key(self) -> str:
        return (self.api_key or self.environment_key).strip()

    @property
    def host(self) -> str:
        """Its host and port. Raises `InvalidInput` if the base URL is no address."""
        return host_of(self.base_url, ANTHROPIC_URL)

    @property
    def routes_url(self) -> str:
        """The address below which its routes are, such as `messages`."""
        parts = urlsplit(self.base_url)
        return parts._replace(path=f"{_trimmed(parts.path)}/v1").geturl()

    def check(self) -> None:
        """Ask for its models, which costs nothing. Raise `ModelError` unless it lists them."""
        host, headers = self.host, {"anthropic-version": _VERSION}
        if key := checked_key(self.key):
            headers["x-api-key"] = key
        parts = urlsplit(self.routes_url)
        url = parts._replace(path=f"{parts.path}/models").geturl()
        try:
            status = httpx2.get(url, headers=headers, timeout=_TEST_SECONDS).status_code
        except (httpx2.HTTPError, httpx2.InvalidURL):
            raise ModelError(f"{host} could not be reached; check the base URL.") from None
        if status == 401:
            cause = "refused the API key" if key else "needs an API key"
            raise ModelError(f"{host} {cause} (401).")
        if status != 200:
            raise ModelError(f"{host} did not list its models ({status}); check the base URL.")


def environment_url() -> str:
    return os.environ.get("ANTHROPIC_BASE_URL", "").strip()


def _trimmed(url: str) -> str:
    return url.rstrip("/").removesuffix("/v1")
