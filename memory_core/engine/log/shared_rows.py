"""Lets the steps of a long window share the rows that describe it.

A window has a span for each gap in it, as repeated system messages leave, and an edit for each
masked result. Were every step to list them all, the log would grow with the square of its turns.
So a long list keeps only its two ends in the step. The rows between are numbered and stored once,
and the step gives ranges of their numbers.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from memory_core.policies.window import Window
from memory_core.records import Record, SharedEdits, SharedSpans, StepTaken
from memory_core.spans import Spans, each_seq, length, to_spans

Rows = tuple[Any, ...]

MOST_UNSHARED = 32
# A list changes at its start and at its last row, so those rows are not worth sharing.
_START = 4


class Numbering(NamedTuple):
    """What a writer knows of the shared rows of one kind."""

    total: int = 0
    """How many the log holds."""
    rows: Rows = ()
    """Those that were shared last."""
    numbers: Spans = ()
    """Their numbers, in the same order."""

    def including(self, rows: Rows) -> tuple["Numbering", Rows]:
        """Number `rows`, and return those that the log does not hold yet."""
        known, total = len(self.rows), self.total
        if rows[:known] == self.rows:
            new, numbers = rows[known:], self.numbers
            if new and numbers and numbers[-1][1] == total:
                numbers = (*numbers[:-1], (numbers[-1][0], total + len(new)))
            elif new:
                numbers += ((total, total + len(new)),)
        else:
            number_of = dict(zip(self.rows, each_seq(self.numbers), strict=True))
            new = tuple(row for row in rows if row not in number_of)
            number_of.update((row, number) for number, row in enumerate(new, total))
            numbers = to_spans(map(number_of.__getitem__, rows))
        return Numbering(total + len(new), rows, numbers), new


StoredSharing = tuple[tuple[int, Spans], tuple[int, Spans]]


class Sharing(NamedTuple):
    """The writer's side, which is part of a conversation's head."""

    spans: Numbering = Numbering()
    edits: Numbering = Numbering()

    def including(self, spans: Spans, edits: Rows, log: list[Record]) -> "Sharing":
        """Append to `log` the rows of these lists that are to be shared, and that it lacks."""
        numberings = []
        for numbering, rows, record in (
            (self.spans, spans, SharedSpans),
            (self.edits, edits, SharedEdits),
        ):
            numbered, new = numbering.including(_shared_part(rows))
            if new:
                log.append(record(numbering.total, new))
            numberings.append(numbered)
        return Sharing(*numberings)

    def as_stored(self, step: StepTaken) -> StepTaken:
        """Return the step, whose rows were the last included, as it is stored."""
        if self.spans.numbers:
            step = step._replace(spans=_ends(step.spans), shared_spans=self.spans.numbers)
        if self.edits.numbers:
            step = step._replace(edits=_ends(step.edits), shared_edits=self.edits.numbers)
        return step

    def stored(self, window: Window) -> StoredSharing:
        """A head already lists its window's rows, so it needs only their numbers."""
        spans, edits = (
            (each.total, each.numbers if each.rows == _shared_part(rows) else ())
            for each, rows in zip(self, (window.spans, window.edits), strict=True)
        )
        return spans, edits

    @staticmethod
    def loaded(stored: StoredSharing, window: Window) -> "Sharing":
        numberings = []
        for (total, numbers), rows in zip(stored, (window.spans, window.edits), strict=True):
            shared = _shared_part(rows)
            is_current = length(numbers) == len(shared)
            numberings.append(Numbering(total, shared, numbers) if is_current else Numbering(total))
        return Sharing(*numberings)

    @staticmethod
    def after(records: Sequence[Record]) -> "Sharing":
        """Go on from a log whose head is not at hand."""
        return Sharing(
            *(Numbering(_Table(records, kind).end) for kind in (SharedSpans, SharedEdits))
        )


class SharedRows:
    """The reader's side: the shared rows in a stretch of the log."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._spans, self._edits = _Table(records, SharedSpans), _Table(records, SharedEdits)

    def whole(self, step: StepTaken) -> StepTaken:
        """Return a stored step with its shared rows put back, as far as they are at hand."""
        if not (step.shared_spans or step.shared_edits):
            return step
        return step._replace(
            spans=self.spans_of(step),
            edits=self._edits.filled(step.edits, step.shared_edits),
            shared_spans=(),
            shared_edits=(),
        )

    def spans_of(self, step: StepTaken) -> Spans:
        return self._spans.filled(step.spans, step.shared_spans)

    def lacks_spans(self, step: StepTaken) -> bool:
        return self._spans.lacks(step.shared_spans)

    def lacks_edits(self, step: StepTaken) -> bool:
        return self._edits.lacks(step.shared_edits)


class _Table:
    """Rows by their numbers, in unbroken runs. There is one run, unless a record was damaged."""

    def __init__(self, records: Iterable[Record], kind: type[SharedSpans | SharedEdits]) -> None:
        self._runs: list[tuple[int, list[Any]]] = []
        self.end = 0
        for record in records:
            if isinstance(record, kind) and record.first >= self.end:
                if record.first > self.end or not self._runs:
                    self._runs.append((record.first, []))
                self._runs[-1][1].extend(record.rows)
                self.end = record.first + len(record.rows)

    def filled(self, ends: Rows, numbers: Spans) -> Rows:
        """Put the rows with these numbers before the last of `ends`."""
        if not numbers:
            return ends
        found = list(ends[:-1])
        for start, stop in numbers:
            for first, run in self._runs:
                found += run[max(start - first, 0) : max(stop - first, 0)]
        found += ends[-1:]
        return tuple(found)

    def lacks(self, numbers: Spans) -> bool:
        return not all(
            any(first <= start and stop <= first + len(run) for first, run in self._runs)
            for start, stop in numbers
        )


def _shared_part(rows: Rows) -> Rows:
    return rows[_START:-1] if len(rows) > MOST_UNSHARED else ()


def _ends(rows: Rows) -> Rows:
    return rows[:_START] + rows[-1:]
