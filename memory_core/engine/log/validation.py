"""Checks that records of the right types also make sense, so that no reader of them can fail.

A checksum finds what a disk did. These checks are for what another program, or a person, wrote.
A missing message or text is no fault here: a damaged conversation has such gaps.
"""

import base64
import json
from collections.abc import Iterator, Sequence

from memory_core.blocks import ORDER, spoken
from memory_core.edits import Edit, edited
from memory_core.engine.attachments import tools_text
from memory_core.engine.log.typed_json import typed_reader
from memory_core.json_data import Json
from memory_core.messages import Message, checked_message
from memory_core.records import (
    UNSAVED,
    Attachment,
    Cleared,
    Embedded,
    FoldFailed,
    Left,
    Pinned,
    PolicySet,
    Record,
    Returned,
    SharedEdits,
    SharedSpans,
    Shortened,
    StepTaken,
    Summarised,
    Text,
)
from memory_core.spans import Spans, covers

INVALID = (LookupError, TypeError, ValueError, OverflowError, AttributeError, RecursionError)
"""What an invalid record can raise when it is tried out. `InvalidInput` is a `ValueError`."""

_MOST_ROWS = 2**63

# A profile's origin, then each line's id, edition and source.
_Places = tuple[int | None, tuple[tuple[str, int, tuple[str, int, int, int, int, int] | None], ...]]


def most_messages(entries: int) -> int:
    """Bound the seqs of a log that long, so that no false number is ever counted up to.

    An entry is cut at 32 messages. The rest is for an import with gaps where damage was.
    """
    return 64 * entries + 10_000


def valid_records(records: Sequence[Record], size: int) -> Iterator[Record]:
    """Yield the records that make sense in a history of at most `size` messages."""
    checks = RecordValidator(records, size)
    for record in records:
        try:
            checks.record(record)
        except INVALID:
            continue
        yield record


class RecordValidator:
    """Checks records against a stretch of their log. Each method raises one of `INVALID`."""

    def __init__(self, records: Sequence[Record], size: int) -> None:
        self._size = size
        self._messages = {record.seq: record for record in records if type(record) is Message}
        self._texts = {record.ref: record.text for record in records if type(record) is Text}
        self._summaries = {record.ref for record in records if type(record) is Summarised}
        self._passed: set[object] = set()

    def record(self, record: Record) -> None:
        require(1 <= getattr(record, "turn", 1) <= self._size + 1)
        match record:
            case Message():
                require(record.seq < self._size and record.tokens >= 0)
                require(0 <= record.step <= record.seq + 1 and record.turn <= record.seq + 1)
            case StepTaken():
                self._step(record)
            case SharedSpans():
                require(record.first >= 0)
                check_spans(record.rows, self._size)
            case SharedEdits():
                require(record.first >= 0)
                self.edits(record.rows, ((0, self._size),))
            case Left():
                check_spans(record.spans, self._size)
                require(bool(record.spans))
            case Shortened():
                require(0 <= record.seq < self._size)
            case Returned():
                check_spans(record.spans, self._size)
            case FoldFailed():
                check_spans(record.spans, self._size)
                _check_report(record.report)
            case Summarised():
                self._summary(record)
            case Embedded():
                base64.b85decode(record.vector)
            case Pinned() | Cleared():
                require(0 <= record.seq <= self._size)
            case PolicySet():
                require(all(limit is None or limit > 0 for limit in record[1:]))

    def text(self, kind: str, ref: str) -> None:
        """Check that a stored text can serve as that kind of attachment."""
        require(kind == "summary" or ref not in self._summaries or ref in self._texts)
        if ref in self._texts and (kind, ref) not in self._passed:
            check_text(kind, self._texts[ref])
            self._passed.add((kind, ref))

    def edits(self, edits: Sequence[Edit], spans: Spans) -> None:
        for edit in edits:
            require(covers(spans, edit.seq) and edit.tokens >= 0)
            if edit.kind != "mask" and edit.seq in self._messages and edit not in self._passed:
                edited(self._messages[edit.seq], edit)
                self._passed.add(edit)

    def _step(self, step: StepTaken) -> None:
        require(0 <= step.seq < self._size and step.tokens >= 0)
        require(self._kind_of(step.seq) in ("assistant", None))
        check_spans(step.spans, step.seq)
        check_spans(step.shared_spans, _MOST_ROWS)
        check_spans(step.shared_edits, _MOST_ROWS)
        spans = ((0, step.seq),) if step.shared_spans else step.spans
        self.edits(step.edits, spans)
        if step.report:
            _check_report(step.report)
        if step.policy:
            self.record(step.policy)
        for hit in (*step.recalled, *step.missed):
            require(0 <= hit.seq < step.seq and self._kind_of(hit.seq) != "system")
        for attachment in step.attachments:
            self._attachment(attachment, step, spans)
        if step.summary_position is not None:
            summaries = [each.seq for each in step.attachments if each.kind == "summary"]
            require(step.summary_position >= 0 and summaries == [None] and not step.altered)
        for each in step.altered:
            require(each.kind in ("summary", "context", "rewritten") and each.position >= 0)
            require(each.seq is None or covers(step.spans, each.seq))
            self.text("message", each.ref)

    def _attachment(self, attachment: Attachment, step: StepTaken, spans: Spans) -> None:
        kind, ref, tokens, seq = attachment
        require(kind in (*ORDER, "tools", "message"))
        if seq == UNSAVED:
            require(any(other.kind == "message" for other in step.attachments))
            require(kind != "recalled" or not ref)
        else:
            require(seq is None or covers(spans, seq))
        require(tokens >= 0 or kind == "recalled")  # A template may drop the system message's text.
        self.text(kind, ref)

    def _summary(self, summary: Summarised) -> None:
        check_spans(summary.spans, self._size)
        _check_report(summary.report or {})
        require(summary.tokens >= 0)
        for line in summary.lines:
            require(0 <= line.seq < self._size)
            spoken(line.kind, "")

    def _kind_of(self, seq: int) -> str | None:
        return self._messages[seq].kind if seq in self._messages else None


def check_text(kind: str, text: str) -> None:
    if kind == "tools":
        require(tools_text(json.loads(text)) is not None)
    elif kind == "message":
        checked_message(json.loads(text))
    elif kind == "profile":
        typed_reader(_Places)(json.loads(text))


def check_spans(spans: Spans, size: int) -> None:
    """Check that each seq is below `size`, and occurs once."""
    end = 0
    for start, stop in sorted(spans):
        require(end <= start < stop <= size)
        end = stop


def require(holds: bool) -> None:
    if not holds:
        raise ValueError


def _check_report(report: Json) -> None:
    for key, value in report.items():
        if key.endswith("_tokens") or key == "calls":
            require(type(value) is int)
        elif key.endswith("_seconds"):
            require(type(value) in (int, float))
        elif key in ("cache_markers", "provider_edits"):
            require(isinstance(value, list) and all(isinstance(each, dict) for each in value))
    require(isinstance(report.get("model", ""), str))
    require(not report.get("calls") or {"input_tokens", "output_tokens"} <= report.keys())
