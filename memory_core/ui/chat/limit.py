"""The box in a lane's header that changes its policy's limit."""

import re
from typing import NamedTuple

import streamlit as st

from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.policies.base import Policy
from memory_core.policies.parameters import Count, Parameter, parameters_of, with_settings
from memory_core.policies.spec import policy_if_known, spec_of

_IN_MESSAGES = ("max_messages", "trigger_messages")
_WITH_SEPARATORS = re.compile(r"[0-9]{1,3}(?:[, _][0-9]{3})+")


class Limit(NamedTuple):
    """The one parameter of a policy that a lane's header offers."""

    policy: Policy
    name: str
    parameter: Parameter
    value: int | None

    @property
    def phrase(self) -> str:
        """How it reads in the policy's plain name, such as "500 tokens"."""
        phrase = self.parameter.phrase.format(f"{self.value or 0:,}")
        return phrase.removesuffix("s") if self.value == 1 else phrase

    def spec_with(self, typed: str) -> str:
        """Return the policy's spec with the limit that was typed, or raise `InvalidInput`."""
        text, kind = typed.strip(), self.parameter.kind
        if not text and self.value is None:
            return spec_of(self.policy)
        try:
            value = kind.read(re.sub(r"\D", "", text) if _WITH_SEPARATORS.fullmatch(text) else text)
        except ValueError:
            given = f", not {excerpt(text, 20)!r}" if text else ""
            raise InvalidInput(
                f"The {self.parameter.label.lower()} takes {kind.takes}{given}. It is unchanged."
            ) from None
        return spec_of(with_settings(self.policy, **{self.name: value}))


def limit_of(spec: str) -> Limit | None:
    """Return a policy's budget in tokens, unless only a limit in messages is set."""
    if (policy := policy_if_known(spec)) is None:
        return None
    known = parameters_of(policy)
    limits = [
        Limit(policy, name, known[name], getattr(policy, name))
        for name in (policy.budget_parameter, *_IN_MESSAGES)
        if name in known and isinstance(known[name].kind, Count)
    ]
    return min(limits, key=lambda limit: limit.value is None, default=None)


def limit_box(limit: Limit, lane: int, id: str) -> str:
    """Draw the box, and return what it holds."""
    # With the spec in its key, a box that is out of date cannot undo a change made elsewhere.
    return st.text_input(
        limit.name.replace("_", " ").capitalize(),
        "" if limit.value is None else f"{limit.value:,}",
        key=f"limit_{lane}_{hash((id, spec_of(limit.policy)))}",
        placeholder="none",
        autocomplete="off",
        width=104 if len(limit.name) > len("max_messages") else 86,
    )
