"""`clairvoyant`: Belady's rule, for a transcript whose future is known.

It is a reference to hold other policies against, and no proven optimum: Belady's rule is optimal
only where all things are the same size, and what a reply needs is itself a guess.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from memory_core.edits import texts_of
from memory_core.json_data import Json
from memory_core.messages import KINDS, Message, counted
from memory_core.policies.line_ranking import LineRanking, Lines, Names, Worth
from memory_core.policies.mentions import line_key, names_in
from memory_core.policies.window import Window

_SHORTEST_LINE = 20
# Among what is never needed, the oldest goes first.
_TIE_BREAK = 1e-6

# What a chat's reply takes from earlier: a capital's word within a sentence, or Chinese pairs.
_PROPER_WORD = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я][^\W\dA-Z_]{2,}\b|(?=([\u3400-\u9fff]{2}))")

Occurrences = dict[str, list[tuple[int, int]]]
"""For each name and line of a reply: the seq of each message with it, and its step if a reply."""


@dataclass(frozen=True)
class Clairvoyant(LineRanking):
    name = "clairvoyant"
    title = "Clairvoyant"
    description = (
        "Reads ahead in a finished transcript, and shortens or evicts what its replies need latest "
        "or never. No application can run it. It is a reference, and not a proven optimum."
    )
    why_shortened = "the lines that went are needed latest, or never"
    needs_future = True
    honours_pins = False

    # It is a reference for misses, and not for cost, so it gives up nothing to keep a cache warm.
    evict_to: float = 1.0

    def names_in(self, text: str) -> Names:
        return names_in(text).union(x[0] or x[1] for x in _PROPER_WORD.finditer(text))

    def weigh(
        self, messages: Sequence[Message], held: Mapping[int, Lines], window: Window
    ) -> dict[int, Worth]:
        future, newest = window.future, window.held[-1]
        if future and future.index is None:
            future.index = self._occurrences(future.messages)
        occurrences: Occurrences = future.index if future else {}
        # A term counts only for the newest line that has it, and for none if it stays in any case.
        unclaimed = _waits(occurrences, held.values(), newest)
        for seq in held.keys() - {message.seq for message in messages}:
            _claim(unclaimed, held[seq].terms)

        worths = {}
        for message in reversed(messages):
            own, a_token = held[message.seq], _TIE_BREAK / (2 + newest.seq - message.seq)
            rest, lines = a_token, [a_token * cost for cost in own.costs]
            why = "no later reply needs anything that only it has"
            if waits := _claim(unclaimed, own.terms):
                why = f"it is not needed for another {counted(min(waits.values()), 'step')}"
                rest += _urgency(_claim(waits, own.rest_names))
                for at, (names, key) in enumerate(zip(own.names, own.keys, strict=True)):
                    if key in waits or not waits.keys().isdisjoint(names):
                        lines[at] += _urgency(_claim(waits, names | {key}))
            worths[message.seq] = Worth(lines, rest, why)
        return worths

    def _occurrences(self, transcript: Sequence[Json]) -> Occurrences:
        found: Occurrences = {}
        step = 0
        for seq, message in enumerate(transcript):
            is_reply = KINDS[message["role"]] == "assistant"
            step += is_reply
            text = "\n".join(texts_of(message))
            keys = {key for key in map(line_key, text.splitlines()) if len(key) >= _SHORTEST_LINE}
            for term in keys | self.names_in(text):
                found.setdefault(term, []).append((seq, step if is_reply else 0))
        return {term: places for term, places in found.items() if any(x[1] for x in places)}


def _waits(occurrences: Occurrences, held: Iterable[Lines], newest: Message) -> dict[str, int]:
    """Give the steps until a reply uses each held term, unless it never does or it comes anew."""
    waits, now = {}, (newest.seq + 1, -1)
    for term in occurrences.keys() & set().union(*(each.terms for each in held)):
        places = occurrences[term]
        if places[-1] > now and (step := places[bisect_right(places, now)][1]):
            waits[term] = step - newest.step
    return waits


def _claim(waits: dict[str, int], terms: Names) -> dict[str, int]:
    """Take these terms out of `waits`, and return those that it had."""
    return {term: waits.pop(term) for term in waits.keys() & terms}


def _urgency(waits: Mapping[str, int]) -> float:
    return fsum([1 / max(wait, 1) for wait in waits.values()])
