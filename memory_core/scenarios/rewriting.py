"""Change one value in a scenario file, and leave its comments and layout as they were typed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import yaml

from memory_core.scenarios.document import documents


class _Replacement(NamedTuple):
    start: int
    stop: int
    text: str


def with_policies(text: str, policies: Sequence[str]) -> str:
    """Make every scenario of a valid file run under `policies`, in place of its own."""
    line, replacements = f"policy: {_quoted(list(policies))}", []
    for scenario in _scenarios(text):
        if entry := _entry(scenario, "policy"):
            key, value = entry
            replacements.append(_Replacement(key.start_mark.index, _end_of(value, text), line))
        else:
            first = scenario.value[0][0].start_mark
            gap = ", " if scenario.flow_style else "\n" + " " * first.column
            replacements.append(_Replacement(first.index, first.index, line + gap))
    return _replaced(text, replacements)


def transcript_paths(text: str, file: str) -> list[str]:
    """List the files that its `transcript` steps name. Refuse text that is not plain YAML."""
    documents(text, file, "a scenario")
    return [node.value for node in _transcript_nodes(text)]


def with_transcripts(text: str, new_paths: Mapping[str, str]) -> str:
    """Point its `transcript` steps at other files. `new_paths` is by the path that they have."""
    replacements = [
        _Replacement(node.start_mark.index, _end_of(node, text), _quoted(new_paths[node.value]))
        for node in _transcript_nodes(text)
        if new_paths.get(node.value, node.value) != node.value
    ]
    return _replaced(text, replacements)


def file_name(path: str) -> str:
    """Return the last part of a path from any operating system."""
    return re.split(r"[/\\]", path)[-1]


def _scenarios(text: str) -> list[yaml.MappingNode]:
    nodes = yaml.compose_all(text, yaml.BaseLoader)
    return [each for each in nodes if isinstance(each, yaml.MappingNode)]


def _transcript_nodes(text: str) -> Iterator[yaml.Node]:
    for scenario in _scenarios(text):
        steps = _entry(scenario, "steps")
        for step in steps[1].value if steps else ():
            if (entry := _entry(step, "transcript")) and isinstance(entry[1], yaml.ScalarNode):
                yield entry[1]


def _entry(mapping: object, name: str) -> tuple[yaml.Node, yaml.Node] | None:
    if not isinstance(mapping, yaml.MappingNode):
        return None
    return next(((key, value) for key, value in mapping.value if key.value == name), None)


def _end_of(node: yaml.Node, text: str) -> int:
    """Find where a value's own text ends. YAML counts the lines after a block as part of it."""
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        node = node.value[-1]
    start = node.start_mark.index
    return int(start + len(text[start : node.end_mark.index].rstrip()))


def _quoted(value: str | list[str]) -> str:
    return yaml.safe_dump(
        value, default_style='"', default_flow_style=True, allow_unicode=True, width=10**9
    ).strip()


def _replaced(text: str, replacements: Sequence[_Replacement]) -> str:
    pieces, position = [], 0
    for start, stop, new in replacements:
        pieces += [text[position:start], new]
        position = stop
    return "".join(pieces) + text[position:]
