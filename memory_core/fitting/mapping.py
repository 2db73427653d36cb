"""Fits messages of any shape: has them converted, and maps the engine's prompt back.

The engine sees only stand-ins. What is sent is the caller's own objects, or copies of them with
the policy's changes written in, so no field is lost in a conversion.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from memory_core import engine
from memory_core.edits import Edit
from memory_core.engine import Prompt
from memory_core.fitting.content import edited_content, text_part, unmarked
from memory_core.fitting.conversion import NOT_IN_LIST, Place, converted, system_piece
from memory_core.fitting.shape import STANDING, Parts, Piece, Shape
from memory_core.json_data import Json, from_sdk
from memory_core.reasoning import is_thinking
from memory_core.records import Recalled

_INSTRUCTIONS = ("system", "developer")
_AFTER_ALL = 2.0**40
_ORDER, _POSITION = map(itemgetter, map(Place._fields.index, ("order", "position")))


class ShapedPrompt(Prompt):
    """A prompt whose messages, tools and positions are those of the list that `fit` was given."""

    def __init__(
        self,
        prompt: Prompt,
        sent: list[tuple[int, Any]],
        system: Any,
        tools: list[Any] | None,
        recalled: list[Recalled],
    ) -> None:
        super().__init__(prompt.record, prompt.held, prompt.texts)
        self.system = system
        self._messages = [message for _, message in sent]
        self._kept = [position for position, _ in sent if position != NOT_IN_LIST]
        self._tools, self._recalled = tools, recalled

    @property
    def kept(self) -> list[int]:
        return list(self._kept)

    @property
    def tools(self) -> list[Any] | None:
        return self._tools

    @property
    def recalled(self) -> list[Recalled]:
        return list(self._recalled)


def fit_shape(
    shape: Shape, messages: Sequence[Any], policy: str, system: Any, tools: Any, **options: Any
) -> Prompt:
    """Do what `fit` does, for messages of a known shape. `options` go to the engine's `fit`."""
    shown, groups, whole, unseen = converted(shape, messages, system)
    counted = tools
    if isinstance(tools, Iterable) and not isinstance(tools, str | bytes | Mapping):
        tools = list(tools)
        counted = [unmarked(t) if isinstance(t, Mapping) else t for t in map(from_sdk, tools)]
    prompt = engine.fit(shown, policy, tools=counted, **options)

    given = _Given(shape, messages)
    outgoing = list(unseen)
    edits = {edit.seq: edit for edit in prompt.record.edits}
    touched = {*edits, *(attachment.seq for attachment in prompt.record.attachments)}
    # Backwards, so that what the policy adds or moves can go just before what follows it.
    following = _AFTER_ALL
    for seq, data, blocks in reversed(prompt.layout()):
        if seq is None:
            if data["role"] == "system" and (system is not None or not shape.has_system_messages):
                system = data["content"]
            else:
                following -= 0.25
                added = shape.message(data["role"], data["content"])
                outgoing.append(Place(following, NOT_IN_LIST, source=added))
            continue
        if not (places := groups[seq].places):
            continue
        first, is_edited = places[0], seq in touched and data != shown[seq]
        if first.position == NOT_IN_LIST:
            if is_edited:
                parts = _remaining(system_piece(system).parts, data, edits.get(seq))
                system = edited_content(system, parts)
            continue
        if not (is_edited or blocks) and first.order < following:
            outgoing += places  # As nearly all are, so this is kept short.
            following = first.order
            continue
        sent = given.edited(places, data, edits.get(seq)) if is_edited else [*places]
        if blocks and sent and given.piece(first).role == "user":
            sent[0] = sent[0]._replace(source=shape.with_block(given.source(sent[0]), blocks))
        elif blocks:
            added = shape.message("user", blocks)
            sent.insert(0, Place(first.order - 0.25, NOT_IN_LIST, source=added))
        if sent and following < first.order and given.piece(first).role in _INSTRUCTIONS:
            sent[0] = sent[0]._replace(order=following - 0.25)
        following = min(following, sent[0].order) if sent else following
        outgoing += sent
    outgoing.reverse()
    outgoing.sort(key=_ORDER)

    recalled = [
        hit._replace(seq=groups[hit.seq].places[0].position)
        for hit in prompt.recalled
        if groups[hit.seq].places
    ]
    rebuilt = shape.arranged(given.messages_of(outgoing, whole), messages)
    return ShapedPrompt(prompt, rebuilt, system, tools or None, recalled)


class _Given:
    """The caller's list. Only the messages that the policy changed are taken apart again."""

    def __init__(self, shape: Shape, messages: Sequence[Any]) -> None:
        self._shape, self._messages = shape, messages
        self._pieces: dict[int, list[Piece]] = {}

    def piece(self, place: Place) -> Piece:
        position = place.position
        if position not in self._pieces:
            self._pieces[position] = list(self._shape.pieces(position, self._messages[position]))
        return self._pieces[position][place.number]

    def source(self, place: Place) -> Any:
        return self.piece(place).source if place.source is None else place.source

    def edited(self, places: list[Place], data: Json, edit: Edit | None) -> list[Place]:
        """Share out an edited message among the pieces that it was made of."""
        own = [self.piece(place) for place in places]
        if data["role"] == "tool":  # A result is one piece, and there may be hundreds to mask.
            source = self._shape.edited(own[0], _remaining(own[0].parts, data, edit), ())
            return [Place(*places[0][:-1], source)]
        parts = _remaining([part for piece in own for part in piece.parts], data, edit)
        calls, sent = data.get("tool_calls") or [], []
        for place, piece in zip(places, own, strict=True):
            its_parts, parts = parts[: len(piece.parts)], parts[len(piece.parts) :]
            its_calls, calls = calls[: len(piece.calls)], calls[len(piece.calls) :]
            if piece.role == STANDING or (its_parts, its_calls) == ([*piece.parts], [*piece.calls]):
                sent.append(place)
            elif its_calls or any(its_parts):
                sent.append(Place(*place[:-1], self._shape.edited(piece, its_parts, its_calls)))
        return sent

    def messages_of(self, outgoing: list[Place], whole: list[list[Place]]) -> list[tuple[int, Any]]:
        """Put pieces together again, and give each message after its position."""
        found: list[tuple[int, Any]] = []
        for position, places in groupby(outgoing, _POSITION):
            sent = list(places)
            if position == NOT_IN_LIST:
                found += ((position, place.source) for place in sent)
                continue
            message, own = self._messages[position], whole[position]
            if sent != own and [place.source for place in sent] != [None] * len(own):
                message = self._shape.rebuilt(message, [self.source(place) for place in sent])
            found.append((position, message))
        return found


def _remaining(parts: Sequence[Json], data: Json, edit: Edit | None) -> Parts:
    """Match an edited message's content with the parts that it had."""
    content = data["content"]
    if isinstance(content, str) and len(parts) == 1:
        return [text_part(content)]
    places = list(range(len(parts)))
    if isinstance(content, str):  # One text stands for them all.
        places = [place for place in places if parts[place]["type"] == "text"][-1:] or [0]
        content = [text_part(content)]
    elif edit and edit.kind.endswith("no_reasoning"):
        places = [place for place in places if not is_thinking(parts[place])]
    elif edit and edit.kind == "last_parts":
        places = places[-edit.keep :]
    found = dict(zip(places, content or (), strict=False))
    return [found.get(place) for place in range(len(parts))]
