"""What every reader gives."""

from dataclasses import dataclass

from memory_core.json_data import Json


@dataclass(frozen=True)
class Transcript:
    """One conversation of a file, with every message already checked."""

    title: str
    messages: list[Json]
    tools: list[Json] | None = None
