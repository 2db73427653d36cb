"""What all the browser sessions of one dashboard share."""

from pathlib import Path

import streamlit as st

from memory_core.engine.memory import Memory
from memory_core.hosting.settings import Settings, load_settings, save_settings
from memory_core.locations import data_folder, default_store_url
from memory_core.stores import open_store
from memory_core.ui.checks.board import forget_recordings
from memory_core.ui.compare.sources import forget_studies
from memory_core.ui.inspect.sources import forget_timelines
from memory_core.ui.replies import Replies


class Workspace:
    def __init__(self, store_url: str, folder: Path) -> None:
        self.store_url = store_url
        self.store = open_store(store_url)
        self._settings_path = folder / "settings.json"
        self.settings = load_settings(self._settings_path)
        self.memory = self._open(self.settings)
        self.replies = Replies()

    def change_settings(self, settings: Settings) -> None:
        embeds_remotely = settings.embedding_model or self.settings.embedding_model
        if settings.counter != self.settings.counter or embeds_remotely:
            self.memory = self._open(settings)
        self.settings = settings
        save_settings(settings, self._settings_path)

    def delete(self, id: str) -> None:
        """Erase a conversation, and whatever the dashboard still holds of it."""
        self.replies.stop(id)
        self.replies.dismiss(id)
        self.memory.conversation(id).delete()
        forget_timelines()
        forget_studies()
        forget_recordings()

    def _open(self, settings: Settings) -> Memory:
        return Memory(self.store, counter=settings.counter, embedder=settings.embedder)


def workspace() -> Workspace:
    return _workspace(default_store_url(), data_folder())


@st.cache_resource(show_spinner=False)
def _workspace(store_url: str, folder: Path) -> Workspace:
    return Workspace(store_url, folder)
