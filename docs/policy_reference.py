"""Write reference/policies.md from the policies' own declarations. `make docs` runs it."""

from collections.abc import Mapping
from pathlib import Path

from memory_core.json_data import to_json
from memory_core.policies.parameters import Parameter, Prose, parameters_of
from memory_core.policies.reasons import REASONS
from memory_core.policies.registry import BUILT_IN

PAGE = Path(__file__).parent / "reference" / "policies.md"

_OPENING = """# Policies

<!-- Written by `make docs` from policy_reference.py. -->

A spec is `name:key=value,key=value`, the same in Python, on the command line and in URLs. A value
may be a JSON string in double quotes. A limit that a spec leaves out is off, except Spring AI's.
The default policy is `window:max_tokens=4000`. [Prompts](prompts.md) says how policies behave.
"""

_PROBLEMS = """## Problem codes

The prompt checker names these faults.

| Code | The prompt |
|---|---|
| `orphan_tool_result` | has a tool result that does not follow its call |
| `unanswered_call` | has a tool call without all its results |
| `system_lost` | lacks the newest system message |
| `opens_on_assistant` | has an assistant message first, after any system message |
| `newest_user_lost` | lacks the newest user message |
| `empty` | has no messages, though a system or user message had been added |
| `over_budget` | exceeds the policy's own limit |
| `too_large` | could not be made, because its essentials do not fit; this is no faulty prompt |
"""


class _AnyNumber:
    def __format__(self, _: str) -> str:
        return "N"


def _default(parameter: Parameter) -> str:
    if parameter.default in (None, ()):
        return "off"
    written = parameter.kind.write(parameter.default)
    return f"`{to_json(written)}`" if isinstance(parameter.kind, Prose) else written


def _row(key: str, parameters: Mapping[str, Parameter]) -> str:
    parameter = parameters[key]
    meaning = parameter.help
    if parameter.needs:
        other, value = parameter.needs
        meaning += f" It needs `{other}={parameters[other].kind.write(value)}`."
    takes = parameter.kind.takes.partition(", such as")[0]
    return f"| `{key}` | {takes} | {_default(parameter)} | {meaning} |"


def reference() -> str:
    """Return the page. A parameter is explained once, under the first policy that has it."""
    lines = [_OPENING]
    first_defaults: dict[tuple[str, str], str] = {}
    for name, policy in BUILT_IN.items():
        lines += [f"## `{name}`\n", f"{policy.description}\n"]
        parameters = parameters_of(policy)
        rows, repeated = [], []
        for key, parameter in parameters.items():
            default = _default(parameter)
            first = first_defaults.get((key, parameter.help))
            if first is None:
                first_defaults[key, parameter.help] = default
                rows.append(_row(key, parameters))
            else:
                repeated.append(f"`{key}`" if default == first else f"`{key}` (default {default})")
        if rows:
            lines += ["| Parameter | Takes | Default | Meaning |", "|---|---|---|---|", *rows, ""]
        if repeated:
            lines.append(f"As above: {', '.join(repeated)}.\n")
    lines += ["## Eviction codes\n", "| Code | Because |", "|---|---|"]
    for code, reason in REASONS.items():
        lines.append(f"| `{code}` | {reason.clause.format(*[_AnyNumber()] * 3)} |")
    return "\n".join([*lines, "", _PROBLEMS])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
