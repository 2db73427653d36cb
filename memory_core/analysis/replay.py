"""Replaying: adding messages to a conversation on the in-memory store."""

from collections.abc import Callable
from itertools import pairwise

from memory_core.analysis.recorded import recorded
from memory_core.analysis.script import Script, script_of_past, script_of_transcript
from memory_core.counting import DEFAULT_COUNTER
from memory_core.engine.conversation import play, snapshot
from memory_core.engine.memory import Memory, for_windows_only, starting_with
from memory_core.engine.snapshot import Snapshot
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.transcripts import Transcript

Tick = Callable[[int], object]
"""Is told of each further number of messages played. It may raise, to stop the replay."""

_BATCH = 100


def _unheard(_: int) -> None:
    """The tick of a caller who shows no progress."""


def replay(
    transcript: Transcript,
    policy: str | None,
    counter: str = DEFAULT_COUNTER,
    embedder: Embedder | None = None,
    tick: Tick = _unheard,
) -> Snapshot:
    """Without a policy, a transcript that has steps of its own keeps them."""
    if past := recorded(transcript, counter):
        return simulate(past, policy, embedder, tick) if policy else past
    script = script_of_transcript(transcript, counter)
    return played(script, policy or DEFAULT_POLICY, embedder, tick)


def simulate(
    past: Snapshot, policy: str, embedder: Embedder | None = None, tick: Tick = _unheard
) -> Snapshot:
    """The same history under another policy. A pin holds from its message on."""
    return played(script_of_past(past), policy, embedder, tick)


def simulate_windows(script: Script, policy: str, tick: Tick = _unheard) -> Snapshot:
    """Like `played`, but its steps recall nothing."""
    return _played(script, for_windows_only(Memory(counter=script.counter)), policy, tick)


def played(
    script: Script, policy: str, embedder: Embedder | None = None, tick: Tick = _unheard
) -> Snapshot:
    """There is no profile, and under `summariser=model` the extractive summariser stands in."""
    memory = Memory(None, policy, counter=script.counter, embedder=embedder)
    return _played(script, memory, policy, tick)


def _played(script: Script, memory: Memory, policy: str, tick: Tick) -> Snapshot:
    chat, size = starting_with(memory, "replay", policy), len(script.counted)
    pins = script.pins if parse_spec(policy).honours_pins else frozenset()
    cuts = {*range(0, size, _BATCH), size, *script.clears, *(seq + 1 for seq in pins)}
    for start, stop in pairwise(sorted(cuts)):
        play(chat, script.counted[start:stop], script.cues[start:stop])
        if stop - 1 in pins:
            chat.pin(stop - 1)
        if stop in script.clears:
            chat.clear()
        tick(stop - start)
    return snapshot(chat)
