"""Prepare a history for replay, counting its tokens once for any number of policies."""

import time
from dataclasses import dataclass, replace

from memory_core.counting import DEFAULT_COUNTER, FUNCTION, make_counter
from memory_core.engine import MessageInputs, Snapshot, Tools, all_times, context_text, tools_text
from memory_core.json_data import Json
from memory_core.messages import data_of, in_place_flags, readable, readable_data
from memory_core.records import StepTaken, Text
from memory_core.transcripts import Transcript
from memory_core.transcripts.call_logs import added_to


@dataclass(frozen=True)
class Script:
    """All that a replay needs: the counted messages, their inputs, the clears and the pins."""

    counted: list[tuple[Json, int]]
    """Each message, and its tokens."""
    inputs: list[MessageInputs]
    """For each message, the time, tool definitions and context that it is added with."""
    counter: str
    clears: frozenset[int] = frozenset()
    """The first seq after each clear."""
    pins: frozenset[int] = frozenset()

    def with_tools(self, tools: Tools | None) -> "Script":
        """Return a copy that uses these tool definitions wherever it has none."""
        text = tools_text(tools)
        return replace(
            self, inputs=[each._replace(tools=each.tools or text) for each in self.inputs]
        )


def with_tools(transcript: Transcript, tools: list[Json] | None) -> Transcript:
    """Return a copy that uses these tool definitions wherever it has none, in its calls too."""
    if not tools:
        return transcript
    calls = [call._replace(tools=call.tools or tools) for call in transcript.calls or ()]
    return replace(transcript, tools=transcript.tools or tools, calls=calls or None)


def script_of_transcript(transcript: Transcript, counter: str) -> Script:
    count, tools = make_counter(counter).message, tools_text(transcript.tools)
    times = transcript.times or [None] * len(transcript.messages)
    dates = all_times(times, time.time_ns() // 1000)
    flags = in_place_flags(transcript.messages)
    inputs = [
        MessageInputs(at, tools, in_place=flag) for at, flag in zip(dates, flags, strict=True)
    ]
    return Script([(data, count(data)) for data in transcript.messages], inputs, counter)


def script_of_past(past: Snapshot) -> Script:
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
    return Script(counted, inputs[::-1], counter, clears, pins)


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
