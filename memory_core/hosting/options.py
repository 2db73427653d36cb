"""What the operator chose in starting the process. Nothing that arrives later can change it."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path
from typing import NamedTuple

LOOPBACK = "127.0.0.1"


class Options(NamedTuple):
    address: str = LOOPBACK
    """Where it listens."""
    names: tuple[str, ...] = ()
    """Further names that a request's `Host` may have."""
    policy: str | None = None
    """For conversations that are made over HTTP."""
    demo: bool = False
    folder: Path | None = None
    """The teacher's lessons and transcripts, which all may read."""

    @property
    def is_exposed(self) -> bool:
        """A further name means a reverse proxy, whose callers all seem to be on this machine."""
        return bool(self.names) or not is_loopback(self.address)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host)
        mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
        return (mapped or address).is_loopback
    return host.lower() == "localhost"
