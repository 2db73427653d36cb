"""Chooses the entries that fit the room."""

import math
from collections.abc import Callable

from memory_core.text.extractive.binding import surely_corrects
from memory_core.text.extractive.entries import Entry, Place
from memory_core.text.extractive.stock import Stock

Cost = Callable[[str, str], int]
"""What a line takes of the room, from its speaker's kind and its text."""

# What an entry loses for being wholly stock wording, and for each e-fold of its cost and its age.
_STALE = 6.0
_COSTLY = 1.2
_OLD = 0.3
# In messages. Age counts only in long conversations, whose summary would otherwise freeze.
_YOUTH = 400
# From this staleness on, an entry counts as one of a template's many.
_TEMPLATE = 0.5
# The rest of the room goes to whatever is small enough, which says nothing of the standard.
_NEARLY_FULL = 0.95
_LEAST_COST = 6


def chosen(entries: list[Entry], room: int, cost: Cost, stock: Stock) -> list[Entry]:
    """The best entries that fit, in order. None is kept without what may correct it."""
    entries = sorted(entries, key=lambda entry: entry.place)
    costs = {entry.place: _cost(entry, cost) for entry in entries}
    if sum(costs.values()) > room:
        kept = _packed(entries, _ranks(entries, costs, stock), costs, room)
        entries = [entry for entry in entries if entry.place in kept]
    places = {entry.place for entry in entries}
    for entry in entries:
        entry.corrected = tuple(place for place in entry.corrected if place in places)
    return entries


def bar(entries: list[Entry], room: int, cost: Cost, stock: Stock) -> float:
    """The worth below which a new entry has no chance, however short and fresh it is."""
    costs = {entry.place: _cost(entry, cost) for entry in entries}
    left = room * _NEARLY_FULL
    if sum(costs.values()) > left:
        ranks = _ranks(sorted(entries, key=lambda entry: entry.place), costs, stock)
        for place in sorted(ranks, key=ranks.__getitem__, reverse=True):
            left -= costs[place]
            if left < 0:
                return ranks[place] + _COSTLY * math.log1p(_LEAST_COST)
    return -math.inf


def _cost(entry: Entry, cost: Cost) -> int:
    own = cost(entry.line.kind, entry.line.text)
    return own + cost(entry.question.kind, entry.question.text) if entry.question else own


def _ranks(entries: list[Entry], costs: dict[Place, int], stock: Stock) -> dict[Place, float]:
    newest = entries[-1].line.seq if entries else 0
    ranks: dict[Place, float] = {}
    fresh: dict[Place, Entry] = {}
    for entry in entries:
        staleness = stock.staleness(entry.text)
        if staleness < _TEMPLATE:
            fresh[entry.place] = entry
        else:
            # Else a chance likeness to one fact would raise every line of the same template.
            entry.corrected = tuple(
                place
                for place in entry.corrected
                if place not in fresh or surely_corrects(entry, fresh[place])
            )
        own = (
            entry.worth
            - _STALE * staleness
            - _COSTLY * math.log1p(costs[entry.place])
            - _OLD * math.log1p((newest - entry.line.seq) / _YOUTH)
        )
        # A correction ranks no lower than what it corrects, and so is the later to go.
        ranks[entry.place] = max([own, *(ranks.get(place, own) for place in entry.corrected)])
    return ranks


def _packed(
    entries: list[Entry], ranks: dict[Place, float], costs: dict[Place, int], room: int
) -> set[Place]:
    kept: set[Place] = set()
    barred: set[Place] = set()
    for entry in sorted(entries, key=lambda entry: (ranks[entry.place], entry.place), reverse=True):
        if entry.place not in barred and costs[entry.place] <= room:
            room -= costs[entry.place]
            kept.add(entry.place)
        else:
            barred.update(entry.corrected)
    return kept
