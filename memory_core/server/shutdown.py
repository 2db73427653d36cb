"""End the process in order: store the watched calls, close the store, and say what was lost.

It is the application's lifespan, so that it also runs under `streamlit run app.py`.
"""

import logging
import os
import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from memory_core.errors import MemoryCoreError
from memory_core.hosting.host import Host, current_host, forget_host
from memory_core.messages import counted

_LOST_CALLS = 1
_QUIET_SECONDS = 1

_log = logging.getLogger("memory_core")


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    # On another thread the server is a guest, and signals and the exit status are not its own.
    owns_process = threading.current_thread() is threading.main_thread()
    # Windows has no SIGHUP, and under nohup it is ignored.
    if (
        owns_process
        and hasattr(signal, "SIGHUP")
        and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL
    ):
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        yield
    finally:  # A second Ctrl-C cancels the lifespan instead of ending it.
        if owns_process:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if not _finish() and owns_process:
            os._exit(_LOST_CALLS)  # uvicorn and Streamlit would both end with status 0.


def _finish() -> bool:
    """Close the host. Return False if watched calls were lost."""
    try:
        host = current_host()
    except MemoryCoreError:  # The store never opened, so no call was admitted.
        return True
    with suppress(KeyboardInterrupt):
        _wait_for_calls(host)
    if lost := host.unstored_calls:
        why = next(filter(None, (watches.trouble for watches in host.all_watches())), "")
        _log.error("Lost %s that could not be stored. %s", counted(lost, "watched call"), why)
    try:
        with suppress(KeyboardInterrupt):
            host.close()
    except MemoryCoreError as error:
        _log.warning("The store could not be closed. %s", error)
    forget_host()
    return not lost


def _wait_for_calls(host: Host) -> None:
    if not all(watches.flush(_QUIET_SECONDS) for watches in host.all_watches()):
        waiting = counted(host.unstored_calls, "watched call")
        _log.warning("Waiting to store %s. Press Ctrl-C to give up.", waiting)
        for watches in host.all_watches():
            watches.drain()
