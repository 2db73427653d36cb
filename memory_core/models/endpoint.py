"""A named model behind an OpenAI-compatible API: its client, and its failures in plain words."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlsplit

from memory_core.errors import InvalidInput, MemoryCoreError, ModelError
from memory_core.messages import excerpt
from memory_core.models.key_masking import KeyMask

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI_URL = "https://api.openai.com/v1"

_TOO_LONG = re.compile(r"context[_ ](length|size|window)|prompt is too long", re.IGNORECASE)
_SECRET_NAME = re.compile("key|token|secret|sig", re.IGNORECASE)


class Endpoint:
    """The base of chat models and embedders at an OpenAI-compatible API.

    It makes the client on first use, never retries a call, and turns each failure into a
    `ModelError` that gives the cause and holds no key.
    """

    _EXAMPLE_NAME = "gpt-4o-mini"

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InvalidInput(f"A model needs a name, such as {self._EXAMPLE_NAME}, not {name!r}.")
        self.name = name
        self.base_url = base_url or default_base_url()
        self.host = host_of(self.base_url)
        key = os.environ.get("OPENAI_API_KEY", "") if api_key is None else api_key
        self._key = checked_key(key.strip())
        self._timeout = timeout
        self._mask = credentials_mask(self._key, self.base_url)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r} at {self.host})"

    @cached_property
    def _client(self) -> "OpenAI":
        if not self._key and self.host == host_of(OPENAI_URL):
            raise ModelError("OpenAI needs an API key; set OPENAI_API_KEY, or give one.")
        from openai import OpenAI

        # Local servers need no key, but the client insists on one.
        key = self._key or "none"
        return OpenAI(base_url=self.base_url, api_key=key, timeout=self._timeout, max_retries=0)

    @contextmanager
    def _plain_errors(self, midstream: bool = False) -> Iterator[None]:
        try:
            yield
        except MemoryCoreError:
            raise
        except Exception as error:
            # The cause is dropped, since an endpoint's answer may repeat the key.
            raise ModelError(self._explain(error, midstream)) from None

    def _explain(self, error: Exception, midstream: bool) -> str:
        import openai

        place = self.host
        # While streaming, the transport's own errors come through unwrapped.
        if "Timeout" in type(error).__name__:
            return f"{place} was silent for {self._timeout:g} seconds, and timed out; try again."
        if isinstance(error, openai.APIConnectionError) and not midstream:
            return f"{place} could not be reached; check that it is running, and the base URL."
        if not isinstance(error, openai.APIError) or isinstance(error, openai.APIConnectionError):
            unreadable = f"{place} did not answer as an OpenAI-compatible API; check the base URL."
            return self._broke_off() if midstream else unreadable

        body = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = str(body or error.message)
        said = said.replace(self._key, "[key]") if self._key else said
        said = excerpt(self._mask.text(said), 240)
        status = getattr(error, "status_code", 0)
        if status == 401:
            return f"{place} refused the API key (401); check the key."
        if status == 429:
            return f'{place} is rate limiting, or the quota is used up (429): "{said}"'
        if _TOO_LONG.search(f"{error.code} {error.type} {said}"):
            return f'{self._too_long()} {place} said: "{said}"'
        if status == 404:
            return f'{place} has no model {self.name}, or the base URL is wrong (404): "{said}"'
        if status >= 500:
            return f'{place} had a server error ({status}); try again. It said: "{said}"'
        if status:
            return f'{place} rejected the request ({status}): "{said}"{self._remedy(said)}'
        return f'{place} failed in the middle of the reply: "{said}"'

    def _remedy(self, said: str) -> str:
        """Return advice on a rejected request, after a space, if there is any."""
        return ""

    def _too_long(self) -> str:
        return f"The text is too long for {self.name}."

    def _broke_off(self) -> str:
        return f"The reply from {self.host} broke off before its end; try again."


def default_base_url() -> str:
    return os.environ.get("OPENAI_BASE_URL") or OPENAI_URL


def checked_key(key: str) -> str:
    """Return an API key, or raise `InvalidInput` if a header cannot carry it."""
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("The API key holds a character that no key has; paste it again.")
    return key


def credentials_mask(key: str, base_url: str) -> KeyMask:
    """Make the mask for an endpoint's key, and for any password or key in its address."""
    parts = urlsplit(base_url)
    in_query = [value for name, value in parse_qsl(parts.query) if _SECRET_NAME.search(name)]
    return KeyMask([key, unquote(parts.password or ""), *in_query])


def host_of(base_url: str, example: str = "http://localhost:11434/v1") -> str:
    """Return a URL's host and port, without any password that it holds."""
    with suppress(ValueError):
        parts = urlsplit(base_url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    raise InvalidInput(f"The base URL must be an http:// or https:// address, such as {example}.")
