"""Parses a store's URL, and separates Memory Lab's options from the driver's."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from memory_core.errors import InvalidInput

DEFAULT_PREFIX = "memory_"
OR_ALLOW_LOSS = "or add ?allow_data_loss=true to the URL"
"""Ends the advice for a server that is set to lose what it has acknowledged."""

_OUR_OPTIONS = ("prefix", "create", "allow_data_loss")
_PREFIX = re.compile(r"[a-z][a-z0-9_]{0,15}")
_UNESCAPED = re.compile(r"[#\[\]\s]|%(?![0-9A-Fa-f]{2})")
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    """A parsed store URL. Its `repr` and `display_url` never hold a password."""

    scheme: str
    url: str = field(repr=False)
    """The URL to give the driver, without Memory Lab's own options."""
    display_url: str
    """The URL without the user, the password and the options."""
    prefix: str = DEFAULT_PREFIX
    """Begins every table, key and label. Safe to put in any statement as it is."""
    creates: bool = True
    """Whether a missing schema is set up."""
    host: str = ""
    port: int | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    database: str = ""
    options: dict[str, str] = field(default_factory=dict, repr=False)
    """The options to pass on to the driver."""
    allows_data_loss: bool = False
    """Whether to write to a server that reports that it may lose what it has acknowledged."""

    @property
    def where(self) -> str:
        """The subject of an error message about this store."""
        return f"The store {self.display_url}"

    def redact(self, text: str) -> str:
        """Remove the URL's secrets from a driver's message, which may repeat them."""
        secrets = {self.password or "", urlsplit(self.url).password or "" if self.host else ""}
        secrets |= {value for key, value in self.options.items() if _SECRET_OPTION.search(key)}
        text = text.replace(self.url, self.display_url)
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def read_address(url: str) -> Address:
    """Parse a store's URL. No error repeats the URL, since it may hold a password."""
    scheme, _, rest = url.partition("://")
    scheme, (place, _, query) = scheme.lower(), rest.partition("?")
    pairs = [pair for pair in query.split("&") if pair]
    theirs = "&".join(x for x in pairs if x.partition("=")[0] not in _OUR_OPTIONS)
    options = dict(parse_qsl(query, keep_blank_values=True))
    prefix = options.pop("prefix", DEFAULT_PREFIX)
    if not _PREFIX.fullmatch(prefix):
        raise InvalidInput(
            "A store's prefix is up to 16 small letters, digits and underscores, and begins with a "
            "letter, as in ?prefix=support_."
        )
    creates = _take_flag(options, "create", default=True)
    allows_data_loss = _take_flag(options, "allow_data_loss", default=False)
    bare = f"{scheme}://{place}?{theirs}" if theirs else f"{scheme}://{place}"
    if scheme == "sqlite":
        path = place.removeprefix("/")
        return Address(scheme, bare, path, prefix, creates, database=path, options=options)
    authority, _, path = place.partition("/")
    login, _, hosts = authority.rpartition("@")
    first = re.fullmatch(
        r"(\[[0-9A-Fa-f:.]+\]|[\w.%-]*)(?::([0-9]{1,5}))?(?:,[\w.:,\[\]-]+)?", hosts
    )
    is_cut = "@" in path or "@" in login or any("@" in x.partition("=")[0] for x in pairs)
    if is_cut or not first or int(first[2] or 0) > 65535 or _UNESCAPED.search(login):
        raise InvalidInput(
            f"The store's URL is not of the form {scheme}://user:password@host:port/database. In a "
            "password, write @ as %40, / as %2F, ? as %3F, # as %23 and % as %25."
        )
    user, has_password, password = login.partition(":")
    return Address(
        scheme,
        bare,
        f"{scheme}://{hosts}/{path}" if path else f"{scheme}://{hosts}",
        prefix,
        creates,
        first[1].strip("[]"),
        int(first[2]) if first[2] else None,
        unquote(user) or None,
        unquote(password) if has_password else None,
        unquote(path),
        options,
        allows_data_loss,
    )


def _take_flag(options: dict[str, str], name: str, default: bool) -> bool:
    value = options.pop(name, str(default)).lower()
    if value not in ("true", "false"):
        raise InvalidInput(f"A store's option {name} takes true or false.")
    return value == "true"
