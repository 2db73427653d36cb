"""Every error that the library raises. Each message is a sentence fit to show to a person."""


class MemoryCoreError(Exception):
    """The base of all our errors."""


class InvalidInput(MemoryCoreError, ValueError):
    """A message, id, policy spec, file or setting was refused. Nothing was stored."""


class StoreError(MemoryCoreError):
    """The store could not be opened, read or written."""


class NewerDataError(StoreError):
    """The data was written by a later release, and was left untouched."""


class ModelError(MemoryCoreError):
    """The model gave no whole reply. Nothing was stored."""


class PromptTooLarge(MemoryCoreError):
    """Even the parts of a prompt that may never be evicted exceed a limit.

    `needed` and `limit` are in `unit`, which is "tokens" or "messages".
    """

    def __init__(self, needed: int, limit: int, unit: str = "tokens") -> None:
        super().__init__(needed, limit, unit)
        self.needed = needed
        self.limit = limit
        self.unit = unit

    def __str__(self) -> str:
        return (
            f"The smallest possible prompt needs {self.needed:,} {self.unit} and the limit is "
            f"{self.limit:,}: raise max_{self.unit} to at least {self.needed}, or send or pin less."
        )
