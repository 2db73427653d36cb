"""What a route may know of who is calling. The gate has already admitted them."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from memory_core.hosting.auth import Guest
from memory_core.hosting.host import Host
from memory_core.hosting.tenant import TenantSpace

ENTERED = "memory_lab"
"""Where the gate leaves the host and the guest in a request's scope."""


class Admitted(NamedTuple):
    host: Host
    guest: Guest
    space: TenantSpace
    """The only way to a conversation."""


def admitted(request: Request) -> Admitted:
    host, guest = request.scope[ENTERED]
    return Admitted(host, guest, host.space(guest.tenant))


Caller = Annotated[Admitted, Depends(admitted)]
