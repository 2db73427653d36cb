"""Policy specs, `name:key=value,key=value`: reading them, writing them, saying them in words."""

import json
import re
from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import to_json
from memory_core.messages import excerpt
from memory_core.policies.base import Policy
from memory_core.policies.parameters import Count, Flag, Share, parameters_of
from memory_core.policies.registry import policy_class, suggestion

DEFAULT_POLICY = "window:max_tokens=4000"

_PAIR = re.compile(r'([^=,"]+)=(?:\s*("(?:[^"\\]|\\.)*")\s*|([^,"]*))(?:,|\Z)', re.DOTALL)


def parse_spec(spec: str) -> Policy:
    if not isinstance(spec, str):
        raise InvalidInput(f"A policy is a spec such as {DEFAULT_POLICY!r}, not {spec!r}.")
    return _parse(spec)


def policy_if_known(spec: str) -> Policy | None:
    """Read a stored spec, or return None if its plugin is missing here."""
    try:
        return parse_spec(spec)
    except InvalidInput:
        return None


@lru_cache(maxsize=256)
def _parse(spec: str) -> Policy:
    name, _, settings = spec.partition(":")
    chosen = policy_class(name.strip())
    known = parameters_of(chosen)
    values: dict[str, Any] = {}
    for key, text in _pairs(settings.strip()):
        if key not in known:
            ending = suggestion(key, list(known)) if known else "; it takes none."
            if key in {field.name for field in fields(chosen)}:
                ending = "; declare that field with parameter(...)."
            raise InvalidInput(f"The policy {chosen.name} has no parameter {key!r}{ending}")
        if key in values:
            raise InvalidInput(f"The policy spec gives {key} twice.")
        kind = known[key].kind
        try:
            values[key] = kind.read(text)
        except ValueError:
            raise InvalidInput(
                f"In the policy {chosen.name}, {key} takes {kind.takes}, not {excerpt(text, 40)!r}."
            ) from None
    return chosen(**values)


def _pairs(settings: str) -> Iterator[tuple[str, str]]:
    position = 0
    while position < len(settings):
        found = _PAIR.match(settings, position)
        try:
            if not found:
                raise ValueError
            value = json.loads(found[2]) if found[2] else found[3].strip()
        except ValueError:
            raise InvalidInput(
                f"The policy spec cannot be read from {excerpt(settings[position:], 40)!r} on; "
                "write it as name:key=value,key=value."
            ) from None
        yield found[1].strip(), value
        position = found.end()


def write_spec(name: str, settings: dict[str, str]) -> str:
    pairs = [
        f"{key}={text if re.fullmatch(r'[A-Za-z0-9_.+-]+', text) else to_json(text)}"
        for key, text in settings.items()
    ]
    return f"{name}:{','.join(pairs)}" if pairs else name


def spec_of(policy: Policy) -> str:
    """Write a policy's spec in its one spelling: parameters in order, defaults left out."""
    settings = {
        key: described.kind.write(getattr(policy, key))
        for key, described in parameters_of(policy).items()
        if getattr(policy, key) != described.default
    }
    return write_spec(policy.name, settings)


def in_words(spec: str) -> str:
    """Name a spec for people, as "Sliding window · 500 tokens". An unknown one stays as it is."""
    if (policy := policy_if_known(spec)) is None:
        return spec
    phrases = []
    limits_first = sorted(parameters_of(policy).items(), key=lambda p: not p[0].startswith("max_"))
    for key, described in limits_first:
        value, kind = getattr(policy, key), described.kind
        if value is None or (value == described.default and not key.startswith("max_")):
            continue
        if isinstance(kind, Flag) and value:
            phrases.append(described.label.lower())
        elif isinstance(kind, Count):
            phrase = described.phrase.format(f"{value:,}")
            phrases.append(phrase.removesuffix("s") if value == 1 else phrase)
        else:
            text = f"{value:.0%}" if isinstance(kind, Share) else kind.write(value)
            phrases.append(described.phrase.format(text))
    return " · ".join([policy.title, *phrases])
