"""Keeping other sites' pages out: a browser says truly where a request is from and to."""

import socket
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from memory_core.hosting.options import Options, is_loopback
from memory_core.messages import excerpt


def foreign(headers: Headers, options: Options, is_exposed: bool, may_link: bool) -> str | None:
    """Why the request is refused, if it is. With `may_link`, another site may link to it."""
    host = headers.get("host", "")
    if not _is_ours(_name_in(host), options, is_exposed):
        return (
            f"The Host {excerpt(host, 80)!r} is not this server's. If it is a name of this "
            "machine, start the server with --allow-host NAME."
        )
    origin = headers.get("origin")
    if origin is not None and origin.lower() not in (
        f"http://{host.lower()}",
        f"https://{host.lower()}",
    ):
        return f"The Origin {excerpt(origin, 80)!r} is another site, whose pages may not call this."
    # An image or a link carries no Origin.
    is_link = may_link and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link:
        return "The request comes from another site's page, which may not call this server."
    return None


def _name_in(host: str) -> str:
    try:
        parts = urlsplit(f"//{host}")
        is_plain = parts.netloc == host and "@" not in host and parts.port != 0
    except ValueError:
        return ""
    return (parts.hostname or "") * is_plain


def _is_ours(name: str, options: Options, is_exposed: bool) -> bool:
    if is_loopback(name) or name in map(str.lower, options.names):
        return True
    if not is_exposed:
        return False
    try:
        ip_address(name)  # Only a name can be made to point here by its owner.
    except ValueError:
        own = socket.gethostname().lower()
        return name in (options.address.lower(), own, f"{own}.local")
    return True
