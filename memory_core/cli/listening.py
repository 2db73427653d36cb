"""What the dashboard and `serve` do before they listen."""

import os
import socket
from pathlib import Path
from typing import Annotated

import typer

from memory_core.cli.shared import warn_if_experimental
from memory_core.errors import InvalidInput
from memory_core.hosting.options import Options, is_loopback

Port = Annotated[
    int | None,
    typer.Option(min=1, max=65535, metavar="N", help="By default 8501, or the next free one."),
]
Address = Annotated[
    str,
    typer.Option(
        "--host", metavar="H", help="The address to listen on. Beyond loopback it needs a key."
    ),
]
Names = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="NAME", help="A further name that clients reach it by."),
]
HttpPolicy = Annotated[
    str | None,
    typer.Option("--policy", metavar="SPEC", help="For conversations that are made over HTTP."),
]
Demo = Annotated[
    bool,
    typer.Option(
        "--demo", help="Give each visitor a private space that expires, with no key or endpoint."
    ),
]
Folder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Lessons and transcripts that everybody may read."),
]

_FIRST_PORT = 8501


def prepare(url: str, port: int | None, options: Options) -> int:
    """Refuse now what would fail a request later, and give the port to listen on."""
    from memory_core.hosting.host import current_host, start_with
    from memory_core.hosting.keys import keys_in
    from memory_core.policies.spec import parse_spec

    if options.policy is not None:
        parse_spec(options.policy)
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


def address_of(host: str, port: int) -> str:
    """As somebody else would type it."""
    if host in ("0.0.0.0", "::"):
        host = _own_address()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def announce_demo(host: str, port: int) -> None:
    alone = " on this machine only; to let others in, add --host 0.0.0.0" * is_loopback(host)
    print(f"The class joins at {address_of(host, port)}{alone}", flush=True)


def _own_address() -> str:
    """That of the default route. Connecting a datagram socket sends nothing."""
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
