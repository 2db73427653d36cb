"""Chat memory that can explain itself: what the model saw, what it forgot, and why."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memory_core.engine import (
        Conversation,
        Eviction,
        Hit,
        Memory,
        Profile,
        ProfileLine,
        Prompt,
        Shortening,
        Step,
        Summary,
    )
    from memory_core.errors import (
        InvalidInput,
        MemoryCoreError,
        ModelError,
        NewerDataError,
        PromptTooLarge,
        StoreError,
    )
    from memory_core.fitting import fit
    from memory_core.messages import Message
    from memory_core.models.embedders import LocalEmbedder, OpenAIEmbedder
    from memory_core.models.openai_model import OpenAIModel
    from memory_core.models.quoting_reader import quoting_reader
    from memory_core.plugins import load_plugin

__all__ = [
    "Conversation",
    "Eviction",
    "Hit",
    "InvalidInput",
    "LocalEmbedder",
    "Memory",
    "MemoryCoreError",
    "Message",
    "ModelError",
    "NewerDataError",
    "OpenAIEmbedder",
    "OpenAIModel",
    "Profile",
    "ProfileLine",
    "Prompt",
    "PromptTooLarge",
    "Shortening",
    "Step",
    "StoreError",
    "Summary",
    "fit",
    "load_plugin",
    "quoting_reader",
]

# Names load on first use, since pytest imports this package at every start, for its plugin.
_HOMES = {
    "engine": (
        "Conversation",
        "Eviction",
        "Hit",
        "Memory",
        "Profile",
        "ProfileLine",
        "Prompt",
        "Shortening",
        "Step",
        "Summary",
    ),
    "fitting": ("fit",),
    "plugins": ("load_plugin",),
    "messages": ("Message",),
    "models.embedders": ("LocalEmbedder", "OpenAIEmbedder"),
    "models.openai_model": ("OpenAIModel",),
    "models.quoting_reader": ("quoting_reader",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), "errors")
        globals()[name] = value = getattr(import_module(f"{__name__}.{home}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
