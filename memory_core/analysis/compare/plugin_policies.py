"""Decide which of the plugins' policies a comparison runs, and say why it leaves any out."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_core.policies.keep_all import AsObserved
from memory_core.policies.registry import BUILT_IN, policy_names
from memory_core.policies.spec import parse_spec


class PluginPolicies(NamedTuple):
    """The policies of loaded and installed plugins, by name."""

    runnable: list[str]
    left_out: dict[str, str]
    """Each one's reason, as a sentence."""


def is_plugin(spec: str) -> bool:
    return parse_spec(spec).name not in (*BUILT_IN, AsObserved.name)


def plugin_policies(chosen: Sequence[str] = ()) -> PluginPolicies:
    """Find those that join the usual policies. None joins policies that the user has `chosen`."""
    found, named = PluginPolicies([], {}), {parse_spec(spec).name for spec in chosen}
    for name in policy_names():
        if name not in BUILT_IN and name not in named:
            if reason := "It is not among the policies that you chose." if chosen else _bar(name):
                found.left_out[name] = reason
            else:
                found.runnable.append(name)
    return found


def _bar(name: str) -> str:
    """Say what keeps a policy from running unasked, or return ""."""
    try:
        needs_embedder = parse_spec(name).needs_embedder
    except Exception as error:  # A plugin's code may raise anything.
        return f"{str(error).rstrip('.')}."
    return "It needs embeddings, so it runs only if you choose it." if needs_embedder else ""
