"""The `Host`, which holds the state of a server process, and access to the current one."""

import logging
import math
import threading
import time
import weakref
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from cachetools import LRUCache

from memory_core.errors import MemoryCoreError
from memory_core.hosting.auth import VISITORS, Authenticator
from memory_core.hosting.options import Options
from memory_core.hosting.settings import Settings, load_settings, save_settings
from memory_core.hosting.tenant import TenantSpace, Visits
from memory_core.hosting.watching import Watches
from memory_core.locations import data_folder, default_store_url
from memory_core.stores import open_store

_MAX_VISITORS_IN_MEMORY = 500
_SWEEP_SECONDS = 60

_log = logging.getLogger("memory_core")


class Host:
    """One process's store, settings, authenticator and tenant spaces, shared by pages and routes.

    It is safe to use from many threads. A background thread erases demo spaces that have expired.
    """

    def __init__(self, store_url: str, folder: Path, options: Options) -> None:
        self.store_url = store_url
        self.options = options
        self.store = open_store(store_url)
        self.auth = Authenticator(self.store, options)
        self.settings = load_settings(folder / "settings.json")
        if options.demo:
            self.settings = Settings(
                counter=self.settings.counter, price_edits=self.settings.price_edits
            )
        self._folder = folder
        self._visits = Visits(self.store, folder)
        max_spaces = _MAX_VISITORS_IN_MEMORY if options.demo else math.inf
        self._spaces = LRUCache[str, TenantSpace](max_spaces)
        self._watches = weakref.WeakSet[Watches]()
        self._lock = threading.Lock()
        threading.Thread(target=_sweep_forever, args=(weakref.ref(self),), daemon=True).start()

    def space(self, tenant: str) -> TenantSpace:
        """Return an authenticated tenant's space. Only a visitor's needs a call to the store."""
        with self._lock:
            if tenant.startswith(VISITORS) and self._visits.renew(tenant):
                self._spaces.pop(tenant, None)
            if (space := self._spaces.get(tenant)) is None:
                space = TenantSpace(tenant, self.store, self._folder, self.settings)
                self._spaces[tenant] = space
                self._watches.add(space.watches)
            return space

    def change_settings(self, settings: Settings) -> None:
        """Apply and save new settings. The caller must check that the operator asked for it."""
        with self._lock:
            old, self.settings = self.settings, replace(settings)
            if settings.counter != old.counter or settings.embedding_model or old.embedding_model:
                for space in self._spaces.values():
                    space.use(self.settings)
        save_settings(settings, self._folder / "settings.json")

    def sweep(self) -> None:
        """Erase the demo spaces that have expired, an earlier demo's too."""
        while True:
            with self._lock:
                expired = self._visits.sweep()
                for tenant in expired:
                    self._spaces.pop(tenant, None)
            if not expired:
                return

    def all_watches(self) -> list[Watches]:
        """Return every tenant's watches, and those of a dropped space with calls yet to store."""
        return list(self._watches)

    @property
    def unstored_calls(self) -> int:
        return sum(watches.unstored for watches in self.all_watches())

    def close(self) -> None:
        """Wait for summaries under way, and close the store, so that its file holds everything."""
        try:
            with self._lock:
                spaces = list(self._spaces.values())
            for space in spaces:
                space.memory.close()
        finally:
            self.store.close()


def _sweep_forever(reference: "weakref.ref[Host]") -> None:
    while host := reference():
        try:
            host.sweep()
        except MemoryCoreError as error:
            _log.warning("Expired spaces wait to be erased. %s", error)
        del host
        time.sleep(_SWEEP_SECONDS)


_options = Options()
_opening = threading.Lock()


def start_with(options: Options) -> None:
    """Set the options for `app.py`, which Streamlit then imports in the command's process."""
    global _options
    _options = options


def current_host() -> Host:
    """Return the process's host, opening one if the store, the folder or the options changed."""
    with _opening:
        return _host(default_store_url(), data_folder(), _options)


def forget_host() -> None:
    """Have `current_host` open a new one, since the last was closed."""
    with _opening:
        _host.cache_clear()


@lru_cache(maxsize=1)
def _host(store_url: str, folder: Path, options: Options) -> Host:
    return Host(store_url, folder, options)
