"""The server's start-up options, which no request can change."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path
from typing import NamedTuple

LOOPBACK = "127.0.0.1"


class Options(NamedTuple):
    address: str = LOOPBACK
    """The address to listen on."""
    names: tuple[str, ...] = ()
    """Further names that a request's `Host` may have."""
    policy: str | None = None
    """The default policy for conversations that are created over HTTP."""
    demo: bool = False
    folder: Path | None = None
    """The teacher's lessons and transcripts, which all may read."""

    @property
    def is_exposed(self) -> bool:
        """Whether other machines can reach the server.

        A further name means a reverse proxy, whose callers all seem to be on this machine.
        """
        return bool(self.names) or not is_loopback(self.address)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host)
        mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
        return (mapped or address).is_loopback
    return host.lower() == "localhost"
