"""Write a message out for reading, and find which parts of that text a shortened copy lacks."""

import json
from collections.abc import Collection, Iterator

from memory_core.edits import Edit, texts_of, with_edit
from memory_core.json_data import Json, to_json
from memory_core.messages import calls_of, readable_data

Range = tuple[int, int]
"""A half-open range of characters."""


def written_out(data: Json) -> str:
    """Return a message's text, then each tool call with its arguments unescaped, one a line."""
    said = readable_data({**data, "tool_calls": None, "function_call": None})
    lines, whole = [said] if said else [], set(texts_of(data))
    for name, arguments in calls_of(data):
        lines.append(f"→ {name}")
        try:
            lines += _argument_lines("", json.loads(arguments), whole)
        except (ValueError, RecursionError):
            lines.append(arguments)
    return "\n".join(lines)


def lost_to_edit(data: Json, edit: Edit) -> list[Range]:
    """Return the ranges of `written_out(data)` that an edit leaves out."""
    if not edit.gaps:
        return lost_between(data, with_edit(data, edit))
    whole, starts, position = written_out(data), [], 0
    for text in texts_of(data):
        start = whole.find(text, position)
        if start < 0:
            return lost_between(data, with_edit(data, edit))
        starts.append(start)
        position = start + len(text)
    return [(starts[number] + start, starts[number] + stop) for number, start, stop in edit.gaps]


def lost_between(data: Json, sent: Json) -> list[Range]:
    """Return the one range of `written_out(data)` outside which the sent copy is the same."""
    whole, copy = written_out(data), written_out(sent)
    start = _alike(whole, copy)
    stop = len(whole) - _alike(whole[start:][::-1], copy[start:][::-1])
    return [(start, stop)] if start < stop else []


def _alike(one: str, other: str) -> int:
    """Count the characters with which both texts begin."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _argument_lines(name: str, value: object, whole: Collection[str]) -> Iterator[str]:
    """Yield a line for each value. One in `whole` is shortened as JSON, and so is shown as that."""
    label = f"{name}: " if name else ""
    if isinstance(value, str):
        yield label + value
    elif not isinstance(value, dict | list) or to_json(value) in whole:
        yield label + to_json(value)
    else:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _argument_lines(f"{name}.{key}" if name else str(key), item, whole)
