"""Reading a lane's policy and steps at one setting, within the work that a lesson may cause."""

from dataclasses import replace

from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import parse_spec
from memory_core.policies.summary import by_model
from memory_core.scenarios.document import Node
from memory_core.scenarios.lessons.lesson import Script, filled
from memory_core.scenarios.reading import read_policy
from memory_core.scenarios.scenario import Filler, Move, Reopen, Say
from memory_core.scenarios.steps import read_steps

_MOST_CALLS = 100
_MOST_PADDING = 5000
_MOST_RESTARTS = 2
_MOST_STEPS = 60
_MOST_EXPECTATIONS = 10
_LONGEST_POLICY = 500
_MOST_CHARACTERS = 20_000


def read_script(policy: Node, system: Node | None, steps: Node, setting: str) -> Script:
    spec = read_policy(_at(policy, setting))
    if len(spec) > _LONGEST_POLICY:
        raise policy.refusal(f"policy is over {_LONGEST_POLICY} characters; shorten it.")
    if is_semantic(parse_spec(spec)) or by_model(parse_spec(spec)):
        raise policy.refusal(
            "a lesson runs without any model or download; remove retriever=semantic and "
            "summariser=model."
        )
    steps = _at(steps, setting)
    opening = _at(system, setting).text() if system else None
    moves = read_steps(steps)
    _hold_to_limits(steps, moves, len(opening or ""))
    last = moves[-1].action if moves else None
    if not (isinstance(last, Say) or (isinstance(last, Filler) and last.turns)):
        raise steps.items()[-1].refusal(
            "the picture shows the last model call, so these steps must end with user or filler."
        )
    return Script(spec, opening, moves)


def _at(node: Node, setting: str) -> Node:
    """With the control's value in place of each {setting}."""
    if isinstance(node.value, str):
        return replace(node, value=filled(node.value, {"setting": setting}))
    if isinstance(node.value, list):
        return replace(node, value=[_at(each, setting) for each in node.value])
    if list(node.value) == ["setting"]:
        # Without quotes, YAML reads a {setting} that stands alone as keys.
        return replace(node, value=setting)
    return replace(node, value={key: _at(each, setting) for key, each in node.value.items()})


def _hold_to_limits(steps: Node, moves: tuple[Move, ...], characters: int) -> None:
    actions = [move.action for move in moves]
    says = [each for each in actions if isinstance(each, Say)]
    calls = sum(1 + sum(map(len, say.rounds)) for say in says)
    calls += sum(each.turns for each in actions if isinstance(each, Filler))
    for amount, most, what in (
        (len(moves), _MOST_STEPS, "steps"),
        (calls, _MOST_CALLS, "turns and tool calls"),
        (sum(say.padding for say in says), _MOST_PADDING, "tokens of padding"),
        (sum(len(say.expect) for say in says), _MOST_EXPECTATIONS, "expectations"),
        (actions.count(Reopen()), _MOST_RESTARTS, "reopen steps"),
        (characters + len(str(steps.data())), _MOST_CHARACTERS, "characters"),
    ):
        if amount > most:
            raise steps.refusal(
                f"a lane of a lesson may have {most:,} {what}, and this has {amount:,}; shorten it."
            )
