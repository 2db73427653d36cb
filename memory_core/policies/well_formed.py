"""Admits messages so that the window is always one that providers accept, whatever its size."""

from collections.abc import Iterable

from memory_core.messages import Message, data_of, instruction_key, makes_calls
from memory_core.policies.thinking import drop_plain_reasoning
from memory_core.policies.window import Window
from memory_core.records import Left
from memory_core.spans import each_seq


def admit(window: Window, message: Message, keep_reasoning: bool = True) -> None:
    """Hold the message in its place, or refuse it as a repeat or a defect of the transcript."""
    if message.kind == "system":
        place_instruction(window, message)
    elif message.kind == "tool":
        call = _call_answered_by(message)
        if call is not None and call in _awaited_calls(window.held):
            window.append(message)
        else:
            window.refuse(message, "stray_result")
    else:
        last = window.held[-1] if window.held else None
        if not (last and last.is_bare and last.kind in ("user", "assistant")):
            drop_unanswered_round(window)
            if message.kind == "user" and not keep_reasoning:
                drop_plain_reasoning(window)
            last = window.newest()
        if message.kind == "user" or (last and last.turn == message.turn):
            window.append(message)
        else:
            window.refuse(message, "no_user_message")


def awaits_results(window: Window) -> bool:
    held = window.held
    if not held or (held[-1].is_bare and held[-1].kind != "tool"):
        return False
    return (held[-1].kind == "tool" or makes_calls(held[-1])) and bool(_awaited_calls(held))


def drop_unanswered_round(window: Window) -> None:
    if awaits_results(window):
        window.evict(_last_round_start(window.held), len(window.held), "unanswered_call")


def quotable(stretch: Iterable[Message]) -> list[Message]:
    """List the messages that a section may quote: all but instructions and defects."""
    messages = [message for message in stretch if not message.damaged]
    window = Window().working_copy(lambda _: 0, 0, 0, [])
    for message in messages:
        if message.kind != "system":
            admit(window, message)
        if message.kind == "user":  # No earlier turn bears on the rest.
            window.hold([message], ((message.seq, message.seq + 1),))
    drop_unanswered_round(window)
    out = {seq for left in window.records if isinstance(left, Left) for seq in each_seq(left.spans)}
    return [message for message in messages if message.kind != "system" and message.seq not in out]


def place_instruction(window: Window, message: Message) -> None:
    """Hold a system or developer message: where it stands, or at the start in place of the last."""
    held = window.held
    if instruction_key(message) in window.instructions:
        window.refuse(message, "repeated_system")
    elif message.in_place:
        # Providers let nothing stand between a call and its results.
        window.insert(_last_round_start(held) if awaits_results(window) else len(held), message)
    else:
        place = window.opening_instructions()
        for index, other in enumerate(held[:place]):
            if other.role == message.role and not other.in_place:
                window.evict(index, index + 1, "replaced_system")
                place = index
                break
        window.insert(place, message)


def _last_round_start(held: list[Message]) -> int:
    index = len(held) - 1
    while index > 0 and held[index].kind == "tool":
        index -= 1
    return index


def _awaited_calls(held: list[Message]) -> list[str | None]:
    """List the last round's calls that have no result yet. Ids repeat, so no other is searched."""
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
