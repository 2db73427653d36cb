"""Adds whole transcripts to a conversation, for import and replay."""

from collections.abc import Sequence

from memory_core.calls import LoggedCall
from memory_core.engine.arguments import all_times, checked_name
from memory_core.engine.attachments import MessageInputs, Tools, tools_text
from memory_core.engine.conversation import Conversation
from memory_core.engine.write.call_log import CallLog, add_call_log
from memory_core.engine.write.change import Change
from memory_core.engine.write.handle import SectionSources
from memory_core.engine.write.steps import NewMessages, add_messages
from memory_core.json_data import Json
from memory_core.messages import Message, in_place_flags
from memory_core.policies.keep_all import AsObserved
from memory_core.policies.window import Future


def create(
    chat: Conversation,
    messages: list[Json],
    tools: Tools | None,
    title: str | None,
    times: Sequence[int | None] | None = None,
    calls: Sequence[LoggedCall] | None = None,
) -> bool:
    """Store checked messages as a new conversation, in one commit. Return False if it exists.

    They are what an application sends, so no instruction among them replaces another. With
    `calls`, its steps are those observed, whatever its policy was to be.
    """
    handle = chat.handle.with_initial_spec(AsObserved.name) if calls else chat.handle
    known_times = times or [None] * len(messages)

    def fill(change: Change) -> bool:
        if change.base is not None:
            return False
        if calls:
            add_call_log(change, CallLog(messages, known_times, calls))
        else:
            definitions = tools_text(tools)
            dated = zip(all_times(known_times, change.now), in_place_flags(messages), strict=True)
            inputs = [MessageInputs(at, definitions, in_place=flag) for at, flag in dated]
            add_messages(change, NewMessages(messages, inputs=inputs))
        change.rename(None if title is None else checked_name(title, "A title"))
        return True

    sources = SectionSources(handle.services, handle.key)
    handle.warm_up(sources, handle.initial_spec, messages)
    return handle.write(fill, sources) is not None


def add_part_of_list(
    chat: Conversation, messages: list[Json], tools: Tools | None, in_place: Sequence[bool]
) -> list[Message]:
    """Add checked messages from a file, each with its flag from `in_place_flags`."""
    now, definitions = chat.handle.journal.now(), tools_text(tools)
    inputs = [MessageInputs(now, definitions, in_place=flag) for flag in in_place]
    return chat.handle.add(NewMessages(messages, inputs=inputs)) if messages else []


def play(
    chat: Conversation,
    counted: Sequence[tuple[Json, int]],
    inputs: Sequence[MessageInputs],
    future: Future,
) -> None:
    """Add a stretch of a finished transcript: checked messages, each with its tokens."""
    messages, tokens = [data for data, _ in counted], [tokens for _, tokens in counted]
    chat.handle.add(NewMessages(messages, inputs=inputs, tokens=tokens, future=future))
