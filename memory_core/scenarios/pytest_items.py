"""Collect scenarios as pytest items: one for each scenario and policy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from memory_core.errors import MemoryCoreError
from memory_core.scenarios.checking import check, needs_recording
from memory_core.scenarios.playing import PlayOptions, model_named
from memory_core.scenarios.reading import read_path
from memory_core.scenarios.scenario import Scenario


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenarios = read_path(self.path)
        except MemoryCoreError as error:
            raise self.CollectError(str(error)) from None
        for scenario in scenarios:
            for policy in scenario.policies:
                name = f"{scenario.name}[{policy}]"
                yield ScenarioItem.from_parent(self, name=name, scenario=scenario, policy=policy)


class ScenarioItem(pytest.Item):
    def __init__(self, *, scenario: Scenario, policy: str, **others: Any) -> None:
        super().__init__(**others)
        self._scenario, self._policy = scenario, policy

    def runtest(self) -> None:
        if needs_recording(self._policy):
            pytest.skip("It tests an application: run it with memory-lab check --observed.")
        try:
            options = PlayOptions(model_named(self.config.getoption("memory_model")))
            result = check(self._scenario, self._policy, options)
        except MemoryCoreError as error:
            lines = [str(error)]
        else:
            if result.passed:
                return
            lines = [*result.explanation(), f"Simulated under {self._policy}."]
        pytest.fail("\n".join(lines), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._scenario.line - 1, self.name
