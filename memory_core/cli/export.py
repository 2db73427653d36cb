import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from memory_core.cli.output_file import FileKind, OutputFile
from memory_core.cli.shared import StoreUrl, print_json_lines, sqlite_file, store_files, store_url
from memory_core.engine import Memory
from memory_core.errors import InvalidInput
from memory_core.policies.registry import suggestion
from memory_core.transfer import FORMATS, export_lines, export_one


def export(
    context: typer.Context,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, all.")] = None,
    format: Annotated[
        str, typer.Option("--format", metavar="NAME", help=f"One of {', '.join(FORMATS)}.")
    ] = "openai",
    output: Annotated[
        Path | None,
        typer.Option("--output", metavar="FILE", help="By default, printed.", readable=False),
    ] = None,
    store: StoreUrl = None,
) -> None:
    """Write stored conversations out. Only --format full keeps every step and eviction."""
    format = format.strip().lower()
    if format not in FORMATS:
        raise InvalidInput(f"There is no format {format!r}{suggestion(format, list(FORMATS))}")
    url, chosen = store_url(context, store), FORMATS[format]
    kind = FileKind(f"an export in the format {format}", chosen.opening)
    file = OutputFile(output, "--output", kind, store_files(url)) if output else None
    database = sqlite_file(url)
    # Opening a SQLite file would create it. The usual store is merely empty until its first use.
    if database and not database.exists():
        if store or context.find_root().params.get("store"):
            raise InvalidInput(f"The store {database} does not exist.")
        url = "memory://"
    with Memory(url) as memory:
        texts: Iterable[str]
        if id is not None:
            texts = [export_one(memory.conversation(id), format, _warn)]
        elif memory.conversations(limit=1) or (format == "full" and memory.profiles()):
            texts = export_lines(memory, _warn, format)
        else:
            _warn(f"There are no conversations in {database or 'the store'}.")
            return
        if file:
            file.write(text.encode() for text in chain([chosen.heading], texts))
        elif ".json" in chosen.suffix:
            print_json_lines(text.removesuffix("\n") for text in texts if text)
        else:
            sys.stdout.buffer.writelines(text.encode() for text in chain([chosen.heading], texts))
    if chosen.lacks:
        _warn(f"{chosen.lacks.removesuffix('.')}; --format full keeps everything.")


def _warn(sentence: str) -> None:
    print(sentence, file=sys.stderr)
