"""The policies that a spec can name: ours, those of plugin files, and installed ones."""

import inspect
import re
from dataclasses import Field
from difflib import get_close_matches

from memory_core.errors import InvalidInput
from memory_core.policies.base import Policy
from memory_core.policies.clairvoyant import Clairvoyant
from memory_core.policies.keep_all import AsObserved, KeepAll
from memory_core.policies.langchain4j import LangChain4jMessages, LangChain4jTokens
from memory_core.policies.langchain_clear_tools import LangChainClearTools
from memory_core.policies.langchain_summary import LangChainSummary
from memory_core.policies.langchain_trim import LangChainTrim
from memory_core.policies.largest import Largest
from memory_core.policies.long_term import Hybrid, Recalling, Summarising
from memory_core.policies.lru import LeastRecentlyUsed
from memory_core.policies.middle_out import MiddleOut
from memory_core.policies.random_choice import RandomChoice
from memory_core.policies.ranked import Ranked
from memory_core.policies.sliding_window import SlidingWindow
from memory_core.policies.spring_ai import SpringAi, SpringAi1

_GROUP = "memory_core.policies"

BUILT_IN: dict[str, type[Policy]] = {
    policy.name: policy
    for policy in (
        SlidingWindow,
        KeepAll,
        Ranked,
        LeastRecentlyUsed,
        MiddleOut,
        Largest,
        RandomChoice,
        Clairvoyant,
        Summarising,
        Recalling,
        Hybrid,
        LangChain4jMessages,
        LangChain4jTokens,
        SpringAi,
        SpringAi1,
        LangChainTrim,
        LangChainClearTools,
        LangChainSummary,
    )
}

_registered: dict[str, type[Policy]] = {}


def register(policy: type[Policy]) -> None:
    """Let specs name this policy, in this process. Its name must be new."""
    if fault := _fault_of(policy):
        raise InvalidInput(f"The policy {getattr(policy, '__name__', policy)} {fault}.")
    _registered[policy.name] = policy


def plugin_count() -> int:
    return len(_registered)


def policy_names() -> list[str]:
    from importlib.metadata import entry_points

    others = {*_registered, *entry_points(group=_GROUP).names}
    return [*BUILT_IN, *sorted(others - BUILT_IN.keys())]


def policy_class(name: str) -> type[Policy]:
    """Find the class that a spec names, or refuse the name with a suggestion."""
    if known := BUILT_IN.get(name) or _registered.get(name):
        return known
    if name == AsObserved.name:  # Stored conversations have it, but no list offers it.
        return AsObserved
    from importlib.metadata import entry_points

    for entry in entry_points(group=_GROUP, name=name):
        try:
            found: type[Policy] = entry.load()
        except Exception as error:
            raise InvalidInput(f"The installed policy {name} failed to load: {error}.") from error
        is_policy = isinstance(found, type) and issubclass(found, Policy)
        if not is_policy or getattr(found, "name", None) != name:
            raise InvalidInput(f"The entry point {entry.value} is not a Policy named {name}.")
        return found
    raise InvalidInput(
        f"There is no policy {name!r}{suggestion(name, policy_names())} One in a file needs "
        "--plugin, or load_plugin in Python."
    )


def suggestion(typed: str, known: list[str]) -> str:
    """Return the end of a sentence that refuses `typed`, with the nearest known name."""
    close = get_close_matches(typed.lower(), known, n=1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return f"{hint}; use one of {', '.join(known)}."


def _fault_of(policy: type[Policy]) -> str:
    if not (isinstance(policy, type) and issubclass(policy, Policy)):
        return "is not a subclass of Evicting or Policy"
    for attribute in ("name", "title", "description"):
        if not isinstance(getattr(policy, attribute, None), str):
            return f'needs a {attribute}, as in {attribute} = "..."'
    if not re.fullmatch(r"[\w.-]+", policy.name):
        return f"is named {policy.name!r}; use only letters, digits and hyphens"
    if (
        policy.name in (*BUILT_IN, AsObserved.name)
        or _registered.get(policy.name, policy) != policy
    ):
        return f"is named {policy.name!r}, which another policy already is"
    if inspect.isabstract(policy):
        return f"needs a method {min(policy.__abstractmethods__)}"
    if any(isinstance(value, Field) for value in vars(policy).values()):
        return "has parameters, so it needs @dataclass(frozen=True) above its class"
    return ""
