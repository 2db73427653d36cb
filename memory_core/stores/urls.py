"""From a store's URL to its backend."""

from pathlib import Path

from memory_core.errors import InvalidInput
from memory_core.stores.base import Store
from memory_core.stores.in_memory import InMemoryStore

_IN_MEMORY = ("memory://", "sqlite://", "sqlite:///:memory:")


def open_store(url: str) -> Store:
    if url in _IN_MEMORY:
        return InMemoryStore()
    path = url.removeprefix("sqlite:///")
    if path != url and "?" in path:
        raise InvalidInput("A SQLite store's URL takes a path alone, with no options after a ?.")
    if path and path != url and "\0" not in path:
        from memory_core.stores.sqlite import open_sqlite

        return open_sqlite(Path(path).expanduser().absolute())
    # Only the scheme is repeated, since the rest of a URL may hold a password.
    scheme, separator, _ = url.partition("://")
    found = f"{scheme}://…" if separator else url
    raise InvalidInput(
        f"{found!r} is not a store that can be opened; use sqlite:///path/to/file.db or memory://."
    )
