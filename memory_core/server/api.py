"""The FastAPI application, and its orderly shutdown."""

import logging
import os
import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI

from memory_core.errors import MemoryCoreError
from memory_core.hosting.host import Host, current_host, forget_host
from memory_core.messages import counted
from memory_core.server import conversations, openapi, proxy, sign_in, tutorial, watches
from memory_core.server.errors import MAX_BODY_BYTES, add_error_handlers
from memory_core.server.routing import EncodedPaths

_EXIT_LOST_CALLS = 1
_QUIET_SECONDS = 1

_log = logging.getLogger("memory_core")


def make_api() -> FastAPI:
    api = FastAPI(
        title="Memory Lab",
        version="1",
        description=openapi.DESCRIPTION,
        openapi_url=openapi.SPEC,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    add_error_handlers(api)
    api.add_middleware(EncodedPaths)
    for routes in (conversations, tutorial, watches, proxy, sign_in, openapi):
        api.include_router(routes.router)
    openapi.describe(api)
    return api


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """On shutdown, store the watched calls, close the store, and log what was lost.

    As the application's lifespan, it also runs under `streamlit run app.py`.
    """
    # On another thread the server is embedded, and signals and the exit status are not its own.
    owns_process = threading.current_thread() is threading.main_thread()
    # Windows has no SIGHUP, and under nohup it is ignored.
    hang_up = getattr(signal, "SIGHUP", None)
    if owns_process and hang_up and signal.getsignal(hang_up) == signal.SIG_DFL:
        signal.signal(hang_up, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        yield
    finally:  # A second Ctrl-C cancels the lifespan instead of ending it.
        if owns_process:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if not _close_host() and owns_process:
            os._exit(_EXIT_LOST_CALLS)  # uvicorn and Streamlit would both end with status 0.


def _close_host() -> bool:
    """Close the host. Return False if watched calls were lost."""
    try:
        host = current_host()
    except MemoryCoreError:  # The store never opened, so no call was admitted.
        return True
    with suppress(KeyboardInterrupt):
        _wait_for_calls(host)
    if lost := host.unstored_calls:
        why = next(filter(None, (each.trouble for each in host.all_watches())), "")
        _log.error("Lost %s that could not be stored. %s", counted(lost, "watched call"), why)
    try:
        with suppress(KeyboardInterrupt):
            host.close()
    except MemoryCoreError as error:
        _log.warning("The store could not be closed. %s", error)
    forget_host()
    return not lost


def _wait_for_calls(host: Host) -> None:
    if not all(each.flush(_QUIET_SECONDS) for each in host.all_watches()):
        waiting = counted(host.unstored_calls, "watched call")
        _log.warning("Waiting to store %s. Press Ctrl-C to give up.", waiting)
        for each in host.all_watches():
            each.drain()
