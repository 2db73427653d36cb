"""What the exports of chat applications share: a list of conversations, each with branches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript, with_own_notes
from memory_core.transcripts.draft import shaped_as

ABANDONED = "messages on abandoned branches"
FAILED = "replies that failed"


def export_format(
    name: str, recognises: Callable[[Any], bool], convert: Callable[[Json, str, Notes], Transcript]
) -> Format:
    """Make the format of an export that has a record for each conversation."""

    def read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
        for place, entry in records:
            if not recognises(entry):
                notes.left_out("entries that are not conversations")
                continue
            with shaped_as(
                place, f"a conversation of {'an' if name[0] in 'AEIOU' else 'a'} {name}"
            ):
                transcript = with_own_notes(partial(convert, entry, place))
            yield transcript

    return Format(name, recognises, read)


def branch_to(leaf: Any, nodes: Mapping[Any, Json], parent: str, place: str) -> list[Json]:
    """Return the nodes from the root down to `leaf`. Each names the one above under `parent`."""
    path: list[Json] = []
    while leaf in nodes:
        if len(path) == len(nodes):
            raise InvalidInput(f"{place} has messages that are their own ancestors.")
        path.append(nodes[leaf])
        leaf = nodes[leaf].get(parent)
    return path[::-1]
