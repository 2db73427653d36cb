"""Replay a transcript or a stored history under a policy, on an in-memory store.

A history is first made into a `ReplayScript`, so that its tokens are counted once for any number of
policies.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from memory_core.counting import DEFAULT_COUNTER, FUNCTION, make_counter
from memory_core.engine import (
    Conversation,
    Links,
    Memory,
    MessageInputs,
    Snapshot,
    Tools,
    WindowsOnlyMemory,
    all_times,
    context_text,
    create,
    play,
    restore,
    snapshot,
    starting_with,
    tools_text,
    unpack,
)
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import data_of, in_place_flags, readable, readable_data
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.policies.window import Future
from memory_core.records import StepTaken, Text
from memory_core.transcripts import Notes, Transcript
from memory_core.transcripts.bodies import read_tools
from memory_core.transcripts.call_logs import added_to

Tick = Callable[[int], object]
"""A progress callback, given the size of each batch of messages played. It may raise to stop."""

_BATCH = 100


@dataclass(frozen=True)
class ReplayScript:
    """All that a replay needs: the counted messages, their inputs, the clears and the pins."""

    counted: list[tuple[Json, int]]
    """Each message, and its tokens."""
    inputs: list[MessageInputs]
    """For each message, the time, tool definitions and context that it is added with."""
    counter: str
    clears: frozenset[int] = frozenset()
    """The first seq after each clear."""
    pins: frozenset[int] = frozenset()

    def with_tools(self, tools: Tools | None) -> "ReplayScript":
        """Return a copy that uses these tool definitions wherever it has none."""
        text = tools_text(tools)
        return replace(
            self, inputs=[each._replace(tools=each.tools or text) for each in self.inputs]
        )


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
    if past := load_recorded(transcript, counter):
        return simulate(past, policy, embedder, tick) if policy else past
    script = script_of_transcript(transcript, counter)
    return play_script(script, policy or DEFAULT_POLICY, embedder, tick)


def simulate(
    past: Snapshot, policy: str, embedder: Embedder | None = None, tick: Tick = no_tick
) -> Snapshot:
    """Replay a stored history under another policy. A pin holds from its message on."""
    return play_script(script_of_past(past), policy, embedder, tick)


def play_script(
    script: ReplayScript, policy: str, embedder: Embedder | None = None, tick: Tick = no_tick
) -> Snapshot:
    """Replay a script under a policy.

    There is no profile, and under `summariser=model` the extractive summariser stands in.
    """
    memory = Memory(None, policy, counter=script.counter, embedder=embedder)
    return _play_into(script, memory, policy, tick)


def simulate_windows(script: ReplayScript, policy: str, tick: Tick = no_tick) -> Snapshot:
    """Replay like `play_script`, but skip recall, for callers that need only the windows."""
    return _play_into(script, WindowsOnlyMemory(counter=script.counter), policy, tick)


def play_start(chat: Conversation, script: ReplayScript, size: int, tick: Tick = no_tick) -> None:
    """Add a script's first `size` messages to a conversation, with its pins and clears."""
    pins = script.pins if parse_spec(chat.policy).honours_pins else frozenset()
    future = Future([data for data, _ in script.counted[:size]])
    cuts = {*range(0, size, _BATCH), size, *script.clears, *(seq + 1 for seq in pins)}
    for start, stop in pairwise(sorted(cut for cut in cuts if cut <= size)):
        play(chat, script.counted[start:stop], script.inputs[start:stop], future)
        if stop - 1 in pins:
            chat.pin(stop - 1)
        if stop in script.clears:
            chat.clear()
        tick(stop - start)


def load_recorded(transcript: Transcript, counter: str) -> Snapshot | None:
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


def with_tools(transcript: Transcript, tools: list[Json] | None) -> Transcript:
    """Return a copy that uses these tool definitions wherever it has none, in its calls too."""
    if not tools:
        return transcript
    calls = [call._replace(tools=call.tools or tools) for call in transcript.calls or ()]
    return replace(transcript, tools=transcript.tools or tools, calls=calls or None)


def script_of_transcript(transcript: Transcript, counter: str) -> ReplayScript:
    count, tools = make_counter(counter).message, tools_text(transcript.tools)
    times = transcript.times or [None] * len(transcript.messages)
    dates = all_times(times, time.time_ns() // 1000)
    flags = in_place_flags(transcript.messages)
    inputs = [
        MessageInputs(at, tools, in_place=flag) for at, flag in zip(dates, flags, strict=True)
    ]
    return ReplayScript([(data, count(data)) for data in transcript.messages], inputs, counter)


def script_of_past(past: Snapshot) -> ReplayScript:
    """Prepare a stored history with its times, tools, context, clears and pins.

    Damaged messages are left out.
    """
    messages = [message for message in past.messages if not message.damaged]
    counter, counted = past.state.counter, [(data_of(m), m.tokens) for m in messages]
    if counter == FUNCTION:
        counter, count = DEFAULT_COUNTER, make_counter(DEFAULT_COUNTER).message
        counted = [(data, count(data)) for data, _ in counted]
    steps = {step.seq: step.stored for step in past.steps}
    # A message is added with the tool definitions of the step that follows it.
    tools = _attached(past, past.steps[-1].stored, "tools") if past.steps else None
    inputs = []
    for message in reversed(messages):
        step = steps.get(message.seq)
        tools = _attached(past, step, "tools") if step else tools
        context = _context(past, step) if step else None
        inputs.append(MessageInputs(message.micros, tools, context, message.in_place))
    places = {message.seq: place for place, message in enumerate(messages)}
    clears = frozenset(sum(message.seq < seq for message in messages) for seq in past.clears)
    pins = frozenset(places[seq] for seq, _ in past.state.pins if seq in places)
    return ReplayScript(counted, inputs[::-1], counter, clears, pins)


def _play_into(script: ReplayScript, memory: Memory, policy: str, tick: Tick) -> Snapshot:
    chat = starting_with(memory, "replay", policy)
    play_start(chat, script, len(script.counted), tick)
    return snapshot(chat)


def _attached(past: Snapshot, step: StepTaken, kind: str) -> Text | None:
    refs = (a.ref for a in step.attachments if a.kind == kind and a.ref in past.texts)
    return next((Text(ref, past.texts[ref]) for ref in refs), None)


def _context(past: Snapshot, step: StepTaken) -> Text | None:
    """Return a step's one-turn context, which an application would send under any policy."""
    added = []
    for each in step.altered:
        if each.kind == "context":
            text = readable_data(past.sources.message(each.ref))
            own = "" if each.seq is None else readable(past.messages[each.seq])
            extra = "".join(text.rsplit(own, 1)) if own and own in text else added_to(own, text)
            added.append((text if extra is None else extra).strip())
    return context_text(added) if added else _attached(past, step, "context")
