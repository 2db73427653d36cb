"""Compare a reply with a reference reply: its tool calls, and the needed values that it uses."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from memory_core.analysis.agent_runs import actions_of
from memory_core.analysis.facts import Facts, Need
from memory_core.json_data import Json, to_json
from memory_core.messages import Message, calls_of, holds, text_of

Verdict = Literal["no_calls", "same", "other_arguments", "other_tools", "no_call", "unexpected"]
"""In turn: neither reply calls a tool; the calls are equal; only their arguments differ; other
tools are called, or more or fewer; only the reference calls one; only the reply does."""

WHOLE = ""
"""The name of a call's only argument if that is no JSON object, as with a command."""

_FENCE = re.compile(r"^[ \t]*+```([^`\n]*+)$", re.MULTILINE)
_SHELL = re.compile(r"\s*(?:\w*bash\w*|z?sh|shell|console)\s*", re.IGNORECASE)


class Call(NamedTuple):
    """A tool call, or the command of an agent that writes its commands in its text."""

    tool: str | None
    """None for a command."""
    arguments: Json

    def shown(self, name: str) -> str | None:
        """Return an argument as text: a string as it is, and any other value as JSON."""
        if name not in self.arguments:
            return None
        value = self.arguments[name]
        return value if isinstance(value, str) else to_json(value)


class CallDiff(NamedTuple):
    """One call of a reply, and the reference's call that it is held against."""

    call: Call
    reference: Call | None
    """None if the reference has no call of this tool left to pair it with."""
    differing: list[str]
    """The arguments that have another value, or that only one of the two has."""


class ReplyDiff(NamedTuple):
    """How a reply differs from a reference. Wording is not compared."""

    calls: list[CallDiff]
    not_made: list[Call]
    """The reference's calls that no call of the reply is paired with."""
    used: list[Need]
    unused: list[Need]

    @property
    def verdict(self) -> Verdict:
        unpaired = [each for each in self.calls if each.reference is None]
        if not self.calls:
            return "no_call" if self.not_made else "no_calls"
        if len(unpaired) == len(self.calls) and not self.not_made:
            return "unexpected"
        if unpaired or self.not_made:
            return "other_tools"
        return "other_arguments" if any(each.differing for each in self.calls) else "same"


def diff_replies(
    reply: Json, reference: Json, needed: Sequence[Need], facts: Facts, *, by_commands: bool
) -> ReplyDiff:
    """Compare two assistant messages. The ids and the order of their calls do not count.

    `needed` are the step's needs, and `facts` those of its history. `by_commands` says that the
    agent writes commands in its text, which is so if the history has `command_outputs`.
    """
    calls, not_made = _paired(calls_in(reply, by_commands), calls_in(reference, by_commands))
    said = "\n".join([text_of(reply), *(arguments for _, arguments in calls_of(reply))])
    standing = facts.standing_in(said)

    def is_used(value: str) -> bool:
        # A value that the user added is unknown to `facts`, and is sought as it is written.
        return value in standing if facts.holders(value) else holds(said, value, whole=True)

    used = [need for need in needed if is_used(need.value)]
    return ReplyDiff(calls, not_made, used, [need for need in needed if need not in used])


def calls_in(reply: Json, by_commands: bool) -> list[Call]:
    """Return a reply's tool calls, and then any command in its text."""
    calls = [Call(name, _parsed(arguments)) for name, arguments in calls_of(reply)]
    if by_commands and (command := _command_in(text_of(reply))) is not None:
        lines = command.strip().split("\n")
        calls.append(Call(None, {WHOLE: "\n".join(line.rstrip() for line in lines)}))
    return calls


def _command_in(text: str) -> str | None:
    """Return what a reply would have run. Its other code blocks are only quoted in its reasoning.

    That is all its blocks that are marked as a shell's, or else its last block or labelled command.
    """
    words = Message(0, 0, 0, 0, 0, {"role": "assistant", "content": text})
    found = actions_of(words, by_commands=True) or []
    openings = _FENCE.findall(text)[::2]
    marked = [x for x, fence in zip(found, openings, strict=False) if _SHELL.fullmatch(fence)]
    return "\n".join(each.strip() for each in marked or found[-1:]) if found else None


def _parsed(arguments: str) -> Json:
    try:
        value = json.loads(arguments.strip() or "{}")
        _comparable(value)
    except (ValueError, RecursionError):
        return {WHOLE: arguments.strip()}
    return value if isinstance(value, dict) else {WHOLE: value}


def _comparable(value: Any) -> Any:
    """Return a form that is equal just where JSON values are: 1 is 1.0, but is not true."""
    if isinstance(value, dict):
        return {key: _comparable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_comparable(each) for each in value]
    return (value,) if isinstance(value, bool) else value


def _differing(call: Call, reference: Call) -> list[str]:
    ours, theirs = _comparable(call.arguments), _comparable(reference.arguments)
    shared = ours.keys() & theirs.keys()
    return [name for name in ours | theirs if name not in shared or ours[name] != theirs[name]]


def _paired(calls: list[Call], references: list[Call]) -> tuple[list[CallDiff], list[Call]]:
    """Pair calls of the same tool, the most alike first. Also return the references left over."""
    candidates = [
        (len(differing := _differing(call, reference)), ours, theirs, differing)
        for ours, call in enumerate(calls)
        for theirs, reference in enumerate(references)
        if call.tool == reference.tool
    ]
    diffs, left = [CallDiff(call, None, []) for call in calls], dict(enumerate(references))
    for _, ours, theirs, differing in sorted(candidates):
        if diffs[ours].reference is None and theirs in left:
            diffs[ours] = CallDiff(calls[ours], left.pop(theirs), differing)
    return diffs, list(left.values())
