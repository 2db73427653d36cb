"""Keeps details of the server from every guest but the operator."""

import logging
import os
from pathlib import Path

from memory_core.errors import MemoryCoreError, NewerDataError, StoreError
from memory_core.hosting.auth import Guest
from memory_core.hosting.host import current_host
from memory_core.locations import data_folder

_STORE_IS_DOWN = "The store does not answer just now. If that lasts, tell whoever runs this server."

_log = logging.getLogger("memory_core")


def redact_error(error: MemoryCoreError, guest: Guest) -> str:
    """Return an error's message. Only the operator's names the store's address or a folder."""
    if guest.is_operator:
        return str(error)
    if isinstance(error, NewerDataError):
        return "That was written by a newer release of Memory Lab than this server's."
    if isinstance(error, StoreError):
        _log.warning("A page failed. %s", error)
        return _STORE_IS_DOWN
    sentence = str(error)
    for folder in (current_host().options.folder, data_folder(), Path.home()):
        if folder and folder.name:
            sentence = sentence.replace(f"{folder}{os.sep}", "")
    return sentence


def read_only_notice(is_demo: bool) -> str:
    if is_demo:
        return "This is a demo: the quoting reader answers, and the settings are read-only."
    return (
        "This server is shared, so its settings are read-only. The operator sets the model by "
        "starting it with OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL."
    )
