"""The flags that answer a file's open questions, on every command that reads one."""

from typing import Annotated

from memory_core.cli.shared import option
from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.transcripts import ReadOptions

Dates = Annotated[
    str | None,
    option("--dates", "ORDER", "day-first or month-first, for dates such as 01/02/2024."),
]
Speakers = Annotated[
    list[str] | None,
    option("--speaker", "NAME=ROLE", "Such as Support=assistant. Repeat for each."),
]
Columns = Annotated[
    list[str] | None,
    option("--column", "NAME=MEANING", "Such as ticket_id=conversation. Repeat for each."),
]


def read_options(
    dates: str | None, speakers: list[str] | None, columns: list[str] | None
) -> ReadOptions:
    """Gather `--dates`, `--speaker` and `--column`."""
    return ReadOptions(
        dates,
        _pairs(speakers, "--speaker takes NAME=ROLE, such as Support=assistant"),
        _pairs(columns, "--column takes NAME=MEANING, such as ticket_id=conversation"),
    )


def _pairs(given: list[str] | None, usage: str) -> dict[str, str]:
    pairs = {}
    for text in given or ():
        name, _, value = text.rpartition("=")
        if not name.strip():
            raise InvalidInput(f"{usage}, not {excerpt(text, 40)!r}.")
        pairs[name.strip()] = value
    return pairs
