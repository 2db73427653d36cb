"""The commands that start a server: `memory-lab` itself, for the dashboard, and `serve`.

Every command imports this module, so the servers' own modules are imported only when one starts.
"""

import os
import socket
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from memory_core.cli.shared import Plugins, StoreUrl, option, store_url, warn_if_experimental
from memory_core.errors import InvalidInput
from memory_core.hosting.options import LOOPBACK, Options, is_loopback
from memory_core.locations import app_folder

Port = Annotated[
    int | None, option("--port", "N", "By default 8501, or the next free one.", min=1, max=65535)
]
Address = Annotated[
    str,
    option("--host", "H", "The address to listen on. Beyond loopback it needs a key or --demo."),
]
Names = Annotated[
    list[str] | None, option("--allow-host", "NAME", "A further name that clients reach it by.")
]
HttpPolicy = Annotated[
    str | None, option("--policy", "SPEC", "For conversations that are made over HTTP.")
]
Demo = Annotated[
    bool,
    typer.Option(
        "--demo", help="Give each visitor a private space that expires, with no key or endpoint."
    ),
]
Folder = Annotated[
    Path | None, option("--folder", "DIR", "Lessons and transcripts that everybody may read.")
]

_FIRST_PORT = 8501
_DEMO_UPLOAD_MB = 20
_GRACE_SECONDS = 5


def dashboard(
    context: typer.Context,
    port: Port = None,
    host: Address = LOOPBACK,
    store: StoreUrl = None,
    policy: HttpPolicy = None,
    allow_host: Names = None,
    demo: Demo = False,
    folder: Folder = None,
    version: Annotated[bool, typer.Option("--version", help="Print it, and stop.")] = False,
    plugins: Plugins = None,
) -> None:
    """See and test LLM chat memory. With no command, this starts the dashboard.

    \b
    memory-lab
    memory-lab compare chat.json
    memory-lab replay chat.json --policy window:max_tokens=2000
    """
    if version:
        from importlib import metadata

        print(f"Memory Lab {metadata.version('memory-lab')}")
        raise typer.Exit
    if context.invoked_subcommand:
        return
    options = Options(host, tuple(allow_host or ()), policy, demo, folder)
    port = _prepare(store_url(context, store), port, options)
    # Our middleware checks Host. Without an address to show, Streamlit asks an outside service.
    shown = urlsplit(_address_of(host, port)).hostname
    flags = [f"--server.address={host}", f"--server.port={port}", "--server.allowedHosts=*"]
    flags.append(f"--browser.serverAddress={shown}")
    if demo:
        flags.append(f"--server.maxUploadSize={_DEMO_UPLOAD_MB}")
        announce_demo(host, port)

    from memory_core.ui.common.streamlit_internals import run_app

    run_app(app_folder() / "app.py", flags)


def serve(
    context: typer.Context,
    port: Port = None,
    host: Address = LOOPBACK,
    store: StoreUrl = None,
    policy: HttpPolicy = None,
    allow_host: Names = None,
    demo: Demo = False,
    plugins: Plugins = None,
) -> None:
    """Serve the HTTP routes and the watch proxy, without the dashboard."""
    root = context.find_root().params  # The same flags count before the command's name.
    host = root["host"] if host == LOOPBACK else host
    names = (*(root["allow_host"] or ()), *(allow_host or ()))
    options = Options(host, names, policy or root["policy"], demo or root["demo"])
    port = _prepare(store_url(context, store), port or root["port"], options)

    import uvicorn

    from memory_core.server import AccessMiddleware

    if options.demo:
        announce_demo(host, port)
    print(f"The routes are described at {_address_of(host, port)}/api/docs", flush=True)
    uvicorn.run(
        AccessMiddleware(),
        host=host,
        port=port,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )


def _prepare(url: str, port: int | None, options: Options) -> int:
    """Refuse now what would fail a request later, and give the port to listen on."""
    from memory_core.engine import refuse_without_future
    from memory_core.hosting.host import current_host, start_with
    from memory_core.hosting.keys import keys_in
    from memory_core.policies.spec import parse_spec

    if options.policy is not None:
        refuse_without_future(parse_spec(options.policy))
    if options.folder and not options.folder.is_dir():
        raise InvalidInput(f"--folder takes a folder, and {options.folder} is none.")
    os.environ["MEMORY_LAB_STORE"] = url
    start_with(options._replace(folder=options.folder and options.folder.resolve()))
    host = current_host()
    warn_if_experimental(url)
    if host.settings.use_endpoint:
        host.settings.endpoint  # noqa: B018 - It refuses a bad URL or key.
    if options.is_exposed and not (options.demo or keys_in(host.store)):
        cause = "--allow-host" if options.names else f"Listening on {options.address}"
        raise InvalidInput(
            f"{cause} would open every conversation to the network; first make a key with "
            "memory-lab keys add TENANT, or pass --demo for a class."
        )
    return _free_port(options.address, port)


def _address_of(host: str, port: int) -> str:
    """Return the URL that somebody else would type to reach the server."""
    if host in ("0.0.0.0", "::"):
        host = _own_address()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def announce_demo(host: str, port: int) -> None:
    hint = " on this machine only; to let others in, add --host 0.0.0.0"
    print(
        f"The class joins at {_address_of(host, port)}{hint if is_loopback(host) else ''}",
        flush=True,
    )


def _own_address() -> str:
    """Return the address of the default route. Connecting a datagram socket sends nothing."""
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect(("192.0.2.1", 9))
            return str(probe.getsockname()[0])
    except OSError:
        return socket.gethostname()


def _free_port(host: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    cause = ""
    for port in [wanted] if wanted else range(_FIRST_PORT, _FIRST_PORT + 100):
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
        else:
            return port
    place = f"port {wanted} of {host}" if wanted else host
    raise InvalidInput(f"Cannot listen on {place} ({cause}); choose another --port or --host.")
