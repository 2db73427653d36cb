"""Fits messages of any shape: makes chat messages of them, and maps the engine's prompt back.

The engine sees only stand-ins. What is sent is the caller's own objects, or copies of them with
the policy's changes written in, so no field is lost in a conversion.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

from memory_core import engine
from memory_core.edits import Edit
from memory_core.engine import Prompt
from memory_core.fitting.content import (
    checked_content,
    edited_content,
    parts_of,
    text_part,
    unmarked,
)
from memory_core.fitting.shape import STANDING, UNSEEN, Parts, Piece, Shape
from memory_core.json_data import Json, from_sdk
from memory_core.reasoning import is_thinking
from memory_core.records import Recalled

_NOT_IN_LIST = -1
_INSTRUCTIONS = ("system", "developer")


class _Group(NamedTuple):
    """The pieces that the engine sees as one message."""

    role: str
    numbers: list[int]
    """Their places among all the pieces."""
    answers: str | None = None


class _Outgoing(NamedTuple):
    """A piece that is sent, or a whole message that the policy adds."""

    order: float
    position: int
    source: Any
    is_changed: bool = False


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
        self._kept = [position for position, _ in sent if position != _NOT_IN_LIST]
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
    pieces = list(shape.pieces(messages))
    if system:
        parts = parts_of(checked_content(system, "The system prompt"))
        pieces.insert(0, Piece(_NOT_IN_LIST, system, "system", parts))
    groups = _grouped(pieces, shape.joins_replies)
    shown = [_chat_message(group, pieces) for group in groups]
    counted = tools
    if isinstance(tools, Iterable) and not isinstance(tools, str | bytes | Mapping):
        tools = list(tools)
        counted = [unmarked(t) if isinstance(t, Mapping) else t for t in map(from_sdk, tools)]
    prompt = engine.fit(shown, policy, tools=counted, **options)

    outgoing = [
        _Outgoing(number, piece.position, piece.source)
        for number, piece in enumerate(pieces)
        if piece.role == UNSEEN
    ]
    edits = {edit.seq: edit for edit in prompt.record.edits}
    # Backwards, so that what the policy adds or moves can go just before what follows it.
    following: float = len(pieces)
    for seq, data, blocks in reversed(prompt.layout()):
        if seq is None:
            if data["role"] == "system" and (system is not None or not shape.has_system_messages):
                system = data["content"]
            else:
                following -= 0.25
                added = shape.message(data["role"], data["content"])
                outgoing.append(_Outgoing(following, _NOT_IN_LIST, added))
            continue
        numbers = groups[seq].numbers
        if not numbers:
            continue
        own = [pieces[number] for number in numbers]
        if own[0].position == _NOT_IN_LIST:
            if data != shown[seq]:
                system = edited_content(system, _remaining(own[0].parts, data, edits.get(seq)))
            continue
        if data == shown[seq]:
            sent = [_Outgoing(n, pieces[n].position, pieces[n].source) for n in numbers]
        else:
            sent = list(_edited(shape, numbers, own, data, edits.get(seq)))
        if blocks and sent and own[0].role == "user":
            opened = shape.with_block(sent[0].source, blocks)
            sent[0] = sent[0]._replace(source=opened, is_changed=True)
        elif blocks:
            sent.insert(
                0, _Outgoing(numbers[0] - 0.25, _NOT_IN_LIST, shape.message("user", blocks))
            )
        if sent and own[0].role in _INSTRUCTIONS and following < numbers[0]:
            sent[0] = sent[0]._replace(order=following - 0.25)
        following = min(following, sent[0].order) if sent else following
        outgoing += reversed(sent)
    outgoing.reverse()
    outgoing.sort(key=attrgetter("order"))

    recalled = [
        hit._replace(seq=pieces[groups[hit.seq].numbers[0]].position)
        for hit in prompt.recalled
        if groups[hit.seq].numbers
    ]
    rebuilt = shape.arranged(list(_messages(shape, messages, pieces, outgoing)), messages)
    return ShapedPrompt(prompt, rebuilt, system, tools or None, recalled)


def _grouped(pieces: list[Piece], joins_replies: bool) -> list[_Group]:
    """Decide which pieces make one message, and so stay or go together."""
    groups: list[_Group] = []
    reply: _Group | None = None  # The newest of this turn.
    has_user = False
    for run in _runs(pieces, joins_replies):
        piece = pieces[run[0]]
        role = piece.role
        if role == "assistant":
            needs = {id for number in run for id in pieces[number].continues if id}
            if reply and needs and any(needs & {*pieces[n].opens} for n in reply.numbers):
                reply.numbers.extend(run)
            else:
                groups.append(reply := _Group(role, run))
            continue
        if piece.is_fixed and reply and _makes_call(reply, pieces, piece.answers):
            # Counted with its call, where no policy masks it.
            reply.numbers.extend(run)
            run = []
        elif role == STANDING:
            # A compaction may have replaced the user message that the next reply answers.
            is_answered = run[0] + 1 < len(pieces) and pieces[run[0] + 1].role == "assistant"
            role = "user" if is_answered and not has_user else "system"
        if role == "user":
            has_user, reply = True, None
        groups.append(_Group(role, run, piece.answers))
    return groups


def _runs(pieces: list[Piece], joins_replies: bool) -> list[list[int]]:
    """List the numbers of the pieces that a model reads, with those of one reply together."""
    runs: list[list[int]] = []
    previous = None
    for number, piece in enumerate(pieces):
        if piece.role == UNSEEN:
            continue
        if (
            previous
            and piece.role == previous.role == "assistant"
            and (joins_replies or piece.position == previous.position)
        ):
            runs[-1].append(number)
        else:
            runs.append([number])
        previous = piece
    return runs


def _makes_call(reply: _Group, pieces: list[Piece], id: str | None) -> bool:
    return any(call["id"] == id for number in reply.numbers for call in pieces[number].calls)


def _chat_message(group: _Group, pieces: list[Piece]) -> Json:
    parts = [part for number in group.numbers for part in pieces[number].parts]
    calls = [call for number in group.numbers for call in pieces[number].calls]
    is_text = len(parts) == 1 and parts[0]["type"] == "text"
    message: Json = {"role": group.role, "content": parts[0]["text"] if is_text else parts or ""}
    if group.numbers and (name := pieces[group.numbers[0]].name):
        message["name"] = name
    if calls:
        message["tool_calls"] = calls
    elif group.role == "tool":
        message["tool_call_id"] = group.answers
    elif pieces[group.numbers[0]].role == STANDING:
        # Unlike an instruction, one that repeats an earlier one must still be sent.
        message["content"] = [*parts, {"type": "place", "text": str(group.numbers[0])}]
    return message


def _edited(
    shape: Shape, numbers: list[int], own: list[Piece], data: Json, edit: Edit | None
) -> Iterator[_Outgoing]:
    """Share out an edited message among the pieces that it was made of."""
    parts = iter(_remaining([part for piece in own for part in piece.parts], data, edit))
    calls = iter(data.get("tool_calls") or ())
    for number, piece in zip(numbers, own, strict=True):
        its_parts = list(islice(parts, len(piece.parts)))
        its_calls = list(islice(calls, len(piece.calls)))
        is_same = its_parts == list(piece.parts) and its_calls == list(piece.calls)
        if is_same or piece.role == STANDING:
            yield _Outgoing(number, piece.position, piece.source)
        elif any(its_parts) or its_calls:
            yield _Outgoing(number, piece.position, shape.edited(piece, its_parts, its_calls), True)


def _remaining(parts: Sequence[Json], data: Json, edit: Edit | None) -> Parts:
    """Match an edited message's content with the parts that it had."""
    content, places = data["content"], list(range(len(parts)))
    if isinstance(content, str):  # One text stands for them all.
        places = [place for place in places if parts[place]["type"] == "text"][-1:] or [0]
        content = [text_part(content)]
    elif edit and edit.kind.endswith("no_reasoning"):
        places = [place for place in places if not is_thinking(parts[place])]
    elif edit and edit.kind == "last_parts":
        places = places[-edit.keep :]
    found = dict(zip(places, content or (), strict=False))
    return [found.get(place) for place in range(len(parts))]


def _messages(
    shape: Shape, given: Sequence[Any], pieces: list[Piece], outgoing: list[_Outgoing]
) -> Iterator[tuple[int, Any]]:
    """Put pieces together again, and give each message after its position."""
    sizes = Counter(map(attrgetter("position"), pieces))
    for position, found in groupby(outgoing, attrgetter("position")):
        sent = list(found)
        if position == _NOT_IN_LIST:
            yield from ((position, each.source) for each in sent)
        elif len(sent) == sizes[position] and not any(each.is_changed for each in sent):
            yield position, given[position]
        else:
            yield position, shape.rebuilt(given[position], [each.source for each in sent])
