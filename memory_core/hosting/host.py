"""The process as a whole: its store, its settings, its door and its tenants' spaces."""

import logging
import threading
import time
import weakref
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from memory_core.errors import MemoryCoreError
from memory_core.hosting.auth import VISITORS, Authenticator
from memory_core.hosting.options import Options
from memory_core.hosting.settings import Settings, load_settings, save_settings
from memory_core.hosting.tenant import TenantSpace
from memory_core.hosting.visits import Visits
from memory_core.hosting.watching import Watches
from memory_core.locations import data_folder, default_store_url
from memory_core.stores import open_store

_MOST_VISITORS_IN_MEMORY = 500
_SWEEP_SECONDS = 60

_log = logging.getLogger("memory_core")


class Host:
    def __init__(self, store_url: str, folder: Path, options: Options) -> None:
        self.store_url = store_url
        self.options = options
        self.store = open_store(store_url)
        self.door = Authenticator(self.store, options)
        self.settings = load_settings(folder / "settings.json")
        if options.demo:
            self.settings = Settings(counter=self.settings.counter, tariffs=self.settings.tariffs)
        self._folder = folder
        self._visits = Visits(self.store, folder)
        self._spaces: dict[str, TenantSpace] = {}
        self._watches = weakref.WeakSet[Watches]()
        self._lock = threading.Lock()
        threading.Thread(target=_sweep_forever, args=(weakref.ref(self),), daemon=True).start()

    def space(self, tenant: str) -> TenantSpace:
        """For a tenant that the door has admitted. Only a visitor's asks anything of the store."""
        with self._lock:
            space = self._spaces.pop(tenant, None)
            try:
                if tenant.startswith(VISITORS) and self._visits.renew(tenant):
                    space = None
                space = space or TenantSpace(tenant, self.store, self._folder, self.settings)
            finally:
                if space:
                    self._spaces[tenant] = space
                    self._watches.add(space.watches)
            if self.options.demo and len(self._spaces) > _MOST_VISITORS_IN_MEMORY:
                del self._spaces[next(iter(self._spaces))]
            return space

    def change_settings(self, settings: Settings) -> None:
        """Only the operator may."""
        with self._lock:
            old, self.settings = self.settings, replace(settings)
            if settings.counter != old.counter or settings.embedding_model or old.embedding_model:
                for space in self._spaces.values():
                    space.use(self.settings)
        save_settings(settings, self._folder / "settings.json")

    def sweep(self) -> None:
        """Erase the visitors' spaces that have run out, an earlier demo's too."""
        while True:
            with self._lock:
                over = self._visits.sweep()
                for tenant in over:
                    self._spaces.pop(tenant, None)
            if not over:
                return

    def all_watches(self) -> list[Watches]:
        """Return every tenant's, and those of a dropped space that still has calls to store."""
        return list(self._watches)

    @property
    def unstored_calls(self) -> int:
        return sum(watches.unstored for watches in self.all_watches())

    def close(self) -> None:
        """Wait for summaries under way, and close the store, so that its file holds everything."""
        try:
            for space in list(self._spaces.values()):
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
    """How the command reaches `app.py`, which Streamlit then imports in the same process."""
    global _options
    _options = options


def current_host() -> Host:
    with _opening:
        return _host(default_store_url(), data_folder(), _options)


def forget_host() -> None:
    """Have `current_host` open a new one, since the last was closed."""
    with _opening:
        _host.cache_clear()


@lru_cache(maxsize=1)
def _host(store_url: str, folder: Path, options: Options) -> Host:
    return Host(store_url, folder, options)
