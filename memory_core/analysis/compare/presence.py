"""Whether a value stands anywhere in a step's prompt."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Protocol

from memory_core.edits import Edit, edited
from memory_core.engine import Snapshot
from memory_core.messages import readable, readable_data
from memory_core.records import StepTaken


class Finder(Protocol):
    def holders(self, value: str) -> list[int]: ...

    def standing_in(self, text: str) -> set[str]: ...


class Presence:
    def __init__(self, past: Snapshot, finder: Finder) -> None:
        self._past, self._finder = past, finder
        self._standing: dict[str, set[str]] = {}
        self._record: StepTaken | None = None
        self._changed: set[int | None] = set()
        self._cuts: list[Edit] = []

    def has(self, record: StepTaken, value: str) -> bool:
        """A step that could not fit has nothing."""
        if record.overflow:
            return False
        if record is not self._record:
            self._record = record
            edits = [edit for edit in record.edits if edit.kind != "no_reasoning"]
            self._cuts = [edit for edit in edits if edit.kind != "mask"]
            self._changed = {edit.seq for edit in edits} | {a.seq for a in record.altered}
        holders = self._finder.holders(value)
        for start, stop in record.spans:
            for index in range(bisect_left(holders, start), bisect_left(holders, stop)):
                if holders[index] not in self._changed:
                    return True
        for hit in record.recalled:
            index = bisect_left(holders, hit.seq)
            if index < len(holders) and holders[index] == hit.seq:
                return True
        return any(value in values for values in self._beside(record))

    def _beside(self, record: StepTaken) -> Iterator[set[str]]:
        """The values in each text of the prompt that is no whole message of the history."""
        sources, standing, find = self._past.sources, self._standing, self._finder.standing_in
        for each in record.attachments:
            if each.kind != "recalled":
                if each.ref not in standing:
                    standing[each.ref] = find(sources.text_of(record, each))
                yield standing[each.ref]
        for altered in record.altered:
            if altered.ref not in standing:
                standing[altered.ref] = find(readable_data(sources.message(altered.ref)))
            yield standing[altered.ref]
        for edit in self._cuts:
            yield find(readable(edited(self._past.messages[edit.seq], edit)))
