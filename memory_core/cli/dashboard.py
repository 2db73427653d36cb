from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

import typer

from memory_core.cli import listening
from memory_core.cli.shared import StoreUrl, store_url
from memory_core.hosting.options import LOOPBACK, Options
from memory_core.locations import app_folder

_DEMO_UPLOAD_MB = 20


def dashboard(
    context: typer.Context,
    port: listening.Port = None,
    host: listening.Address = LOOPBACK,
    store: StoreUrl = None,
    policy: listening.HttpPolicy = None,
    allow_host: listening.Names = None,
    demo: listening.Demo = False,
    folder: listening.Folder = None,
    version: Annotated[bool, typer.Option("--version", help="Print it, and stop.")] = False,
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
    port = listening.prepare(store_url(context, store), port, options)
    # The gate checks every Host. Without an address to show, Streamlit asks an outside service.
    shown = urlsplit(listening.address_of(host, port)).hostname
    flags = [f"--server.address={host}", f"--server.port={port}", "--server.allowedHosts=*"]
    flags.append(f"--browser.serverAddress={shown}")
    if demo:
        flags.append(f"--server.maxUploadSize={_DEMO_UPLOAD_MB}")
        listening.announce_demo(host, port)

    from streamlit.web import cli

    arguments = ["run", str(app_folder() / "app.py"), *flags]
    # Ctrl-C is how a server ends. Going round `cli.main` spares the user its "Aborted!".
    with suppress(KeyboardInterrupt), cli.main.make_context("streamlit", arguments) as streamlit:
        cli.main.invoke(streamlit)
