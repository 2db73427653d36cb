"""What a route may know of who is calling. The gate has already admitted them."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from memory_core.hosting.door import Guest
from memory_core.hosting.host import Host
from memory_core.hosting.space import Space


class Admitted(NamedTuple):
    host: Host
    guest: Guest
    space: Space
    """The only way to a conversation."""


def admitted(request: Request) -> Admitted:
    host, guest = request.scope["memory_lab"]
    return Admitted(host, guest, host.space(guest.tenant))


Caller = Annotated[Admitted, Depends(admitted)]
