"""`ranked`: keeps what is worth most for each token.

A line is worth the names that no newer line has, and something for being no repeat. So a file that
is read again makes its older copy worthless. Worth rises with the conversation's use of those
names, and of the message's other names, and it falls slowly with age. The weights were chosen on
half of the coding runs, the long session and the tau-bench sample in `benchmarks/agents.py`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from memory_core.messages import Message
from memory_core.policies.agents import is_output
from memory_core.policies.line_ranking import LineRanking, Lines, Names, Worth
from memory_core.policies.window import Window
from memory_core.text.words import phrases

# An ordinary name in a tool's output is worth 1.
_A_TOKEN_OF = {"output": 0.002, "assistant": 0.01, "user": 0.2}
_A_PERSONS_WORD, _OPENING, _LONGEST_SPEECH = 0.5, 100, 200
_A_QUESTION = 0.3
_A_LINE, _SHORTEST_LINE = 0.1, 20
_AN_ODD_LINE = 5.0
_A_NUMBER = 0.3
_A_NAME_IN_A_REPLY = 0.4

# A name's heat is 1 when it has just been mentioned, and half that after so many steps.
_COOLING_STEPS = 8
_FOR_HEAT = 2.0
_FOR_HEAT_NEARBY, _HEAT_A_LINE_AWAY = 0.7, 0.8
_FOR_USED_NAMES = 0.5

# Exponents. Among many names, each is less likely to be the one that is needed.
_NAME_AGEING, _LINE_AGEING, _CROWDING = -0.4, -0.3, -0.3


@dataclass(frozen=True)
class Ranked(LineRanking):
    name = "ranked"
    title = "Ranked"
    description = (
        "Keeps what is worth most for each token, and shortens before it evicts. The task stays "
        "whole, what a person said outranks output, and repeats go first. Use it for agents."
    )
    why_shortened = "its repeated and least used lines went"

    def weigh(
        self, messages: Sequence[Message], held: Mapping[int, Lines], window: Window
    ) -> dict[int, Worth]:
        scales = _Scales(held, window, {message.seq for message in messages})
        return {message.seq: scales.weigh(message) for message in reversed(messages)}


class _Scales:
    """Weighs messages from the newest back, so that a name or a line counts only once."""

    def __init__(self, held: Mapping[int, Lines], window: Window, weighed: set[int]) -> None:
        self._held, self._window, self._now = held, window, window.held[-1].step
        self._holders = Counter[str]()
        self._mentioned_at: dict[str, int] = {}
        self._heat: dict[str, float] = {}
        self._seen: set[str] = set()
        self._words: set[str] = set()
        for message in window.held:
            own = held[message.seq]
            self._holders.update(own.all_names)
            if message.kind != "system" and not is_output(window, message):
                heat = 1 / (1 + (self._now - message.step) / _COOLING_STEPS)
                self._heat.update(dict.fromkeys(own.all_names, heat))
                self._mentioned_at.update(dict.fromkeys(own.all_names, message.step))
            if message.seq not in weighed:  # It stays in any case.
                self._seen |= own.terms

    def weigh(self, message: Message) -> Worth:
        own, seen, age = self._held[message.seq], self._seen, self._now - message.step
        speaker = "output" if is_output(self._window, message) else message.kind
        unique = len(own.all_names - seen)
        lift, nearby = 1.0, [0.0] * len(own.keys)
        if speaker == "output":
            mentioned = own.original_names & self._mentioned_at.keys()
            used = sum(self._mentioned_at[name] > message.step for name in mentioned)
            lift += _FOR_USED_NAMES * used**0.5
            nearby = self._heat_nearby(own) if mentioned else nearby
        freshness = lift * (2 + age) ** _NAME_AGEING
        a_token, a_line = (
            _A_TOKEN_OF[speaker] * freshness,
            _A_LINE * lift * (2 + age) ** _LINE_AGEING,
        )
        a_name = freshness * ((1 + unique) / 10) ** _CROWDING
        a_name *= _A_NAME_IN_A_REPLY if speaker == "assistant" else 1

        rest = a_name * self._claim(own.rest_names)
        if speaker == "user":
            rest += _A_PERSONS_WORD * freshness * self._new_words(message)
            a_token *= min(
                1, _LONGEST_SPEECH / max(message.tokens, 1)
            )  # The rest is likely pasted.
        else:
            rest += a_token * (message.tokens - sum(own.costs))
        values = []
        for key, names, cost, heat in zip(own.keys, own.names, own.costs, nearby, strict=True):
            value = a_name * self._claim(names) if names else 0.0
            if key not in seen:
                value += a_token * cost + (a_line if len(key) >= _SHORTEST_LINE else 0)
            if key in own.odd:
                value += _AN_ODD_LINE * freshness
            values.append(value * (1 + _FOR_HEAT_NEARBY * heat))
        seen.update(own.keys)
        if own.all_names and not unique:
            return Worth(values, rest, "other messages have all its paths, ids and numbers")
        return Worth(values, rest, "it had the least worth keeping, for its size and age")

    def _new_words(self, message: Message) -> float:
        """Count the words that no newer message of the person's has, in the opening of this one."""
        words = {word for phrase in phrases(message.text[:_OPENING]) for word in phrase}
        new = words - self._words
        self._words |= new
        is_question = message.text.rstrip().endswith(("?", "？"))
        return max(len(new) - 1, 0) * (_A_QUESTION if is_question else 1)  # One word is filler.

    def _claim(self, names: Names) -> float:
        """Add up the worth of those names that no newer line has."""
        if not (new := names - self._seen):
            return 0
        self._seen |= new
        heat, holders = self._heat, self._holders
        worths = (
            (_A_NUMBER if name[0].isdigit() else 1)
            * (1 + _FOR_HEAT * heat.get(name, 0))
            * holders[name] ** 0.5
            for name in new
        )
        return float(fsum(worths) * len(new) ** _CROWDING)  # The same in any order of the set.

    def _heat_nearby(self, own: Lines) -> list[float]:
        """Give each line the heat of its hottest name, or what reaches it from another line."""
        heat, heats = self._heat, [0.0] * len(own.names)
        for index, names in enumerate(own.names):
            if names and (hot := heat.keys() & names):
                heats[index] = max(map(heat.__getitem__, hot))
        for _ in ("down", "up"):
            reaching = 0.0
            for index, here in enumerate(heats):
                reaching *= _HEAT_A_LINE_AWAY
                heats[index] = reaching = here if here > reaching else reaching
            heats.reverse()
        return heats
