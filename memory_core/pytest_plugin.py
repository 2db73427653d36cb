"""Make pytest collect `*.memory.yaml`. Nothing else of ours is imported until there is one."""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("memory-lab").addoption(
        "--memory-model",
        metavar="NAME",
        help="the model that replies in *.memory.yaml scenarios; by default, the quoting reader",
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith((".memory.yaml", ".memory.yml")):
        return None
    from memory_core.scenarios.pytest_items import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)
