"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio import to_thread
from fastapi import FastAPI

from memory_core.errors import MemoryCoreError
from memory_core.hosting.host import current_host
from memory_core.server import proxy, watches
from memory_core.server.refusals import answer_errors


def make_api() -> FastAPI:
    api = FastAPI(
        title="Memory Lab",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    answer_errors(api)
    api.include_router(watches.router)
    api.include_router(proxy.router)
    return api


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    yield
    with suppress(MemoryCoreError):
        await to_thread.run_sync(lambda: current_host().finish())
