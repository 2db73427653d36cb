"""Renders a shortened message: what is still sent, what was lost, and why."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from memory_core.analysis.lost_text import lost_to_edit, written_out
from memory_core.edits import Edit, gap_mark, has_lost_text, texts_of
from memory_core.engine import Conversation, Snapshot, snapshot
from memory_core.messages import Message, counted, data_of, readable
from memory_core.policies.reasons import explain_edit
from memory_core.ui.common.bubbles import MOST_SHOWN, folded_text
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import escape_html
from memory_core.ui.common.html import render

_older_reasons = TenantCache[dict[int, str]]("shortenings", 50, holds_conversations=True)


class Piece(NamedTuple):
    """A stretch of a message as it was added."""

    text: str
    is_lost: bool


def shortened_html(message: Message, edit: Edit, fold_at: int | None) -> Markup:
    """Render the text as it is sent, and a switch to the whole with what was lost marked."""
    assert message.whole is not None
    sent = folded_text(readable(message), fold_at)
    for mark in {gap_mark(lost).strip() for lost in _omitted(message.whole, edit)}:
        sent = sent.replace(escape_html(mark), render("chat.omission", mark))
    saved = message.whole.tokens - message.tokens
    size = f"{saved:,} of {counted(message.whole.tokens, 'token')}" if saved > 0 else ""
    return render("chat.shortened", sent, size, list(_start_of(pieces_of(message, edit))))


def pieces_of(message: Message, edit: Edit) -> list[Piece]:
    """Split a held message's original text into what was kept and what was lost, in order."""
    assert message.whole is not None
    data, pieces, position = data_of(message.whole), list[Piece](), 0
    text = written_out(data)
    for start, stop in lost_to_edit(data, edit):
        pieces += Piece(text[position:start], False), Piece(text[start:stop], True)
        position = stop
    return [*pieces, Piece(text[position:], False)]


def shortening_reasons(
    chat: Conversation, past: Snapshot, shown: Sequence[Message]
) -> dict[int, str]:
    """Say why each of these held messages has lost text, by seq."""
    window, reasons = past.state.window, _recorded_reasons(past)
    edits = [edit for m in shown if has_lost_text(m) and (edit := window.edit_of(m))]
    by_rule = {edit.seq: why for edit in edits if (why := explain_edit(edit, past.state.spec))}
    older = tuple(e for e in edits if e.seq not in reasons and e.seq not in by_rule)
    if older and past.start:  # They were shortened before the part of the log that was read.
        key = past.origin, older
        reasons = (
            _older_reasons.get_or_make(key, lambda: _recorded_reasons(snapshot(chat))) | reasons
        )
    return {edit.seq: by_rule.get(edit.seq) or reasons.get(edit.seq, "") for edit in edits}


def _recorded_reasons(past: Snapshot) -> dict[int, str]:
    return {each.seq: each.explanation for each in past.shortenings}


def _omitted(whole: Message, edit: Edit) -> list[str]:
    texts = texts_of(data_of(whole)) if edit.gaps else []
    return [texts[number][start:stop] for number, start, stop in edit.gaps]


def _start_of(pieces: list[Piece]) -> Iterator[Piece]:
    """Yield as much of the pieces as a page shows of any message."""
    room = MOST_SHOWN
    for text, is_lost in pieces:
        if text and room > 0:
            yield Piece(text[:room], is_lost)
        room -= len(text)
    if room < 0:
        yield Piece(f"… and {-room:,} more characters, which an export has.", False)
