"""The ways in which a prompt may carry a message other than as it was added.

A step stores an `Edit`, and never a second copy of the text. The edited message is made again from
the history whenever it is needed, so what each kind of edit does is part of the stored format.
"""

import json
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Literal, NamedTuple

from memory_core.json_data import Json, clone, to_json
from memory_core.messages import Message, counted, data_of, readable
from memory_core.reasoning import without_reasoning

MASK = "[Tool result removed]"

# Beyond these, a value in a call's arguments is shortened as one JSON text.
_DEEPEST_ARGUMENT = 4
_LONGEST_ARGUMENT_LIST = 8

EditKind = Literal[
    "mask",
    "no_arguments",
    "shortened",
    "no_reasoning",
    "shortened_no_reasoning",
    "first_lines",
    "last_lines",
    "first_parts",
    "last_parts",
]

Gap = tuple[int, int, int]
"""What shortening left out: the number of a text in `texts_of`, and a range of its characters."""


class Edit(NamedTuple):
    """How one held message differs from the history's."""

    seq: int
    kind: EditKind
    keep: int
    """How many lines or parts remain, for the kinds that keep the first or the last."""
    tokens: int
    """What the edited message costs."""
    gaps: tuple[Gap, ...] = ()
    placeholder: str | None = None
    """What a masked result says, if that is not `MASK`."""
    calls: tuple[int, ...] = ()
    """For "no_arguments", the positions of the tool calls whose arguments are emptied."""


def edited(message: Message, edit: Edit) -> Message:
    """Return the copy of a message that a prompt carries."""
    if message.damaged:
        return message
    return standing_for(message, with_edit(data_of(message), edit), edit.tokens)


def with_edit(data: Json, edit: Edit) -> Json:
    """Return a message's dict as the edit leaves it."""
    if edit.kind == "no_arguments":
        return _without_arguments(data, edit.calls)
    if edit.kind == "mask" and edit.placeholder is not None:
        return {**data, "content": edit.placeholder}
    return edited_data(data, edit.kind, edit.keep, edit.gaps)


def edited_data(data: Json, kind: EditKind, keep: int = 0, gaps: Sequence[Gap] = ()) -> Json:
    if kind.endswith("no_reasoning"):
        data = without_reasoning(data)
    if kind.startswith("shortened"):
        return _with_gaps(data, gaps)
    if kind == "no_reasoning":
        return data
    if kind == "mask":
        return {**data, "content": MASK}
    from_end = kind.startswith("last")
    pieces = data["content"] if kind.endswith("parts") else lines_to_cut(data, from_end)
    kept = pieces[-keep:] if from_end else pieces[:keep]
    return {**data, "content": kept if kind.endswith("parts") else "".join(kept)}


def standing_for(message: Message, data: Json, tokens: int) -> Message:
    """Make a message with other content that takes this one's place in a prompt."""
    seq, turn, step, micros = message.seq, message.turn, message.step, message.micros
    return Message(seq, turn, step, micros, tokens, data, message.metadata, whole=message)


def has_lost_text(message: Message) -> bool:
    """Tell a masked or shortened copy from a whole message, and from one without reasoning."""
    return message.whole is not None and readable(message) != readable(message.whole)


def with_block(data: Json, block: str) -> Json:
    """Return the message with a marked block of text before its own content."""
    content = data.get("content")
    if isinstance(content, list):
        return {**data, "content": [{"type": "text", "text": block}, *content]}
    return {**data, "content": block + (content or "")}


def lines_to_cut(data: Json, from_end: bool) -> list[str]:
    """List the lines of the content, or of its outermost part, with their line breaks."""
    content = data.get("content")
    if isinstance(content, list) and content:
        part = content[-1 if from_end else 0]
        content = part["text"] if part["type"] == "text" else None
    if not content:
        return []
    *lines, last = content.split("\n")
    return [line + "\n" for line in lines] + [last]


def texts_of(data: Json) -> list[str]:
    """List the texts that can be shortened: the content's, then each value of a call's arguments.

    Arguments are shortened value by value, so that they stay the JSON object that providers need.
    """
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    _rewritten(data, collect)
    return texts


def gap_mark(omitted: str) -> str:
    """Return the mark that stands in place of omitted text, and says how much is missing."""
    lines = omitted.count("\n") if omitted.endswith("\n") else 0
    if lines:
        return f"[... {counted(lines, 'line')} omitted]\n"
    return f"[... {counted(len(omitted), 'character')} omitted]"


def _without_arguments(data: Json, positions: Sequence[int]) -> Json:
    calls = list(data["tool_calls"])
    for position in positions:
        call = calls[position]
        if call.get("function"):
            calls[position] = {**call, "function": {**call["function"], "arguments": "{}"}}
        else:
            calls[position] = {**call, "custom": {**call["custom"], "input": ""}}
    return {**data, "tool_calls": calls}


def _with_gaps(data: Json, gaps: Sequence[Gap]) -> Json:
    numbers = count()
    ranges: dict[int, list[tuple[int, int]]] = {}
    for number, start, stop in gaps:
        ranges.setdefault(number, []).append((start, stop))

    def shorten(text: str) -> str:
        pieces: list[str] = []
        position = 0
        for start, stop in ranges.get(next(numbers), ()):
            pieces += text[position:start], gap_mark(text[start:stop])
            position = stop
        return "".join(pieces) + text[position:]

    return _rewritten(data, shorten)


def _rewritten(data: Json, rewrite: Callable[[str], str]) -> Json:
    """Copy a message, with each of its texts passed through `rewrite` in a fixed order."""
    copy: Json = clone(data)
    content = copy.get("content")
    if isinstance(content, str):
        copy["content"] = rewrite(content)
    elif content:
        for part in content:
            if part["type"] == "text":
                part["text"] = rewrite(part["text"])
    targets = [call.get("function") or call.get("custom") for call in copy.get("tool_calls") or ()]
    for target in filter(None, [*targets, copy.get("function_call")]):
        if isinstance(target.get("input"), str):
            target["input"] = rewrite(target["input"])
        elif isinstance(arguments := target.get("arguments"), str):
            target["arguments"] = _rewritten_arguments(arguments, rewrite)
        elif isinstance(arguments, dict):
            target["arguments"] = _rewritten_value(arguments, rewrite, 0)
    return copy


def _rewritten_arguments(arguments: str, rewrite: Callable[[str], str]) -> str:
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        return rewrite(arguments)
    changed = _rewritten_value(value, rewrite, 0)
    return arguments if changed == value else to_json(changed)


def _rewritten_value(value: Any, rewrite: Callable[[str], str], depth: int) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if not isinstance(value, dict | list):
        return value
    if depth < _DEEPEST_ARGUMENT and isinstance(value, dict):
        return {key: _rewritten_value(item, rewrite, depth + 1) for key, item in value.items()}
    if depth < _DEEPEST_ARGUMENT and len(value) <= _LONGEST_ARGUMENT_LIST:
        return [_rewritten_value(item, rewrite, depth + 1) for item in value]
    text = to_json(value)
    changed = rewrite(text)
    return value if changed == text else changed
