"""Stores: where the logs are kept. Each backend is imported only when a URL names it."""

from memory_core.stores.base import Entry, Head, Key, Store
from memory_core.stores.in_memory import InMemoryStore
from memory_core.stores.urls import open_store

__all__ = ["Entry", "Head", "InMemoryStore", "Key", "Store", "open_store"]
