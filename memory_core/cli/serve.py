import typer

from memory_core.cli import listening
from memory_core.cli.shared import StoreUrl, store_url
from memory_core.hosting.options import LOOPBACK, Options

_GRACE_SECONDS = 5


def serve(
    context: typer.Context,
    port: listening.Port = None,
    host: listening.Address = LOOPBACK,
    store: StoreUrl = None,
    policy: listening.HttpPolicy = None,
    allow_host: listening.Names = None,
    demo: listening.Demo = False,
) -> None:
    """Serve the HTTP routes and the watch proxy, without the dashboard."""
    root = context.find_root().params  # The same flags count before the command's name.
    host = root["host"] if host == LOOPBACK else host
    names = (*(root["allow_host"] or ()), *(allow_host or ()))
    options = Options(host, names, policy or root["policy"], demo or root["demo"])
    port = listening.prepare(store_url(context, store), port or root["port"], options)

    import uvicorn

    from memory_core.server import Gate

    if options.demo:
        listening.announce_demo(host, port)
    print(f"The routes are described at {listening.address_of(host, port)}/api/docs", flush=True)
    uvicorn.run(
        Gate(),
        host=host,
        port=port,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
