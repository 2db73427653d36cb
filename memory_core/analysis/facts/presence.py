"""Tell whether a step's prompt has a value, without assembling the prompt."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Protocol

from memory_core.edits import Edit, edited
from memory_core.engine import Snapshot
from memory_core.messages import readable, readable_data
from memory_core.records import StepTaken

IN_ADDED_TEXT = -1
"""The place of a value that is only in a summary, a profile or other text beside the window."""

# The count in such a mark is no value of the message.
_GAP_MARK = re.compile(r"\[\.\.\. [\d,]+ \w+ omitted\]")


class Finder(Protocol):
    """Finds the values that it knows in one history, and in any text."""

    def holders(self, value: str) -> list[int]: ...

    def standing_in(self, text: str) -> set[str]: ...


class Presence:
    """Looks for a finder's values in the prompts of one conversation.

    A shortened message has only what is left of it. Each such copy, and each summary or other
    added text, is read once however many prompts carry it.
    """

    def __init__(self, past: Snapshot, finder: Finder) -> None:
        self._past, self._finder = past, finder
        self._standing: dict[str | Edit, set[str]] = {}
        self._record: StepTaken | None = None
        self._edits: dict[int, Edit] = {}
        self._altered: set[int | None] = set()

    def has(self, record: StepTaken, value: str) -> bool:
        """Tell whether the model was sent the value. A prompt that could not fit sent nothing."""
        return not record.overflow and self.holds(record, value)

    def holds(self, record: StepTaken, value: str) -> bool:
        """Tell whether the value is anywhere in the prompt, whether or not that could fit."""
        return self.place(record, value) is not None

    def place(self, record: StepTaken, value: str) -> int | None:
        """Return the seq of the prompt's first message with the value, or `IN_ADDED_TEXT`.

        None if the prompt lacks it.
        """
        if record is not self._record:
            self._record = record
            self._edits = {edit.seq: edit for edit in record.edits if edit.kind != "no_reasoning"}
            self._altered = {each.seq for each in record.altered}
        holders = self._finder.holders(value)
        for start, stop in record.spans:
            for index in range(bisect_left(holders, start), bisect_left(holders, stop)):
                if (seq := holders[index]) not in self._altered and (
                    seq not in self._edits or value in self._values_left(self._edits[seq])
                ):
                    return seq
        for hit in record.recalled:
            index = bisect_left(holders, hit.seq)
            if index < len(holders) and holders[index] == hit.seq:
                return hit.seq
        is_added = any(value in values for values in self._values_in_added_text(record))
        return IN_ADDED_TEXT if is_added else None

    def _values_left(self, edit: Edit) -> set[str]:
        if edit not in self._standing:
            text = readable(edited(self._past.messages[edit.seq], edit))
            self._standing[edit] = self._finder.standing_in(_GAP_MARK.sub("…", text))
        return self._standing[edit]

    def _values_in_added_text(self, record: StepTaken) -> Iterator[set[str]]:
        """Yield the values in each text of the prompt that is no message of the history."""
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
