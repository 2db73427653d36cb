"""The fuzzer runs outside CI. These keep its targets working, and need no atheris."""

import importlib
import random
import threading

import pytest

from memory_core import InvalidInput
from tests.fuzz import TARGETS
from tests.fuzz.faults import fault_of
from tests.fuzz.mutator import Mutator


@pytest.mark.parametrize("name", TARGETS)
def test_each_seed_gives_a_result_and_can_be_changed(name):
    target = importlib.import_module(f"tests.fuzz.targets.{name}")
    mutator = Mutator(random.Random(0), lambda data, _: data + b"x")
    for seed in target.seeds():
        target.run(seed)
        assert any(target.mutate(seed, mutator) != seed for _ in range(9))


def test_only_our_own_errors_are_no_fault():
    def raising(error):
        raise error

    assert fault_of(raising, InvalidInput("No.")) is None
    assert fault_of(raising, ValueError()).kind.startswith("ValueError-")


def test_an_error_in_another_thread_is_a_fault():
    def in_a_thread(text):
        (thread := threading.Thread(target=int, args=[text])).start()
        thread.join()

    assert fault_of(in_a_thread, "7") is None
    assert fault_of(in_a_thread, "x").kind.startswith("ValueError-")
