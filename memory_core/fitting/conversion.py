"""Makes chat messages of a list of any shape, and notes where each came from.

An application gives a longer list at each call. So recent conversions are held, and one is taken up
again just before the first message that is new or has changed.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from memory_core.copies import Copier, count_unchanged
from memory_core.engine import RecentLists
from memory_core.fitting.content import checked_content, parts_of
from memory_core.fitting.shape import STANDING, UNSEEN, Piece, Shape
from memory_core.json_data import Json

NOT_IN_LIST = -1

_FEW_MESSAGES = 8


class Place(NamedTuple):
    """Where a piece stands."""

    order: float
    """Among all the pieces."""
    position: int
    """Of its message, in the list given."""
    number: int = 0
    """Among the pieces of that message."""
    source: Any = None
    """What is sent there, if that is not the caller's own."""


class Group(NamedTuple):
    """The pieces that the engine sees as one message."""

    places: list[Place]
    is_break: bool
    """Whether it opens both a message and a turn or a reply, so nothing later joins one before."""


class Conversion(NamedTuple):
    """A list as the engine sees it. It holds none of the caller's objects, and never changes."""

    shown: list[Json]
    groups: list[Group]
    """One for each of `shown`."""
    places: list[list[Place]]
    """Those of each message of the list."""
    unseen: list[Place]


class _Held(NamedTuple):
    conversion: Conversion
    shape: type[Shape]
    system: Any
    copies: list[Any]
    sizes: list[int]
    """The bytes that are held up to each message, and last, up to the end."""


_Placed = tuple[Place, Piece]

_recent = RecentLists[_Held]()


def converted(shape: Shape, messages: Sequence[Any], system: Any) -> Conversion:
    """Convert a list, using as much as still holds of a recent conversion."""
    read = shape.read_fields(messages)
    alike = [x for x in _recent.values() if x.shape is type(shape) and x.system == system]
    copier = Copier()
    nothing = _Held(Conversion([], [], [], []), type(shape), copier.copy(system), [], [copier.size])
    found = ((count_unchanged(held.copies, read), held) for held in [nothing, *alike])
    same, old = max(found, key=lambda each: each[0])

    conversion = _continued(_start_of(old.conversion, same), shape, messages, system)
    copies, sizes = old.copies[:same], old.sizes[: same + 1]
    copier.size = sizes[-1]
    for value in read[same:]:
        copies.append(copier.copy(value))
        sizes.append(copier.size)
    # If only its end differs, as when a cache marker has moved, it was this conversation.
    if len(old.copies) - same <= max(_FEW_MESSAGES, same // 10):
        _recent.remove(old)
    new = old._replace(conversion=conversion, copies=copies, sizes=sizes)
    _recent.put(new, len(copies), copier.size)
    return conversion


def system_piece(system: Any) -> Piece:
    return Piece(system, "system", parts_of(checked_content(system, "The system prompt")))


def _start_of(old: Conversion, same: int) -> Conversion:
    """Copy what no change after the first `same` messages can affect.

    That ends at the last break but one, since the reply at the last may grow, and then prove to
    belong with the one before.
    """
    breaks = (
        index
        for index in reversed(range(len(old.groups)))
        if old.groups[index].is_break and old.groups[index].places[0].position < same
    )
    index = next(islice(breaks, 1, None), 0)
    end = old.groups[index].places[0].position if index else 0
    unseen = [place for place in old.unseen if place.position < end]
    return Conversion(old.shown[:index], old.groups[:index], old.places[:end], unseen)


def _continued(start: Conversion, shape: Shape, messages: Sequence[Any], system: Any) -> Conversion:
    """Add the rest of the list to its start."""
    shown, groups, places, unseen = start
    found = list(_pieces(shape, messages, len(places)))
    if system and not groups:
        found.insert(0, (NOT_IN_LIST, 0, system_piece(system)))
    first = next((int(own[-1].order) + 1 for own in reversed(places) if own), int(bool(groups)))
    places += ([] for _ in range(len(messages) - len(places)))
    seen: list[_Placed] = []
    for order, (position, number, piece) in enumerate(found, first):
        place = Place(order, position, number)
        if position != NOT_IN_LIST:
            places[position].append(place)
        if piece.role == UNSEEN:
            unseen.append(place)
        else:
            seen.append((place, piece))
    has_user = any(message["role"] == "user" for message in shown)
    for role, run, answers in _grouped(_runs(seen, shape.joins_replies), has_user):
        is_break = bool(run) and not run[0][0].number and run[0][1].role in ("user", "assistant")
        groups.append(Group([place for place, _ in run], is_break))
        shown.append(_chat_message(role, run, answers))
    return start


def _pieces(shape: Shape, messages: Sequence[Any], start: int) -> Iterator[tuple[int, int, Piece]]:
    """Give each piece that may be sent, after its position and its number in its message."""
    leading: list[tuple[int, int, Piece]] = []
    for position in range(start, len(messages)):
        for number, piece in enumerate(shape.pieces(position, messages[position])):
            if piece.needs_reply:
                leading.append((position, number, piece))
                continue
            if piece.role in ("assistant", STANDING):
                yield from leading
            leading.clear()
            yield position, number, piece


def _runs(pieces: list[_Placed], joins_replies: bool) -> list[list[_Placed]]:
    """List the pieces, with those of one reply together."""
    runs: list[list[_Placed]] = []
    for place, piece in pieces:
        if (
            runs
            and piece.role == runs[-1][-1][1].role == "assistant"
            and (joins_replies or place.number)
        ):
            runs[-1].append((place, piece))
        else:
            runs.append([(place, piece)])
    return runs


def _grouped(
    runs: list[list[_Placed]], has_user: bool
) -> list[tuple[str, list[_Placed], str | None]]:
    """Decide which pieces make one message. Give each its role, and the call that it answers."""
    groups: list[tuple[str, list[_Placed], str | None]] = []
    reply: list[_Placed] = []  # The newest of this turn.
    for index, run in enumerate(runs):
        piece = run[0][1]
        role = piece.role
        if role == "assistant":
            needs = {id for _, each in run for id in each.continues if id}
            if needs and any(needs.intersection(each.opens) for _, each in reply):
                reply += run
            else:
                groups.append((role, reply := run, None))
            continue
        calls = (call["id"] for _, each in reply for call in each.calls)
        is_with_call = piece.is_fixed and piece.answers in calls
        if is_with_call:
            reply += run  # It is counted there, where no policy masks it.
        elif role == STANDING:
            # A compaction may have replaced the user message that the next reply answers.
            is_answered = index + 1 < len(runs) and runs[index + 1][0][1].role == "assistant"
            role = "user" if is_answered and not has_user else "system"
        if role == "user":
            has_user, reply = True, []
        groups.append((role, [] if is_with_call else run, piece.answers))
    return groups


def _chat_message(role: str, run: list[_Placed], answers: str | None) -> Json:
    parts = [part for _, piece in run for part in piece.parts]
    calls = [call for _, piece in run for call in piece.calls]
    is_text = len(parts) == 1 and parts[0]["type"] == "text"
    message: Json = {"role": role, "content": parts[0]["text"] if is_text else parts or ""}
    if run and (name := run[0][1].name):
        message["name"] = name
    if calls:
        message["tool_calls"] = calls
    elif role == "tool":
        message["tool_call_id"] = answers
    elif run[0][1].role == STANDING:
        # Unlike an instruction, one that repeats an earlier one must still be sent.
        message["content"] = [*parts, {"type": "place", "text": str(run[0][0].order)}]
    return message
