"""Facts that the user adds: any text that must be in the prompt."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memory_core.analysis.facts import Need
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import excerpt, readable, readable_data

OWN = "added"
"""The `Need.kind` of a fact that the user added."""

_TURN = r"\d{1,9}(?:\.\d{1,9})?"
# An @ with a space beside it is part of the text. So is one that a final @ follows.
_AT_TURN = re.compile(rf"(.*\S|)@({_TURN})(@*)")


class OwnFact(NamedTuple):
    text: str
    at: str = ""
    """A turn or a step's label. Empty for every step after the text was said."""

    def __str__(self) -> str:
        """Write it in the form that `parse_fact` reads."""
        return f"{self.text}@{self.at}" if self.at or _AT_TURN.fullmatch(self.text) else self.text

    @property
    def sentence(self) -> str:
        where = f"at {'step' if '.' in self.at else 'turn'} {self.at}" if self.at else "once said"
        return f"“{excerpt(self.text, 80)}” must be in the prompt {where}"


def parse_fact(written: str) -> OwnFact:
    """Parse "TEXT@TURN", such as "48213@40", or text alone. "icon@2@" is the text "icon@2"."""
    written = " ".join(written.split())
    if not (found := _AT_TURN.fullmatch(written)):
        return fact_of(written)
    return fact_of(written[:-1]) if found[3] else fact_of(found[1], found[2])


def fact_of(text: str, at: str = "") -> OwnFact:
    """Make a fact from a text that is taken as it stands, and a turn or a step's label."""
    if not text.strip():
        raise InvalidInput('A fact needs text, such as "48213@40" for 48213 at turn 40.')
    if (at := at.strip()) and not re.fullmatch(_TURN, at):
        raise InvalidInput(f"A turn is a number such as 40 or 14.2, not {excerpt(at, 20)!r}.")
    return OwnFact(" ".join(text.split()), at)


def applies_in(fact: OwnFact, messages: Iterable[Json]) -> bool:
    """Tell whether these messages say a fact and then have its step, without replaying them."""
    pattern, is_said, turn, step = _pattern(fact.text), False, 0, 0
    for message in messages:
        if message["role"] == "user":
            turn, step = turn + 1, 0
        elif message["role"] == "assistant":
            step += 1
            if is_said and fact.at in ("", str(turn), f"{turn}.{step}"):
                return True
        is_said = is_said or bool(pattern.search(readable_data(message)))
    return False


class OwnFacts:
    """The user's facts in one conversation, with the interface of `Facts`.

    Matching ignores case and spacing.
    """

    def __init__(self, past: Snapshot, facts: Sequence[OwnFact]) -> None:
        self._patterns = {fact.text: _pattern(fact.text) for fact in facts}
        self._holders: dict[str, list[int]] = {text: [] for text in self._patterns}
        for message in past.messages if facts else ():
            for text in self.standing_in(readable(message)):
                self._holders[text].append(message.seq)
        self.applied: set[OwnFact] = set()
        """The facts that this conversation says before the turn that needs them."""
        needs: set[Need] = set()
        for fact in facts:
            for source in self._holders[fact.text][:1]:
                for step in past.steps:
                    if step.seq > source and fact.at in ("", step.label, str(step.turn)):
                        needs.add(Need(step.seq, fact.text, OWN, source))
                        self.applied.add(fact)
        self.needed = sorted(needs)

    def holders(self, value: str) -> list[int]:
        return self._holders[value]

    def standing_in(self, text: str) -> set[str]:
        return {value for value, pattern in self._patterns.items() if pattern.search(text)}


def check_applied(facts: Sequence[OwnFact], conversations: Sequence[OwnFacts]) -> None:
    """Refuse a fact that applies in no conversation, since it would pass under any policy."""
    for fact in facts:
        if not any(fact in each.applied for each in conversations):
            where, what = (f" at turn {fact.at}", " and the turn") if fact.at else ("", "")
            raise InvalidInput(
                f"No conversation says {excerpt(fact.text, 60)!r} and then has a reply{where}; "
                f"check the spelling{what}."
            )


def _pattern(text: str) -> re.Pattern[str]:
    """Match whole words, so that 482 is not found in 48213, and either kind of apostrophe."""
    body = re.sub("['’]", "['’]", r"\s+".join(map(re.escape, text.split())))
    before = "(?<![A-Za-z0-9])" if text[0].isascii() and text[0].isalnum() else ""
    after = "(?![A-Za-z0-9])" if text[-1].isascii() and text[-1].isalnum() else ""
    return re.compile(before + body + after, re.IGNORECASE)
