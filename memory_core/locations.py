"""Where the dashboard and the command keep their files, and how they keep them private."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_data_path

from memory_core.errors import StoreError


def data_folder() -> Path:
    """`MEMORY_LAB_HOME`, else the user's data folder. It is made if it is missing."""
    folder = Path(os.environ.get("MEMORY_LAB_HOME") or user_data_path("memory-lab", False))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"The data folder {folder} cannot be made ({error.strerror}); "
            "set MEMORY_LAB_HOME to another folder."
        ) from error
    return folder


def default_store_url() -> str:
    return os.environ.get("MEMORY_LAB_STORE") or f"sqlite:///{data_folder() / 'conversations.db'}"


def app_folder() -> Path:
    """Where `app.py` and `pages` are: inside an installed package, else in the checkout."""
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parent


def write_private(path: Path, chunks: Iterable[bytes]) -> None:
    """Write a file that only its owner can read. A failure leaves an earlier one as it was."""
    target = path.resolve()  # A link stays a link.
    descriptor, draft = tempfile.mkstemp(".part", ".memory-lab-", target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
