"""The FastAPI application."""

from fastapi import FastAPI

from memory_core.server import openapi, proxy, reads, tutorial, watches, writes
from memory_core.server.errors import answer_errors
from memory_core.server.paths import EncodedPaths
from memory_core.server.shutdown import lifespan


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
