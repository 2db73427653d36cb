"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio import to_thread
from fastapi import FastAPI

from memory_core.errors import MemoryCoreError
from memory_core.hosting.host import current_host
from memory_core.server import openapi, proxy, reads, tutorial, watches, writes
from memory_core.server.paths import EncodedPaths
from memory_core.server.refusals import answer_errors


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
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    answer_errors(api)
    api.add_middleware(EncodedPaths)
    for routes in (writes, reads, tutorial, watches, proxy, openapi):
        api.include_router(routes.router)
    openapi.describe(api)
    return api


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    yield
    with suppress(MemoryCoreError):
        await to_thread.run_sync(lambda: current_host().finish())
