"""`lru`: a message stays fresh for as long as the conversation keeps mentioning it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf

from memory_core.edits import texts_of
from memory_core.messages import Message, data_of
from memory_core.policies.agents import is_output
from memory_core.policies.decisions import Evict
from memory_core.policies.evicting import Evicting
from memory_core.policies.mentions import names_in
from memory_core.policies.parts import Part, finest
from memory_core.policies.window import Window
from memory_core.spans import Spans, difference, each_seq
from memory_core.text.words import phrases


@dataclass(frozen=True)
class LeastRecentlyUsed(Evicting):
    name = "lru"
    title = "Least recently mentioned"
    description = (
        "Evicts the turn or round whose words and names have gone longest without a mention by "
        "the user or the model. Among equals, the oldest goes."
    )

    tells_observations = True

    def choose(self, candidates: Sequence[Part], window: Window) -> list[Evict]:
        # Where only the excess in tokens has to go, the order of the rest is never asked for.
        needs_all = self.evict_to < 1 or self.max_messages or self.sections
        left, plan = inf if needs_all else window.excess, []
        with window.borrowed(_Mentions) as mentions:
            mentions.follow(window)
            for use, part in _by_last_use(candidates, mentions, window):
                plan.append(Evict(part, why=_why(part, use, window)))
                if (left := left - part.tokens) <= 0:
                    break
        return plan


class _Mentions:
    """Which held messages have which terms. Keeping it up to date costs only what has changed."""

    def __init__(self) -> None:
        self._spans: Spans = ()
        self._held: dict[int, Message] = {}
        self._terms: dict[int, frozenset[str]] = {}
        self._holders = defaultdict[str, list[int]](list)
        """The seqs for each term, in the window's order."""

    def follow(self, window: Window) -> None:
        """Drop what has left the window, and take in what has come."""
        for seq in each_seq(tuple(difference(self._spans, window.spans))):
            self._remove(seq)
        unchanged = {}
        if list(self._held.values()) != window.held[: len(self._held)]:  # An edit or an insertion.
            same = (m.seq for m in window.held if self._held.get(m.seq) is m)
            unchanged = {seq: self._terms[seq] for seq in same}
            self._held, self._terms = {}, {}
            self._holders.clear()
        for message in window.held[len(self._held) :]:
            seq = message.seq
            self._held[seq] = message
            self._terms[seq] = unchanged[seq] if seq in unchanged else _terms_of(message, window)
            for term in self._terms[seq]:
                self._holders[term].append(seq)
        self._spans = window.spans

    def last_use(self, part: Part, window: Window) -> Message:
        """Return the latest message that mentions a part, or else the part's own last one."""
        latest = part.messages[-1]
        for message in part.messages:
            for term in self._terms[message.seq]:
                holders = self._holders[term]
                # A mention counts for the oldest holder alone, or every echo would stay fresh too.
                if holders[0] == message.seq:
                    latest = self._last_speaker(holders, latest, window)
        return latest

    def _last_speaker(self, seqs: list[int], known: Message, window: Window) -> Message:
        """Return the last of these messages that someone said, if it is later than `known`."""
        for message in map(self._held.__getitem__, reversed(seqs)):
            if message.kind != "system" and not is_output(window, message):
                return message if message.seq > known.seq else known
        return known

    def _remove(self, seq: int) -> None:
        del self._held[seq]
        for term in self._terms.pop(seq):
            self._holders[term].remove(seq)
            if not self._holders[term]:
                del self._holders[term]


def _by_last_use(
    candidates: Sequence[Part], mentions: _Mentions, window: Window
) -> Iterator[tuple[Message, Part]]:
    """Yield each turn or round after its last use, the least recent first.

    No part is used before it comes, so the first few are found without reading the later ones.
    """
    waiting: list[tuple[int, int, Message, Part]] = []
    for part in (each for whole in candidates for each in finest([whole])):
        first, use = part.messages[0].seq, mentions.last_use(part, window)
        while waiting and waiting[0][0] < first:
            yield heappop(waiting)[2:]
        heappush(waiting, (use.seq, first, use, part))
    while waiting:
        yield heappop(waiting)[2:]


def _terms_of(message: Message, window: Window) -> frozenset[str]:
    """Find a message's names, and the words too of what a person says or is answered."""
    text = "\n".join(texts_of(data_of(message)))
    is_talk = message.is_bare and not is_output(window, message) and "```" not in text
    words = (word for phrase in phrases(text) for word in phrase) if is_talk else ()
    return frozenset((*names_in(text), *words))


def _why(part: Part, use: Message, window: Window) -> str:
    if use is part.messages[-1]:
        return "nothing has mentioned it since it came"
    return f"nothing has mentioned it since {window.when(use)}"
