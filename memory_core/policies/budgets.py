"""Read and set a policy's budget: whichever of its parameters limits the prompt's tokens."""

import math
from dataclasses import replace

from memory_core.policies.base import limits_of
from memory_core.policies.parameters import parameters_of
from memory_core.policies.spec import parse_spec, spec_of


def budget_of(spec: str) -> int | None:
    """Return the tokens that a spec gives to its policy's budget parameter, if it gives any."""
    policy = parse_spec(spec)
    described = parameters_of(policy).get(policy.budget_parameter)
    budget: int | None = getattr(policy, policy.budget_parameter, None)
    return None if described and budget == described.default else budget


def with_budget(spec: str, budget: int | None) -> str:
    """Return the spec with this budget, or with the parameter's default if it is None."""
    policy = parse_spec(spec)
    key = policy.budget_parameter
    return spec_of(replace(policy, **{key: budget or parameters_of(policy)[key].default}))


def takes_budget(spec: str) -> bool:
    """Tell whether a spec sets no limit of its own, and its policy can be given a budget."""
    policy = parse_spec(spec)
    is_unset = budget_of(spec) is None and not any(limits_of(policy))
    return is_unset and policy.budget_parameter in parameters_of(policy)


def rounded_up(tokens: float) -> int:
    """Round up to two significant figures."""
    whole = max(math.ceil(tokens - 1e-6), 1)
    unit: int = 10 ** max(len(str(whole)) - 2, 0)
    return -(-whole // unit) * unit
