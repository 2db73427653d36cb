"""What the Settings page sets. API keys stay in this process, and are never written."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from memory_core.analysis.compare.catalogue import STAND_INS
from memory_core.analysis.compare.tariffs import EDITABLE, PriceEdits, check_edit
from memory_core.counting import DEFAULT_COUNTER, ENCODINGS
from memory_core.errors import InvalidInput, StoreError
from memory_core.hosting.anthropic_endpoint import ANTHROPIC_URL, AnthropicEndpoint, environment_url
from memory_core.locations import write_private
from memory_core.models.embedders import LocalEmbedder, OpenAIEmbedder
from memory_core.models.endpoint import OPENAI_URL, default_base_url
from memory_core.models.openai_model import OpenAIModel, read_parameters
from memory_core.models.quoting_reader import quoting_reader
from memory_core.models.reply import Model

PRESETS = {
    "OpenAI": OPENAI_URL,
    "Ollama": "http://localhost:11434/v1",
    "LM Studio": "http://localhost:1234/v1",
    "llama.cpp": "http://localhost:8080/v1",
}
QUOTING_READER = "Quoting reader"

_DEFAULT_MODEL = "gpt-4o-mini"
_SAVED = {
    "base_url": str,
    "model_name": str,
    "timeout": int,
    "counter": str,
    "embedding_model": str,
    "parameters": str,
    "had_key": bool,
}
# A file may have prices under a vendor's name, in full. These values there are not the user's.
_UNEDITED = {
    "OpenAI": dict(zip(EDITABLE, (1.25, 10, 0.1, 1, 1024, 5), strict=True)),
    "Anthropic": dict(zip(EDITABLE, (3, 15, 0.1, 1.25, 1024, 5), strict=True)),
}


@dataclass(frozen=True)
class Settings:
    """The operator's choice of endpoint, models, token counter and prices."""

    use_endpoint: bool = False
    base_url: str = OPENAI_URL
    model_name: str = ""
    api_key: str = field(default="", repr=False)
    """The key as typed on the page. It is sent only to `base_url`."""
    timeout: int = 60
    counter: str = DEFAULT_COUNTER
    embedding_model: str = ""
    """The endpoint's embedding model. If empty, or the endpoint is off, the local one is used."""
    price_edits: PriceEdits = ()
    parameters: str = ""
    """Further request parameters for `base_url`, as the JSON object that was typed."""
    had_key: bool = False
    """Whether `base_url` was last connected with a typed key, which a restart forgets."""
    anthropic: AnthropicEndpoint = field(default_factory=AnthropicEndpoint)

    @property
    def environment_key(self) -> str:
        """`OPENAI_API_KEY`, but only for the endpoint that the environment meant it for."""
        is_meant = default_base_url().rstrip("/") == self.base_url.rstrip("/")
        return os.environ.get("OPENAI_API_KEY", "") if is_meant else ""

    @property
    def key(self) -> str:
        """The API key to send, stripped, since one read from a file often ends in a line break."""
        return (self.api_key or self.environment_key).strip()

    @property
    def lacks_key(self) -> bool:
        """Whether a model was connected with a key that has since been forgotten."""
        needs_key = self.had_key or self.base_url == OPENAI_URL
        return bool(self.model_name) and needs_key and not self.key

    @cached_property
    def endpoint(self) -> OpenAIModel:
        # An empty address must be refused, not taken for the default, which would get the key.
        name, url = self.model_name or _DEFAULT_MODEL, self.base_url or "missing"
        parameters = read_parameters(self.parameters, "The field Request parameters")
        return OpenAIModel(name, url, self.key, timeout=self.timeout, extra_body=parameters)

    @cached_property
    def embedder(self) -> LocalEmbedder | OpenAIEmbedder:
        if not (self.use_endpoint and self.embedding_model):
            return LocalEmbedder(download=False)
        return OpenAIEmbedder(self.embedding_model, self.base_url, self.key, timeout=self.timeout)

    @property
    def model(self) -> Model:
        return self.endpoint if self.use_endpoint else quoting_reader


def load_settings(path: Path) -> Settings:
    """Read the saved settings, and apply the environment's. Only that switches an endpoint on."""
    try:
        saved = dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        saved = {}
    usable: dict[str, Any] = {k: v for k, v in saved.items() if type(v) is _SAVED.get(k)}
    settings = Settings(**usable, price_edits=_price_edits(saved.get("prices")))
    if settings.counter not in ENCODINGS:
        settings = replace(settings, counter=DEFAULT_COUNTER)
    if os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL"):
        if (url := default_base_url()) != settings.base_url:  # The saved names are another's.
            settings = Settings(
                base_url=url,
                timeout=settings.timeout,
                counter=settings.counter,
                price_edits=settings.price_edits,
            )
        name = os.environ.get("OPENAI_MODEL") or settings.model_name or _DEFAULT_MODEL
        settings = replace(settings, use_endpoint=True, model_name=name)
    return replace(settings, anthropic=_anthropic_endpoint(saved.get("anthropic_base_url")))


def _anthropic_endpoint(saved_url: Any) -> AnthropicEndpoint:
    """Switch it on only for an address. A key alone is in many shells for other programs' sake."""
    if url := environment_url():
        return AnthropicEndpoint(True, url)
    return AnthropicEndpoint(False, saved_url if type(saved_url) is str else ANTHROPIC_URL)


def _price_edits(saved: Any) -> PriceEdits:
    """Read the edits of each model's prices, and pass over any that cannot be used."""
    edits: list[tuple[str, str, float]] = []
    for name, values in saved.items() if isinstance(saved, dict) else ():
        for key, value in values.items() if isinstance(values, dict) else ():
            if key in EDITABLE and value != _UNEDITED.get(name, {}).get(key):
                with suppress(InvalidInput):
                    check_edit(key, value)
                    edits.append((STAND_INS.get(name.lower()) or name, key, value))
    return tuple(edits)


def _may_hold_password(url: str) -> bool:
    return "@" in url or "?" in url


def save_settings(settings: Settings, path: Path) -> None:
    """Write the settings, without an API key or an address that may hold a password."""
    saved = {key: getattr(settings, key) for key in _SAVED}
    saved["prices"] = {}
    for model, key, value in settings.price_edits:
        saved["prices"].setdefault(model, {})[key] = value
    if not _may_hold_password(settings.anthropic.base_url):
        saved["anthropic_base_url"] = settings.anthropic.base_url
    if _may_hold_password(settings.base_url):
        for key in ("base_url", "model_name", "embedding_model", "parameters", "had_key"):
            del saved[key]
    try:
        write_private(path, [json.dumps(saved, indent=2).encode()])
    except OSError as error:
        raise StoreError(
            f"The settings apply now, but {path} cannot be written: {error.strerror}."
        ) from error
