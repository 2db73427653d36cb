"""Replay a transcript or a stored history under a policy, on an in-memory store."""

import json
from collections.abc import Callable
from itertools import pairwise

from memory_core.analysis.script import Script, script_of_past, script_of_transcript
from memory_core.counting import DEFAULT_COUNTER
from memory_core.engine import (
    Links,
    Memory,
    Snapshot,
    create,
    for_windows_only,
    play,
    restore,
    snapshot,
    starting_with,
    unpack,
)
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.transcripts import Notes, Transcript
from memory_core.transcripts.bodies import read_tools

Tick = Callable[[int], object]
"""A progress callback, given the size of each batch of messages played. It may raise to stop."""

_BATCH = 100


def no_tick(_: int) -> None:
    """Ignore progress."""


def replay(
    transcript: Transcript,
    policy: str | None,
    counter: str = DEFAULT_COUNTER,
    embedder: Embedder | None = None,
    tick: Tick = no_tick,
) -> Snapshot:
    """Replay a transcript. Without a policy, one that has recorded steps keeps them."""
    if past := recorded(transcript, counter):
        return simulate(past, policy, embedder, tick) if policy else past
    script = script_of_transcript(transcript, counter)
    return played(script, policy or DEFAULT_POLICY, embedder, tick)


def simulate(
    past: Snapshot, policy: str, embedder: Embedder | None = None, tick: Tick = no_tick
) -> Snapshot:
    """Replay a stored history under another policy. A pin holds from its message on."""
    return played(script_of_past(past), policy, embedder, tick)


def played(
    script: Script, policy: str, embedder: Embedder | None = None, tick: Tick = no_tick
) -> Snapshot:
    """Replay a script under a policy.

    There is no profile, and under `summariser=model` the extractive summariser stands in.
    """
    memory = Memory(None, policy, counter=script.counter, embedder=embedder)
    return _play_into(script, memory, policy, tick)


def simulate_windows(script: Script, policy: str, tick: Tick = no_tick) -> Snapshot:
    """Replay like `played`, but skip recall, for callers that need only the windows."""
    return _play_into(script, for_windows_only(Memory(counter=script.counter)), policy, tick)


def recorded(transcript: Transcript, counter: str) -> Snapshot | None:
    """Load the recorded steps of a call log or a full export. None if it has only messages."""
    if transcript.log is None and not transcript.calls:
        return None
    chat = Memory(counter=counter, ttl="never").conversation("recorded")
    if transcript.log is None:
        create(chat, transcript.messages, None, "recorded", transcript.times, transcript.calls)
    else:
        links = Links()
        restore(chat, unpack(transcript.messages, transcript.times or (), transcript.log), links)
        links.finish()
    return snapshot(chat)


def read_definitions(data: bytes | str, name: str) -> list[Json]:
    """Parse tool definitions of any provider: a JSON list, one alone, or a request with "tools"."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it is nested too deeply"
        raise InvalidInput(f"{name} cannot be read as JSON: {cause}.") from None
    if isinstance(value, dict) and not {"tools", "functions"} & value.keys():
        value = [value]
    tools = read_tools(value if isinstance(value, dict) else {"tools": value}, name, Notes())
    if not tools:
        raise InvalidInput(
            f"{name} holds no tool definitions; give the list that is sent as tools."
        )
    return tools


def _play_into(script: Script, memory: Memory, policy: str, tick: Tick) -> Snapshot:
    chat, size = starting_with(memory, "replay", policy), len(script.counted)
    pins = script.pins if parse_spec(policy).honours_pins else frozenset()
    cuts = {*range(0, size, _BATCH), size, *script.clears, *(seq + 1 for seq in pins)}
    for start, stop in pairwise(sorted(cuts)):
        play(chat, script.counted[start:stop], script.inputs[start:stop])
        if stop - 1 in pins:
            chat.pin(stop - 1)
        if stop in script.clears:
            chat.clear()
        tick(stop - start)
    return snapshot(chat)
