"""Suggest what would have kept a lost message. Only what a replay confirms is suggested."""

import dataclasses
import math
from collections.abc import Callable
from statistics import median_high
from typing import Any

from memory_core.analysis.replay import ReplayScript, script_of_past, simulate_windows
from memory_core.analysis.timeline import Timeline
from memory_core.counting import FUNCTION
from memory_core.edits import has_lost_text
from memory_core.engine import MessageInputs, Snapshot
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import Message, makes_calls
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.spec import parse_spec, spec_of

_FURTHER_TURNS = 3
# In tokens: a question, or a reply that quotes a sentence.
_SHORT_MESSAGE = 20
_NEVER_COUNTED = ("repeated_system", "stray_result", "no_user_message")


def remedy(
    timeline: Timeline, seq: int, progress: Callable[[float], object] = lambda _: None
) -> str:
    """Return a sentence such as "A limit of 14 messages keeps it until turn 9.", or "".

    `progress` is given the share that is done, and may raise to stop the work.
    """
    past = timeline.past
    if past.state.counter == FUNCTION or any(message.damaged for message in past.messages):
        return ""  # A replay would have other counts, or other seqs.
    try:
        policy = parse_spec(past.state.spec)
    except InvalidInput:
        return ""
    if not policy.can_simulate:
        return ""
    message, script = past.messages[seq], _with_further_turns(past)
    changes = _limits_to_hold(timeline, policy, message, script.counted[len(past.messages) :])
    sizes = [f"{size:,} {name.removeprefix('max_')}" for name, size in changes.items()]
    words = [f"a limit of {' and '.join(sizes)}"] if sizes else []
    roughly = "about" if "max_tokens" in changes else "at least"
    how_long = f" until {roughly} turn {past.state.turn + _FURTHER_TURNS:,}" if sizes else ""
    if message.kind == "tool" and getattr(policy, "mask_tools_after", None):
        changes["mask_tools_after"] = None
        words.append("no masking" if words else "turning masking off")
    played, ways = 0, []

    def tick(messages: int) -> None:
        nonlocal played
        played += messages
        progress(played / (2 * len(script.counted)))

    progress(0)
    if changes:
        wider = spec_of(dataclasses.replace(policy, **changes))
        if _keeps(simulate_windows(script, wider, tick), seq):
            ways.append(f"{' with '.join(words)} keeps it{how_long}")
    if policy.honours_pins:
        with_pin = dataclasses.replace(script, pins=script.pins | {seq})
        pinned = simulate_windows(with_pin, past.state.spec, tick)
        if _keeps(pinned, seq) and _too_large(pinned) <= _too_large(past):
            ways.append("a pin keeps it for good")
    return f"{', and '.join(ways).capitalize()}." if ways else ""


def _with_further_turns(past: Snapshot) -> ReplayScript:
    """Return the history with turns of its usual size added, since a person will ask again."""
    script, turn = script_of_past(past), []
    for role in ("user", "assistant"):
        sizes = [m.tokens for m in past.messages if m.kind == role and not makes_calls(m)]
        turn.append(
            ({"role": role, "content": "…"}, max(median_high(sizes or [0]), _SHORT_MESSAGE))
        )
    further, last = turn * _FURTHER_TURNS, script.inputs[-1]
    inputs = script.inputs + [MessageInputs(last.micros, last.tools)] * len(further)
    return dataclasses.replace(script, counted=script.counted + further, inputs=inputs)


def _limits_to_hold(
    timeline: Timeline, policy: Policy, message: Message, further: list[tuple[Json, int]]
) -> dict[str, Any]:
    """Return limits large enough for the message's turn, all later ones, and what never leaves."""
    past = timeline.past
    uncounted = {e.seq for e in past.evictions if e.reason in _NEVER_COUNTED}
    staying = {held.seq for held in past.state.window.held}
    needed = [tokens for _, tokens in further] + [
        m.tokens
        for m in past.messages
        if m.seq not in uncounted and (m.turn >= message.turn or m.seq in staying)
    ]
    extras = ("tools", "context", "profile", "framing")
    extra = max(
        (sum(m.tokens_by_kind.get(kind, 0) for kind in extras) for m in timeline.moments), default=0
    )
    share = getattr(policy, "evict_to", 1)
    tokens = math.ceil((sum(needed) + extra) / share)
    unit = 10 ** max(1, len(str(tokens)) - 2)
    sizes = (-(-tokens // unit) * unit, math.ceil(len(needed) / share))
    return {
        name: size
        for name, size, limit in zip(
            ("max_tokens", "max_messages"), sizes, limits_of(policy), strict=True
        )
        if limit and size > limit
    }


def _keeps(past: Snapshot, seq: int) -> bool:
    return any(m.seq == seq and not has_lost_text(m) for m in past.state.window.held)


def _too_large(past: Snapshot) -> int:
    return sum(step.too_large is not None for step in past.steps)
