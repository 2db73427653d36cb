"""What would have kept a lost message. Nothing is advised that a replay has not confirmed."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from memory_core.analysis.replay import simulate_windows
from memory_core.analysis.timeline import Timeline
from memory_core.counting import FUNCTION
from memory_core.edits import has_lost_text
from memory_core.engine.snapshot import Snapshot
from memory_core.errors import InvalidInput
from memory_core.messages import Message
from memory_core.policies.as_observed import AsObserved
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.spec import parse_spec, spec_of

Tell = Callable[[float], object]
"""Is told the share that is done. It may raise, to stop the work."""

_NEVER_COUNTED = ("repeated_system", "stray_result", "no_user_message")


def remedy(timeline: Timeline, seq: int, tell: Tell = float) -> str:
    """A sentence such as "A limit of 5,900 tokens, or a pin, keeps it to the end.", or ""."""
    past = timeline.past
    if past.state.counter == FUNCTION or any(message.damaged for message in past.messages):
        return ""  # A replay would have other counts, or other seqs.
    try:
        policy = parse_spec(past.state.spec)
    except InvalidInput:
        return ""
    if isinstance(policy, AsObserved):
        return ""
    message, ways = past.messages[seq], []
    changes = _limits_to_hold(timeline, policy, message)
    sizes = [f"{size:,} {name.removeprefix('max_')}" for name, size in changes.items()]
    words = [f"a limit of {' and '.join(sizes)}"] if sizes else []
    if message.kind == "tool" and getattr(policy, "mask_tools_after", None):
        changes["mask_tools_after"] = None
        words.append("no masking" if words else "turning masking off")
    played = 0

    def tick(messages: int) -> None:
        nonlocal played
        played += messages
        tell(played / (2 * len(past.messages)))

    tell(0)
    if changes:
        wider = spec_of(dataclasses.replace(policy, **changes))
        if _keeps(simulate_windows(past, wider, (), tick), seq):
            ways.append(" with ".join(words))
    if policy.honours_pins:
        pinned = simulate_windows(past, past.state.spec, [message.seq], tick)
        if _keeps(pinned, message.seq) and _too_large(pinned) <= _too_large(past):
            ways.append("a pin")
    subject = f"{ways[0]}, or {ways[1]}," if ways[1:] else "".join(ways)
    return f"{subject.capitalize()} keeps it to the end." if ways else ""


def _limits_to_hold(timeline: Timeline, policy: Policy, message: Message) -> dict[str, Any]:
    """Room for the message's turn, all that follows it, and whatever earlier never leaves."""
    past = timeline.past
    uncounted = {e.seq for e in past.evictions if e.reason in _NEVER_COUNTED}
    staying = {held.seq for held in past.state.window.held}
    needed = [
        m
        for m in past.messages
        if m.seq not in uncounted and (m.turn >= message.turn or m.seq in staying)
    ]
    extras = ("tools", "context", "profile", "framing")
    extra = max(
        (sum(m.tokens_by_kind.get(kind, 0) for kind in extras) for m in timeline.moments), default=0
    )
    share = getattr(policy, "evict_to", 1)
    tokens = math.ceil((sum(m.tokens for m in needed) + extra) / share)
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
