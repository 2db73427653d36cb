"""The contracts: checks that every `Store`, and every `Evicting` policy, must pass."""

import secrets
from collections.abc import Callable
from inspect import isfunction, signature

from memory_core.contract import conversations, logs
from memory_core.contract.policies import check_policy
from memory_core.stores import Store
from memory_core.stores.scoped import SCRATCH, Scoped

__all__ = ["CHECKS", "check_policy", "run_check"]

# A check is a function of those modules whose only parameter is `store`.
_CHECKS: dict[str, Callable[[Store], None]] = {
    name: check
    for name, check in (vars(logs) | vars(conversations)).items()
    if isfunction(check) and list(signature(check).parameters) == ["store"]
}

CHECKS = tuple(_CHECKS)
"""The names that `run_check` takes."""


def run_check(name: str, store: Store) -> None:
    """Run one check, and raise `AssertionError` if the store fails it.

    It works under a tenant of its own and cleans up, so the store may be one that is in use.
    """
    scoped = Scoped(store, f"{SCRATCH}contract {secrets.token_hex(4)} ")
    try:
        _CHECKS[name](scoped)
    finally:
        scoped.erase_all()
