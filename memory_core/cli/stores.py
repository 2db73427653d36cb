"""`memory-lab copy` and `schema`: the commands that administer a store.

Each imports what only it needs, so that `schema` does not load the engine.
"""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from memory_core.cli.shared import (
    AnyStore,
    on_interrupt,
    printable,
    progress_bar,
    warn,
    warn_if_experimental,
)
from memory_core.errors import InvalidInput
from memory_core.messages import counted
from memory_core.stores import open_store
from memory_core.stores.urls import SQLITE, locate, schema_of, sqlite_path

if TYPE_CHECKING:
    from memory_core.transfer.copying import CopyResult, Outcome

_MOST_NAMED = 10
_COPY_OUTCOMES: dict["Outcome", str] = {
    "copied": "copied",
    "caught_up": "brought up to date",
    "already_there": "already there",
    "ahead": "already there, with newer writes",
    "gone": "deleted meanwhile",
    "expired": "expired and not copied",
    "conflict": "left out",
}


def copy(
    source: Annotated[str, typer.Argument(metavar="FROM_URL", help="The store to read.")],
    target: Annotated[str, typer.Argument(metavar="TO_URL", help="The store to add to.")],
) -> None:
    """Copy everything from one store to another, and verify it. Exits 1 if anything is left."""
    from memory_core.transfer.copying import copy_store

    ends = locate(source), locate(target)
    if ends[0] is None or ends[1] is None:
        raise InvalidInput("A store in memory ends with this command; name one that lasts.")
    if ends[0] == ends[1]:
        raise InvalidInput("The two URLs name the same store.")
    if ends[0][0] is SQLITE and not (path := sqlite_path(ends[0][1])).exists():
        raise InvalidInput(f"{path} does not exist.")
    warn_if_experimental(source, target)
    if ends[0][0] is not SQLITE:  # A mistyped prefix must not set up a schema in the source.
        source = f"{source.strip()}{'&' if '?' in source else '?'}create=false"
    with (
        on_interrupt("Stopped. Run it again to copy the rest."),
        closing(open_store(source)) as old,
        closing(open_store(target)) as new,
        progress_bar("Copying") as progress,
    ):
        copied = copy_store(old, new, lambda done, total: progress(done / max(total, 1)))
    _print_copy_result(copied)
    raise typer.Exit(1 if copied.conflicts or copied.changed else 0)


def schema(url: AnyStore) -> None:
    """Print a store's set-up, for an administrator to run. Connects to nothing."""
    print(schema_of(url).strip())
    warn_if_experimental(url)


def _print_copy_result(copied: "CopyResult") -> None:
    for kind in sorted({kind for kind, _ in copied.outcomes}):
        counts = {words: copied.outcomes[kind, key] for key, words in _COPY_OUTCOMES.items()}
        parts = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
        print(f"{counted(sum(counts.values()), printable(kind))}: {parts}.")
    if copied.outcomes:
        print(f"Verified: {copied.size:,} bytes read back from the target, and found the same.")
    else:
        print("The source holds nothing; check its URL and its prefix.")
    if copied.conflicts:
        named = (f"the {key.kind} {key.id!r}" for key in copied.conflicts[:_MOST_NAMED])
        ids = printable(", ".join(named))
        more = " and more" if len(copied.conflicts) > _MOST_NAMED else ""
        warn(
            f"The target has something else as {ids}{more}, which was left as it is. To keep "
            "both of two conversations, export the source's in the full format and import that."
        )
    if copied.changed:
        warn(
            f"The source changed meanwhile ({copied.changed:,}); stop its writers, and run this "
            "again to add the rest."
        )
