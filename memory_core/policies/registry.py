"""The policies that a spec can name: ours, and those of installed packages."""

from difflib import get_close_matches

from memory_core.errors import InvalidInput
from memory_core.policies.as_observed import AsObserved
from memory_core.policies.base import Policy
from memory_core.policies.hybrid import Hybrid
from memory_core.policies.keep_all import KeepAll
from memory_core.policies.langchain4j import LangChain4jMessages, LangChain4jTokens
from memory_core.policies.langchain_trim import LangChainTrim
from memory_core.policies.recall import Recalling
from memory_core.policies.sliding_window import SlidingWindow
from memory_core.policies.spring_ai import SpringAi, SpringAi1
from memory_core.policies.summary import Summarising

_GROUP = "memory_core.policies"

BUILT_IN: dict[str, type[Policy]] = {
    policy.name: policy
    for policy in (
        SlidingWindow,
        KeepAll,
        Summarising,
        Recalling,
        Hybrid,
        LangChain4jMessages,
        LangChain4jTokens,
        SpringAi,
        SpringAi1,
        LangChainTrim,
    )
}


def policy_names() -> list[str]:
    from importlib.metadata import entry_points

    return [*BUILT_IN, *sorted(entry_points(group=_GROUP).names - BUILT_IN.keys())]


def policy_class(name: str) -> type[Policy]:
    if name in BUILT_IN:
        return BUILT_IN[name]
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
    raise InvalidInput(f"There is no policy {name!r}{suggestion(name, policy_names())}")


def suggestion(typed: str, known: list[str]) -> str:
    """The end of a sentence that refuses `typed`."""
    close = get_close_matches(typed.lower(), known, n=1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return f"{hint}; use one of {', '.join(known)}."
