"""What every reader gives."""

from dataclasses import dataclass

from memory_core.calls import LoggedCall
from memory_core.json_data import Json


@dataclass(frozen=True)
class Transcript:
    """One conversation of a file, with every message already checked."""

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
