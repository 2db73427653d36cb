import itertools

import pytest

from memory_core import InvalidInput
from memory_core.contract.policies import check_policy
from memory_core.policies import Evicting, register
from memory_core.policies.registry import BUILT_IN
from tests.policies.plugin_policies import POLICIES, Smallest

pytestmark = pytest.mark.usefixtures("plugins")

NAMES = [each.name for each in (*BUILT_IN.values(), *POLICIES) if issubclass(each, Evicting)]


@pytest.mark.parametrize("name", NAMES)
def test_every_evicting_policy_keeps_the_contract(name):
    check_policy(name)


def test_a_policy_with_state_of_its_own_is_found_out():
    calls = itertools.count()

    class Stateful(Smallest):
        name = "stateful"

        def choose(self, candidates, window):
            return candidates[next(calls) % len(candidates)]

    register(Stateful)
    with pytest.raises(AssertionError, match=r"Under stateful:.* other windows after a restart"):
        check_policy("stateful")


def test_a_policy_that_goes_round_the_base_class_is_found_out():
    class Rogue(Smallest):
        name = "rogue"

        def add(self, window, message):
            window.append(message)

    register(Rogue)
    with pytest.raises(AssertionError, match="a prompt is faulty"):
        check_policy("rogue")


def test_an_emulation_is_not_held_to_it():
    with pytest.raises(InvalidInput, match="for subclasses of Evicting"):
        check_policy("spring-ai")
