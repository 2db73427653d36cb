"""Typed, described policy parameters. Specs, forms, errors and the reference derive from them."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Any, Protocol

from memory_core.errors import InvalidInput


class Kind(Protocol):
    """A type of value, as written in a spec."""

    @property
    def takes(self) -> str:
        """What it accepts, in words that follow "takes" in a sentence."""

    def read(self, text: str) -> Any:
        """Return the value that `text` means, or raise ValueError."""

    def write(self, value: Any) -> str:
        """Return the text that `read` turns back into `value`."""


@dataclass(frozen=True)
class Count:
    least: int = 1

    @property
    def takes(self) -> str:
        return f"a whole number from {self.least} up"

    def read(self, text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,15}", text) or int(text) < self.least:
            raise ValueError(text)
        return int(text)

    def write(self, value: int) -> str:
        return str(value)


class Share:
    takes = "a share above 0 and up to 1, such as 0.75"

    def read(self, text: str) -> float:
        if not 0 < float(text) <= 1:
            raise ValueError(text)
        return float(text)

    def write(self, value: float) -> str:
        return repr(value)


class Flag:
    takes = "true or false"

    def read(self, text: str) -> bool:
        return bool(("false", "true").index(text.lower()))

    def write(self, value: bool) -> str:
        return str(value).lower()


_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


class Duration:
    """A length of time, held as whole seconds."""

    takes = "a duration such as 90s, 30m, 12h, 7d or 2w"

    def read(self, text: str) -> int:
        found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([wdhms]?)", text)
        seconds = round(float(found[1]) * _SECONDS[found[2] or "s"]) if found else 0
        if not 1 <= seconds < 10**15:  # So that it can be read again in any unit.
            raise ValueError(text)
        return seconds

    def write(self, value: int) -> str:
        unit = next(unit for unit in "dhms" if value % _SECONDS[unit] == 0)
        return f"{value // _SECONDS[unit]}{unit}"


@dataclass(frozen=True)
class Choice:
    """One of `options`, or with `several` a tuple of them, written with + between."""

    options: tuple[str, ...]
    several: bool = False

    @property
    def takes(self) -> str:
        listed = f"{', '.join(self.options[:-1])} or {self.options[-1]}"
        return f"{listed}, or several joined by +" if self.several else listed

    def read(self, text: str) -> str | tuple[str, ...]:
        typed = re.split(r"[+|,\s]+", text.lower()) if self.several else [text.lower()]
        known = [option.lower() for option in self.options]
        chosen = tuple(self.options[known.index(each)] for each in typed)
        return chosen if self.several else chosen[0]

    def write(self, value: str | tuple[str, ...]) -> str:
        return value if isinstance(value, str) else "+".join(value)


@dataclass(frozen=True)
class Prose:
    """Any text that holds all of `placeholders`."""

    placeholders: tuple[str, ...] = ()

    @property
    def takes(self) -> str:
        return f"text with {' and '.join(self.placeholders)}" if self.placeholders else "text"

    def read(self, text: str) -> str:
        if not text.strip() or not all(placeholder in text for placeholder in self.placeholders):
            raise ValueError(text)
        return text

    def write(self, value: str) -> str:
        return value


@dataclass(frozen=True)
class Parameter:
    """What `parameter` was told about one field of a policy."""

    kind: Kind
    label: str
    help: str
    default: Any
    phrase: str
    needs: tuple[str, Any] | None = None


def parameter(
    kind: Kind,
    label: str,
    help: str,
    *,
    default: Any = None,
    phrase: str = "",
    needs: tuple[str, Any] | None = None,
) -> Any:
    """Declare a field of a policy's dataclass.

    `phrase` is how a set value reads in the policy's plain name, such as "{} tokens". `needs`
    is an earlier parameter and the value without which this one has no effect.
    """
    if isinstance(kind, type):
        raise InvalidInput(f"A parameter's kind needs its parentheses: {kind.__name__}().")
    if needs is not None and not (isinstance(needs, tuple) and len(needs) == 2):
        raise InvalidInput('needs takes a name and a value, as in needs=("profile", True).')
    described = Parameter(kind, label, help, default, phrase or f"{label.lower()}: {{}}", needs)
    return dataclasses.field(default=default, metadata={"parameter": described})


def parameters_of(policy: Any) -> dict[str, Parameter]:
    """Return the parameters of a policy or its class, in the order declared.

    A subclass gives an inherited parameter another default by declaring it as a plain field.
    """
    described: dict[str, Parameter] = {}
    for base in reversed((policy if isinstance(policy, type) else type(policy)).__mro__):
        for name, field in vars(base).get("__dataclass_fields__", {}).items():
            if own := field.metadata.get("parameter") or described.get(name):
                described[name] = dataclasses.replace(own, default=field.default)
    return described


def with_settings(policy: Any, **settings: Any) -> Any:
    """Return a copy of a policy with these settings, as far as it has such parameters."""
    known = parameters_of(policy)
    return dataclasses.replace(policy, **{k: v for k, v in settings.items() if k in known})


def message_limit(default: int | None = None) -> Any:
    help = "The most messages held, the system message included."
    return parameter(Count(), "Message limit", help, default=default, phrase="{} messages")


def token_limit(help: str) -> Any:
    return parameter(Count(), "Token limit", help, phrase="{} tokens")


def summariser_choice() -> Any:
    return parameter(
        Choice(("extractive", "model")),
        "Summariser",
        "The extractive one quotes the sentences most worth keeping, and needs no model. With "
        "model, the chat model rewrites the summary after the turn is stored.",
        default="extractive",
        phrase="by the {}",
    )
