"""Join the chunks of a streamed chat completion. Chat, Watch and the log reader all use this.

A chunk of the wrong shape raises `AttributeError`, `LookupError` or `TypeError`, which each caller
reports in its own terms.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from memory_core.json_data import Json

# These arrive whole, and some servers repeat them in every chunk.
LABELS = frozenset({"role", "id", "type", "index", "format", "signature"})

_BLOCK_TEXTS = ("text", "summary", "thinking")
# In these, two equal pieces in a row are both meant.
_TEXTS = frozenset(
    {"content", "refusal", "reasoning", "reasoning_content", "arguments", "input", "transcript"}
).union(_BLOCK_TEXTS, {"data"})
# OpenRouter's and LiteLLM's lists of signed reasoning.
_REASONING_LISTS = ("reasoning_details", "thinking_blocks")


def merge_chunks(chunks: Sequence[Json]) -> Json:
    """Return the completion that the server would have sent without streaming, with one choice."""
    choices = _first_choice([choice for chunk in chunks for choice in chunk.get("choices") or ()])
    deltas = [choice.get("delta") or {} for choice in choices]
    message = {"role": "assistant", "content": None} | _merge(deltas)
    for whole in (choice["message"] for choice in choices if choice.get("message")):
        message |= {key: value for key, value in whole.items() if value or not message.get(key)}
    # Servers differ in which chunk has the usage, and a few put it in the choice.
    usage = _latest(holder.get("usage") or {} for holder in (*choices, *chunks))
    choice = {"message": message, "finish_reason": _latest(choices).get("finish_reason")}
    return _latest(chunks) | {"choices": [choice], "usage": usage}


def text_in(chunk: Json) -> str:
    """Return the text that one chunk adds to the reply, without any reasoning."""
    parts = _as_parts(delta_in(chunk).get("content") or "")
    return "".join(part["text"] for part in parts if part["type"] == "text")


def delta_in(chunk: Json) -> Json:
    """Return the piece of a message that one chunk carries."""
    choice = (chunk.get("choices") or [{}])[0]
    return choice.get("delta") or choice.get("message") or {}


def _first_choice(choices: list[Json]) -> list[Json]:
    """Leave out the alternatives that a request with `n` asked for.

    If only a later index ever finishes, the server is numbering the pieces of a single reply.
    """
    finished = {choice.get("index") or 0 for choice in choices if choice.get("finish_reason")}
    if finished and 0 not in finished:
        return choices
    return [choice for choice in choices if not choice.get("index")]


def _latest(objects: Iterable[Json]) -> Json:
    """Take the last value that each field was given, ignoring blanks."""
    return {key: value for each in objects for key, value in each.items() if value or value == 0}


def _merge(pieces: Iterable[Json]) -> Json:
    """Join the pieces of one object, field by field."""
    fields = defaultdict[str, list[Any]](list)
    for piece in pieces:
        for key, value in piece.items():
            if value is not None:
                fields[key].append(value)
    return {key: _join(key, values) for key, values in fields.items()}


def _join(key: str, values: list[Any]) -> Any:
    """Join the values that one field had in successive pieces."""
    values = [value for value in values if value not in ("", [], {})] or values[:1]
    if key in LABELS:
        return values[0]
    if key == "tool_calls":
        return _merge_calls([piece for value in values for piece in value])
    if all(isinstance(value, str) for value in values):
        is_repeated = key not in _TEXTS and len(set(values)) == 1
        return values[0] if is_repeated else "".join(values)
    if key in ("content", "thinking"):
        return _merge_parts([part for value in values for part in _as_parts(value)])
    if all(isinstance(value, dict) for value in values):
        return _merge(values)
    if all(isinstance(value, list) for value in values):
        items = [item for value in values for item in value]
        return _merge_reasoning(items) if key in _REASONING_LISTS else items
    return values[-1]


def _as_parts(content: Any) -> list[Json]:
    if isinstance(content, list):
        return content
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    raise TypeError("Content is text or a list of parts.")


def _merge_parts(pieces: list[Json]) -> list[Json]:
    """Join each run of text, or of Mistral's thinking, into one content part."""
    blocks: list[_Block] = []
    for piece in pieces:
        if blocks and blocks[-1].is_continued_by(piece):
            blocks[-1].add(piece)
        else:
            blocks.append(_Block(piece))
    return [_merge(block.pieces) for block in blocks]


def _merge_reasoning(pieces: list[Json]) -> list[Json]:
    """Join reasoning by type and index, since a signature holds only for its whole text."""
    blocks: list[_Block] = []
    open_blocks = defaultdict[Any, dict[str, _Block]](dict)
    for piece in pieces:
        by_type, kind = open_blocks[piece.get("index")], piece.get("type", "")
        if kind in by_type and by_type[kind].is_continued_by(piece):
            by_type[kind].add(piece)
            continue
        blocks.append(_Block(piece))
        if "data" in piece:  # Encrypted reasoning ends a block, even where every index is 0.
            by_type.clear()
        else:
            by_type[kind] = blocks[-1]
    return [_merge(block.pieces) for block in blocks]


class _Block:
    """The pieces of one content part, or of one block of reasoning."""

    def __init__(self, first: Json) -> None:
        self.pieces: list[Json] = []
        self._labels: Json = {}
        self._has_text = False
        self.add(first)

    def add(self, piece: Json) -> None:
        self.pieces.append(piece)
        self._labels |= {key: piece[key] for key in ("type", "id", "signature") if piece.get(key)}
        self._has_text |= any(map(piece.get, _BLOCK_TEXTS))

    def is_continued_by(self, piece: Json) -> bool:
        if any(piece.get(key) not in (None, "", label) for key, label in self._labels.items()):
            return False
        if any(map(piece.get, _BLOCK_TEXTS)):
            is_signed = self._has_text and "signature" in self._labels
            return not is_signed or bool(piece.get("signature"))
        return any(key in piece for key in (*_BLOCK_TEXTS, "signature"))


def _merge_calls(pieces: list[Json]) -> list[Json]:
    """Sort pieces into tool calls. The `index` alone cannot: it may be missing, or always 0."""
    calls: list[_Call] = []
    latest: dict[tuple[Any, Any], _Call] = {}  # By id and index, of which None matches any.
    for piece in pieces:
        id, index = piece.get("id") or None, piece.get("index")
        call = latest.get((id, index))
        if call is None and id and not _function(piece).get("name"):
            call = latest.get((id, None))
        call = call or latest.get((None, index))
        if call is None or not call.is_continued_by(piece):
            calls.append(call := _Call())
        call.add(piece)
        for place in ((id, index), (id, None), (None, index), (None, None)):
            latest[place] = call
    return [call.merged() for call in calls]


class _Call:
    """The pieces of one tool call."""

    def __init__(self) -> None:
        self._pieces: list[Json] = []
        self._arguments: list[Any] = []
        self._id = self._name = ""

    def add(self, piece: Json) -> None:
        self._pieces.append(piece)
        self._id = self._id or piece.get("id") or ""
        self._name = self._name or _function(piece).get("name") or ""
        if arguments := _function(piece).get("arguments"):
            self._arguments.append(arguments)

    def is_continued_by(self, piece: Json) -> bool:
        name, arguments = _function(piece).get("name"), _function(piece).get("arguments")
        if self._id and piece.get("id") not in (None, "", self._id):
            # A few servers make up a new id for every piece of the arguments.
            return not name and bool(arguments) and not self._has_whole_arguments()
        if not (name and self._name):
            return True
        if name != self._name:  # Either another call, or the rest of this one's name.
            return not (self._arguments or piece.get("type"))
        return bool(self._id and not arguments) or not self._has_whole_arguments()

    def merged(self) -> Json:
        call = _merge(self._pieces)
        call.pop("index", None)
        if "function" in call:
            call.setdefault("type", "function")
            call["function"].setdefault("arguments", "")
        return call

    def _has_whole_arguments(self) -> bool:
        last = self._arguments[-1] if self._arguments else ""
        if not isinstance(last, str):
            return True
        try:
            return last.rstrip().endswith("}") and json.loads("".join(self._arguments)) is not None
        except (ValueError, RecursionError):
            return False


def _function(piece: Json) -> Json:
    return piece.get("function") or piece.get("custom") or {}
