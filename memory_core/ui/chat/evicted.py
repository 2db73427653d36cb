"""Renders the messages that have left a lane's window, and the gaps that they leave in it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, pairwise

from markupsafe import Markup

from memory_core.engine import Eviction
from memory_core.messages import Message, counted, excerpt, readable
from memory_core.ui.common.html import NO_HTML, join_html, render

Draw = Callable[[Message], Markup]


def count_gaps(held: Sequence[Message]) -> int:
    """Count the breaks in a window. What has left before its first turn is no gap."""
    first = next((at for at, message in enumerate(held) if message.kind != "system"), len(held))
    return sum(after.seq > before.seq + 1 for before, after in pairwise(held[first:]))


def evicted_html(run: Sequence[Message], evictions: Mapping[int, Eviction], draw: Draw) -> Markup:
    """Render neighbouring evicted messages, with one reason under those that left together."""
    return join_html(
        render("chat.left_together", list(map(draw, group)), evictions[group[0].seq].explanation)
        for group in _left_together(run, evictions)
    )


def gap_html(
    run: Sequence[Message],
    evictions: Mapping[int, Eviction],
    draw: Draw,
    tags: Sequence[str],
    unseen: int = 0,
    earlier: Markup = NO_HTML,
) -> Markup:
    """Render a gap folded, so that what is held on both sides of it can be seen at once.

    `tags` says what became of each of its messages, such as "in the summary". It begins with
    `unseen` more on an earlier page, to which the button `earlier` leads.
    """
    groups = _left_together(run, evictions)
    latest = max((evictions[group[0].seq] for group in groups), key=lambda each: each.after_seq)
    why = latest.explanation
    if groups[1:] or unseen:
        verb = "left" if why.startswith("Left") else "was kept"
        why = f"The last of them {verb} {why.partition(' ')[2]}"
    figures = [] if unseen else [counted(sum(message.tokens for message in run), "token")]
    figures += [f"{tag}: {count}" for tag, count in Counter(filter(None, tags)).items()]
    opening = "" if unseen else excerpt(readable(run[0]), 120)
    inside = earlier + evicted_html(run, evictions, draw)
    return render("chat.gap", unseen + len(run), figures, opening, why, inside)


def _left_together(
    run: Sequence[Message], evictions: Mapping[int, Eviction]
) -> list[list[Message]]:
    """Group neighbours that left at one moment, by one rule, and for one reason of the policy's."""

    def occasion(message: Message) -> object:
        eviction = evictions[message.seq]
        own_words = eviction.explanation.partition("; ")[2]
        return eviction.turn, eviction.after_seq, eviction.reason, own_words

    return [list(group) for _, group in groupby(run, occasion)]
