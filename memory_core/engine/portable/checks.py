"""What a log from a file must be beyond sound: whole, in order, and with a head that fits it."""

from collections.abc import Sequence

from memory_core.counting import FUNCTION, make_counter
from memory_core.engine.portable.layout import Log
from memory_core.engine.portable.profiles import unlinked
from memory_core.engine.profiles.wordings import places_in
from memory_core.engine.shapes import Misfit
from memory_core.engine.soundness import FAILURES, Checks, need
from memory_core.engine.state import State, check_state
from memory_core.messages import Message
from memory_core.records import Record, Started, StepTaken


def check(log: Log, records: Sequence[Record], state: State) -> None:
    """Raises `Misfit`."""
    checks, part = Checks(records, state.size), ""
    newest, newest_step, turn = -1, -1, 1
    try:
        for number, record in enumerate(records, 1):
            part = f"record {number} of its log"
            checks.record(record)
            if isinstance(record, Message):
                need(record.seq > newest and record.turn >= turn)
                newest, turn = record.seq, record.turn
            elif isinstance(record, StepTaken):
                need(record.seq > max(newest, newest_step))
                newest_step = record.seq
            elif isinstance(record, Started):
                _check_counter(record.counter)
        part = "a profile in its log"
        for places in places_in(records):
            # Any real place could lead to another conversation's text.
            need(places.text == unlinked(places.text).text)
        part = "its head"
        need(turn <= max(log.head.users, 1))
        check_state(state)
        _check_head(log, checks, state.size)
    except FAILURES:
        raise Misfit(f"{part} does not fit the rest") from None


def _check_head(log: Log, checks: Checks, size: int) -> None:
    head = log.head
    _check_counter(head.counter)
    checks.edits(head.edits, head.window)
    for each in log.passages:
        need(min(each.place) >= 0 and each.place[0] < size if each.place else bool(each.typed))
    if head.tools is not None:
        checks.text("tools", head.tools)


def _check_counter(name: str) -> None:
    if name != FUNCTION:
        make_counter(name)
