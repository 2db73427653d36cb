"""Every use in Python of something that is not in Streamlit's public API.

Any release of Streamlit may change these. Before allowing a new one in `requirements.txt`, run
`tests/pages/test_streamlit_internals.py` and `tests/browser` against it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamlit import net_util
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime import memory_media_file_storage
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx

Container = DeltaGenerator
"""The type of what `st.container()` and `st.empty()` return."""

MakeFile = Callable[[], Any]

_add_deferred = MediaFileManager.add_deferred


def run_app(script: Path, flags: Sequence[str]) -> None:
    """Do what `streamlit run` does, in this process, until the server is stopped."""
    from streamlit.web import cli

    arguments = ["run", str(script), *flags]
    # Ctrl-C is how a server ends. Going round `cli.main` spares the user its "Aborted!".
    with suppress(KeyboardInterrupt), cli.main.make_context("streamlit", arguments) as context:
        cli.main.invoke(context)


def block_external_ip_lookup() -> None:
    """Stop Streamlit asking an outside service for this machine's address on a foreign Origin."""
    _replace(net_util, "get_external_ip", lambda: None)


def set_media_file_namer(name_file: Callable[[bytes, str, str | None], str]) -> None:
    """Have `name_file(data, mimetype, filename)` give the id in each served file's URL."""
    _replace(memory_media_file_storage, "_calculate_file_id", name_file)


def wrap_deferred_downloads(wrap: Callable[[MakeFile], MakeFile]) -> None:
    """Pass each function that makes a download at the click through `wrap`, as it is drawn."""

    def add_deferred(self: MediaFileManager, make: MakeFile, *more: Any, **options: Any) -> str:
        return _add_deferred(self, wrap(make), *more, **options)

    _replace(MediaFileManager, "add_deferred", add_deferred)


def session_id() -> str | None:
    """Return the id of the browser session that this thread runs a page for, if it runs one."""
    context = get_script_run_ctx(suppress_warning=True)
    return context.session_id if context else None


def release_upload(file_id: str) -> None:
    """Drop Streamlit's own copy of an upload, which it would keep until the session ends."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)


def _replace(owner: object, name: str, replacement: object) -> None:
    """Replace a function of Streamlit's. Plain assignment would succeed even if it were gone."""
    if not hasattr(owner, name):
        raise RuntimeError(f"This Streamlit has no {name}; install the one in requirements.txt.")
    setattr(owner, name, replacement)
