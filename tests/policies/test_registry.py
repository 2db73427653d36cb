from importlib.metadata import EntryPoint

import pytest

from memory_core.errors import InvalidInput
from memory_core.policies.base import Policy
from memory_core.policies.registry import policy_class


class Nameless(Policy):
    pass


@pytest.mark.parametrize("value", [f"{__name__}:Nameless", "json:loads"])
def test_an_entry_point_that_is_no_policy_of_that_name_is_refused(value, monkeypatch):
    point = EntryPoint("mine", value, "memory_core.policies")
    monkeypatch.setattr("importlib.metadata.entry_points", lambda **_: [point])
    with pytest.raises(InvalidInput, match="is not a Policy named mine"):
        policy_class("mine")
