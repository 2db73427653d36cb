"""Facts that the user adds: any text that must be in the prompt."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_core.analysis.facts import Need
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.messages import excerpt, readable

OWN = "added"
"""The `Need.kind` of a fact that the user added."""

_AT_TURN = re.compile(r"(.*)@\s*(\d{1,9}(?:\.\d{1,9})?)\s*", re.DOTALL)


class OwnFact(NamedTuple):
    text: str
    at: str = ""
    """A turn or a step's label. Empty for every step after the text was said."""

    def __str__(self) -> str:
        """Write it in the form that `parse_fact` reads."""
        return f"{self.text}@{self.at}" if self.at else self.text

    @property
    def sentence(self) -> str:
        where = f"at {'step' if '.' in self.at else 'turn'} {self.at}" if self.at else "once said"
        return f"“{excerpt(self.text, 80)}” must be in the prompt {where}"


def parse_fact(written: str) -> OwnFact:
    """Parse "TEXT@TURN", such as "48213@40", or text alone."""
    found = _AT_TURN.fullmatch(written)
    text, at = found.groups() if found else (written, "")
    if not text.strip():
        raise InvalidInput('A fact needs text, such as "48213@40" for 48213 at turn 40.')
    return OwnFact(" ".join(text.split()), at)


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
