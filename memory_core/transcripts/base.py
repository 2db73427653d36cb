"""What all readers share: the records they take, the transcripts they give, and size limits."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from memory_core.calls import LoggedCall
from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_BYTES, Json
from memory_core.transcripts.usage import ReportedUsage

MAX_FILE_BYTES = 500 * 1024 * 1024

MAX_TEXT = 6 * MAX_BYTES
"""Characters in one string or cell. Escapes make a message up to six times as long in JSON."""


@dataclass(frozen=True)
class Transcript:
    """One conversation of a file, with every message already validated."""

    title: str
    """A reader leaves it empty if the file has none."""
    messages: list[Json]
    """In OpenAI's chat format."""
    tools: list[Json] | None = None
    times: list[int | None] | None = None
    """When each message was written, in microseconds since 1970, as far as the file says."""
    calls: list[LoggedCall] | None = None
    """From a call log, in order. A reply from before the log began has none."""
    log: Json | None = None
    """From our own full format: the steps, evictions and all else, which the engine reads."""
    source_id: str | None = None
    """What the file identifies it by, if not the title. Empty if the file has neither."""
    usage: dict[int, ReportedUsage] | None = None
    """What was reported of each reply's call, by its place in `messages`. A call log's is in
    `calls`."""
    notes: "Notes | None" = field(default=None, compare=False, repr=False)
    """What concerns this conversation alone. A `Reading` adds it to its file's notes."""


class Notes:
    """Collects counts of what was left out, and warnings, each of which is given once."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._warnings: dict[str, None] = {}

    def left_out(self, what: str, count: int = 1) -> None:
        """Count things left out. `what` is a plural, such as "messages on abandoned branches"."""
        if count:
            self.counts[what] += count

    def warn(self, sentence: str) -> None:
        self._warnings[sentence] = None

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings)

    def sentences(self) -> list[str]:
        return [*say_counts(self.counts), *self.warnings]


def say_counts(counts: Counter[str], opening: str = "Left out") -> list[str]:
    """Write what was left out as one sentence, or as none."""
    listed = [f"{what} ({count:,})" for what, count in counts.items()]
    return [f"{opening}: {'; '.join(listed)}."] if listed else []


def with_own_notes(read: Callable[[Notes], Transcript]) -> Transcript:
    """Read one conversation, and have it carry what is noted meanwhile."""
    transcript = read(own := Notes())
    return replace(transcript, notes=own) if own.counts or own.warnings else transcript


class UnknownFormat(InvalidInput):
    """The file is in no known format, as opposed to being in one and having a fault."""


class CutLastLine(InvalidInput):
    """JSON Lines end in the middle of a line, and every line before it was whole."""


class Record(NamedTuple):
    """One JSON value or row of a file, with its place for error messages."""

    place: str
    """Such as "chat.jsonl, line 3"."""
    value: Any


class Format(NamedTuple):
    """A file format and its reader. Its records are a file's list items, lines, or rows."""

    name: str
    """Such as "ChatGPT export"."""
    recognises: Callable[[Any], bool]
    """Tells whether one record, which may be any JSON value, is of this format."""
    read: Callable[[Iterable[Record], Notes], Iterator[Transcript]]
    """Reads all the records, which come once and may not fit in memory. Raises `InvalidInput`."""
    skips_broken_lines: bool = False
    """Whether it is JSON Lines, of which any line may be left out."""


class Row(dict[str, Any]):
    """A record from a CSV file or a database, by the names of its columns."""


def check_size(size: int, name: str, when: str = "") -> None:
    if size > MAX_FILE_BYTES:
        raise InvalidInput(f"{name} is over the limit of 500 MB for a file{when}; split it.")


def too_long(place: str) -> InvalidInput:
    return InvalidInput(f"{place} holds a text that is over the limit of 8 MB for a message.")
