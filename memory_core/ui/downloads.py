"""Makes every file that Streamlit serves, be it a download or an image, its own tenant's.

Streamlit names a file by a fingerprint of its content, and serves it to whoever asks. Here the
name is signed for the tenant whose page made the file, and the gate checks that signature. So if
Streamlit ever named files another way, they would be served to nobody rather than to everybody.
"""

import hashlib
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from streamlit.runtime import memory_media_file_storage
from streamlit.runtime.media_file_manager import MediaFileManager

from memory_core.hosting.host import current_host
from memory_core.ui.admission import ticket

_add_deferred = MediaFileManager.add_deferred
_deferred_for = ContextVar[str | None]("deferred_for", default=None)


def sign_file_addresses() -> None:
    """Apply this to all pages. Streamlit has no hook for it, so two of its functions give way."""
    memory_media_file_storage._calculate_file_id = _signed_id
    MediaFileManager.add_deferred = _add_for_this_tenant  # type: ignore[method-assign]


def _signed_id(data: bytes, mimetype: str, filename: str | None = None) -> str:
    # Of all the bytes: Streamlit samples a large file, and so takes two exports for the same one.
    digest = hashlib.sha256(ascii((mimetype, filename)).encode())
    digest.update(data)
    tenant = _deferred_for.get() or ticket().guest.tenant
    return current_host().door.sign_file(digest.hexdigest()[:32], tenant)


def _add_for_this_tenant(
    self: MediaFileManager, data_callable: Callable[[], Any], *more: Any, **options: Any
) -> str:
    """Have a file that is made only at the click, outside the session, belong to this tenant."""
    held = ticket()

    def make() -> Any:
        # Streamlit names the file next, in this same context, which it then discards.
        _deferred_for.set(held.guest.tenant)
        return held.carried(data_callable)()

    return _add_deferred(self, make, *more, **options)
