"""`clairvoyant`: Belady's rule, for a transcript whose future is known.

It is a reference to hold other policies against, and no proven optimum: Belady's rule is optimal
only where all things are the same size, and what a reply needs is itself a guess.
"""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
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
"""For each name and line, the seq of each message that has it, and its step if it is a reply."""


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
        weighed, seen = {message.seq for message in messages}, set[str]()
        for seq in held.keys() - weighed:
            seen.update(held[seq].keys, held[seq].all_names)

        def waits(terms: set[str] | Names) -> list[int]:
            """List the steps until each term is used, unless it is held or comes anew first."""
            new = (terms - seen) & occurrences.keys()
            seen.update(new)
            later = (occurrences[term] for term in new)
            nexts = (x[at] for x in later if (at := bisect_right(x, (newest.seq + 1, -1))) < len(x))
            return [step - newest.step for _, step in nexts if step]

        worths = {}
        for message in reversed(messages):
            own = held[message.seq]
            rest = waits(own.rest_names)
            lines = [waits(names | {key}) for names, key in zip(own.names, own.keys, strict=True)]
            soonest = min((wait for each in (rest, *lines) for wait in each), default=None)
            why = f"it is not needed for another {counted(soonest or 0, 'step')}"
            a_token = _TIE_BREAK / (2 + newest.seq - message.seq)
            worths[message.seq] = Worth(
                [_urgency(x) + a_token * cost for x, cost in zip(lines, own.costs, strict=True)],
                _urgency(rest) + a_token,
                why if soonest else "no later reply needs anything that only it has",
            )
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
        return found


def _urgency(waits: list[int]) -> float:
    return fsum(1 / max(wait, 1) for wait in waits)
