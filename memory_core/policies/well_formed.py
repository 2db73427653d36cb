"""Admits messages so that the window is always one that providers accept, whatever its size."""

from collections.abc import Iterable

from memory_core.messages import Message, data_of, makes_calls
from memory_core.policies.held import Window
from memory_core.records import Left
from memory_core.spans import each_seq


def admit(window: Window, message: Message) -> None:
    """Hold the message in its place, or refuse it as a repeat or a defect of the transcript."""
    kind, held = message.kind, window.held
    if kind == "tool":
        call = _call_answered_by(message)
        if call is not None and call in _awaited_calls(held):
            window.append(message)
        else:
            window.refuse(message, "stray_result")
        return
    has_system = bool(held) and held[0].kind == "system"
    if kind == "system" and has_system and _same_content(held[0], message):
        window.refuse(message, "repeated_system")
        return
    drop_unanswered_round(window)
    if kind == "system":
        if has_system:
            window.evict(0, 1, "replaced_system")
        window.prepend(message)
    elif kind == "user" or (held and held[-1].turn == message.turn and held[-1].kind != "system"):
        window.append(message)
    else:
        window.refuse(message, "no_user_message")


def drop_unanswered_round(window: Window) -> None:
    held = window.held
    if not held or held[-1].kind == "user":
        return
    if (held[-1].kind == "tool" or makes_calls(held[-1])) and _awaited_calls(held):
        window.evict(_last_round_start(held), len(held), "unanswered_call")


def quotable(turns: Iterable[Message]) -> list[Message]:
    """The messages of finished turns, but for system messages and defects."""
    messages, window = [message for message in turns if not message.damaged], Window()
    window.turn, window.records = 0, []
    for message in messages:
        admit(window, message)
        if message.kind == "user":  # No earlier turn bears on the rest.
            window.held, window.spans = [message], ((message.seq, message.seq + 1),)
    drop_unanswered_round(window)
    out = {seq for left in window.records if isinstance(left, Left) for seq in each_seq(left.spans)}
    return [message for message in messages if message.kind != "system" and message.seq not in out]


def _same_content(one: Message, other: Message) -> bool:
    return data_of(one).get("content") == data_of(other).get("content")


def _last_round_start(held: list[Message]) -> int:
    index = len(held) - 1
    while index > 0 and held[index].kind == "tool":
        index -= 1
    return index


def _awaited_calls(held: list[Message]) -> list[str | None]:
    """The calls of the last round that have no result yet. Ids repeat, so no other is searched."""
    start = _last_round_start(held)
    if start < 0 or not makes_calls(held[start]):
        return []
    data = data_of(held[start])
    awaited = [call.get("id") for call in data.get("tool_calls") or ()]
    if data.get("function_call"):
        awaited.append(f"\0{data['function_call'].get('name')}")
    for result in held[start + 1 :]:
        if (call := _call_answered_by(result)) in awaited:  # Else its stored record is wrong.
            awaited.remove(call)
    return awaited


def _call_answered_by(result: Message) -> str | None:
    data = data_of(result)
    # A legacy function call has no id, so its name stands in, marked apart from real ids.
    return f"\0{data.get('name')}" if data["role"] == "function" else data.get("tool_call_id")
