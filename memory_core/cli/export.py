import sys
from typing import Annotated

import typer

from memory_core.analysis import transfer
from memory_core.cli.shared import StoreUrl, print_json_lines, store_url
from memory_core.engine.memory import Memory
from memory_core.transcripts import to_line


def export(
    context: typer.Context,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, all.")] = None,
    store: StoreUrl = None,
) -> None:
    """Print stored conversations as OpenAI JSON Lines."""
    with Memory(store_url(context, store)) as memory:
        if id is not None:
            print_json_lines([to_line(transfer.export(memory.conversation(id), _warn))])
        elif memory.conversations(limit=1):
            print_json_lines(transfer.export_lines(memory, _warn))
        else:
            _warn("The store holds no conversations.")


def _warn(sentence: str) -> None:
    print(sentence, file=sys.stderr)
