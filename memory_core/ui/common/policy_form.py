"""A form for any policy, made from its declared parameters."""

import re
from contextlib import suppress
from typing import Any

import streamlit as st

from memory_core.engine import refuse_without_future
from memory_core.errors import InvalidInput
from memory_core.policies.base import Policy
from memory_core.policies.clairvoyant import Clairvoyant
from memory_core.policies.evicting import Evicting
from memory_core.policies.parameters import Choice, Count, Flag, Parameter, Prose, parameters_of
from memory_core.policies.registry import policy_class, policy_names
from memory_core.policies.spec import (
    DEFAULT_POLICY,
    parse_spec,
    policy_if_known,
    spec_of,
    write_spec,
)
from memory_core.ui.common.escaping import escape_markdown, printable
from memory_core.ui.common.layout import show_error

# With so many parameters of its own, a policy's inherited ones are folded away.
_SCREENFUL = 4
# Offered when the user turns to a policy that shares no limit with the one before.
_STARTING_LIMITS = {"max_tokens": 2000, "max_messages": 10}


def policy_form(key: str, spec: str, button: str, *, is_replay: bool = False) -> str | None:
    """Draw `policy_fields` and a button, and return the new spec once that is pressed."""
    result = policy_fields(key, spec, is_replay=is_replay)
    # The key does not change with the fields, so a click that also ends an edit still counts.
    return result if st.button(button, type="primary", key=f"{key}:{spec}:apply") else None


def policy_fields(
    key: str, spec: str, *, is_replay: bool = False, has_budget: bool = False
) -> str | None:
    """Draw a policy's fields, filled in from `spec`. Return the spec that they make, if valid.

    Only a form for a replay offers a policy that reads ahead. With `has_budget`, the page supplies
    the token limit unless the user types one.
    """
    current = policy_if_known(spec) or parse_spec(DEFAULT_POLICY)
    key = f"{key}:{spec}"
    names = [name for name in _names() if is_replay or name != Clairvoyant.name]
    current = current if current.name in names else parse_spec(DEFAULT_POLICY)
    name = st.selectbox(
        "Policy",
        names,
        names.index(current.name),
        format_func=_title,
        key=f"{key}:name",
    )
    chosen = policy_class(name)
    st.caption(escape_markdown(chosen.description))
    values = _starting_values(chosen, current, needs_limit=not has_budget)
    grid, texts = st.grid(3, min_column_width=150, vertical_alignment="bottom"), dict[str, str]()
    long_texts, fields = st.container(), parameters_of(chosen)
    places = {f: long_texts if isinstance(each.kind, Prose) else grid for f, each in fields.items()}
    inherited = parameters_of(Evicting).keys() & fields.keys()
    if inherited and len(fields) - len(inherited) >= _SCREENFUL:
        finer = st.expander("More about the window").grid(2, vertical_alignment="bottom")
        places |= dict.fromkeys(inherited - _STARTING_LIMITS.keys(), finer)
    for field, described in fields.items():
        other, needed = described.needs or (None, None)
        if other is None or texts.get(other) == fields[other].kind.write(needed):
            with places[field]:
                if has_budget and field == chosen.budget_parameter:
                    value = None if values[field] == described.default else values[field]
                    texts[field] = _widget(f"{key}:{name}:{field}", described, value, "The budget")
                else:
                    texts[field] = _widget(f"{key}:{name}:{field}", described, values[field])
    built = write_spec(name, {field: text for field, text in texts.items() if text})
    with suppress(InvalidInput):  # It is refused below, unless the user mends it in the spec.
        built = spec_of(parse_spec(built))
    typed = st.text_input(
        "Spec",
        built,
        key=f"{key}:{built}",
        help="The same in Python, on the command line and in URLs. Copy it, or paste one here.",
    )
    try:
        result = spec_of(parse_spec(typed))
        if not is_replay:
            refuse_without_future(parse_spec(typed))
    except InvalidInput as error:
        show_error(str(error))
        return None
    return result


@st.cache_resource(show_spinner=False)
def _title(name: str) -> str:
    try:
        return policy_class(name).title
    except (InvalidInput, AttributeError):  # A broken plugin says why once it is chosen.
        return name


@st.cache_resource(show_spinner=False)
def _names() -> list[str]:
    return policy_names()


def _starting_values(chosen: type[Policy], current: Policy, needs_limit: bool) -> dict[str, Any]:
    """Return the defaults of the chosen policy, with what carries over from the current one."""
    described = parameters_of(chosen)
    values = {field: each.default for field, each in described.items()}
    for field, each in parameters_of(current).items():
        value = getattr(current, field)
        if (
            field in values
            and value is not None
            and (value != each.default or field in _STARTING_LIMITS)
        ):
            values[field] = value
    limits = [field for field in _STARTING_LIMITS if field in values]
    is_unlimited = limits and not any(values[field] for field in limits)
    if needs_limit and chosen is not type(current) and is_unlimited:
        values[limits[0]] = _STARTING_LIMITS[limits[0]]
    return values


def _widget(key: str, described: Parameter, value: Any, if_empty: str = "") -> str:
    """Draw one parameter's input. Return its value as a spec writes it, or "" if it is not set."""
    kind = described.kind
    common: dict[str, Any] = {"label": described.label, "key": key, "help": described.help}
    if isinstance(kind, Flag):
        return kind.write(st.toggle(value=value, **common))
    if isinstance(kind, Choice) and kind.several:
        chosen = st.multiselect(options=kind.options, default=value, placeholder="Any", **common)
        return "+".join(chosen)
    if isinstance(kind, Choice):
        return str(st.selectbox(options=kind.options, index=kind.options.index(value), **common))
    if isinstance(kind, Prose):
        return str(
            st.text_area(
                value=printable(value), height=110, placeholder=described.default, **common
            )
        )
    # Text, even for numbers: it can be emptied, and the spec's own rules judge it.
    common["help"] += f" It takes {kind.takes}."
    is_off = value is None or (isinstance(kind, Count) and value == 0 and not described.default)
    if_empty = if_empty or (kind.write(described.default) if described.default else "Off")
    typed = st.text_input(value="" if is_off else kind.write(value), placeholder=if_empty, **common)
    text = str(typed or "").strip()
    is_grouped = isinstance(kind, Count) and re.fullmatch(r"\d{1,3}(,\d{3})+", text)
    return text.replace(",", "") if is_grouped else text  # The pages write limits as 2,000.
