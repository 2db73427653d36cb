"""Writes policies.md from the policies' own declarations. `make docs` runs it."""

from pathlib import Path

from memory_core.json_data import to_json
from memory_core.policies.extended import ExtendedWindow
from memory_core.policies.parameters import Prose, parameters_of
from memory_core.policies.reasons import REASONS
from memory_core.policies.registry import BUILT_IN
from memory_core.policies.sliding_window import SlidingWindow

PAGE = Path(__file__).with_name("policies.md")

_OPENING = """# Policies

<!-- Written by `make docs` from policy_reference.py. -->

A spec is `name:key=value,key=value`, the same in Python, on the command line and in URLs. A value
may be a JSON string in double quotes. A limit that a spec leaves out is off, except Spring AI's.
The default policy is `window:max_tokens=4000`. [How windows behave](windows.md) and
[Beyond the window](beyond.md) have the details, and you can [write your own](own-policy.md).
"""

_PROBLEMS = """## Problem codes

The prompt checker names these faults, in Inspect and in `memory-lab replay`.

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


def reference() -> str:
    lines = [_OPENING]
    for name, policy in BUILT_IN.items():
        lines += [f"## `{name}`\n", f"{policy.description}\n"]
        parameters, inherited = parameters_of(policy), parameters_of(SlidingWindow)
        if issubclass(policy, ExtendedWindow):
            lines.append(
                f"It takes these, and all of `window`'s with `evict_to` at {policy.evict_to}.\n"
            )
            parameters = {key: each for key, each in parameters.items() if key not in inherited}
        if parameters:
            lines += ["| Parameter | Takes | Default | Meaning |", "|---|---|---|---|"]
            for key, each in parameters.items():
                default = "off" if each.default in (None, ()) else each.kind.write(each.default)
                default = f"`{to_json(default)}`" if isinstance(each.kind, Prose) else default
                meaning = each.help
                if each.needs:
                    other, value = each.needs
                    meaning += f" It needs `{other}={parameters[other].kind.write(value)}`."
                lines.append(f"| `{key}` | {each.kind.takes} | {default} | {meaning} |")
            lines.append("")
    lines += ["## Eviction codes\n", "| Code | Because |", "|---|---|"]
    for code, reason in REASONS.items():
        lines.append(f"| `{code}` | {reason.clause.format(*[_AnyNumber()] * 3)} |")
    return "\n".join([*lines, "", _PROBLEMS])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
