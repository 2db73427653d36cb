import secrets
import shutil
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from memory_core.analysis.transfer import FORMATS, export_lines, export_one
from memory_core.cli.shared import StoreUrl, print_json_lines, store_url
from memory_core.engine.memory import Memory
from memory_core.errors import InvalidInput
from memory_core.policies.registry import suggestion
from memory_core.stores.urls import SQLITE, locate, sqlite_path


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
    database = _sqlite_file(url)
    if output is not None:
        _check_output(output, database)
    # Opening a SQLite file would create it. The usual store is merely empty until its first use.
    if database and not database.exists():
        if store or context.find_root().params.get("store"):
            raise InvalidInput(f"The store {database} does not exist.")
        url = "memory://"
    with Memory(url) as memory:
        texts: Iterable[str]
        if id is not None:
            texts = [export_one(memory.conversation(id), format, _warn)]
        elif memory.conversations(limit=1):
            texts = export_lines(memory, _warn, format)
        else:
            _warn(f"There are no conversations in {database or 'the store'}.")
            return
        if output is not None:
            _save(chain([chosen.heading], texts), output)
        elif ".json" in chosen.suffix:
            print_json_lines(text.removesuffix("\n") for text in texts if text)
        else:
            sys.stdout.buffer.writelines(text.encode() for text in chain([chosen.heading], texts))
    if chosen.lacks:
        _warn(f"{chosen.lacks.removesuffix('.')}; --format full keeps everything.")


def _sqlite_file(url: str) -> Path | None:
    found = locate(url)
    return sqlite_path(found[1]) if found and found[0] is SQLITE else None


def _check_output(output: Path, database: Path | None) -> None:
    if output.is_dir():
        raise InvalidInput(f"{output} is a folder; give --output a file's name.")
    if not output.parent.is_dir():
        raise InvalidInput(f"{output} cannot be written: its folder does not exist.")
    if database and database.exists() and output.exists() and output.samefile(database):
        raise InvalidInput(f"{output} is the store itself; give --output another file.")


def _save(texts: Iterable[str], output: Path) -> None:
    """An export that fails or is interrupted on the way leaves an earlier file as it was."""
    chunks = (text.encode() for text in texts)
    if output.exists() and not output.is_file():  # Such as /dev/stdout.
        with output.open("wb") as device:
            device.writelines(chunks)
        return
    output = output.resolve()
    draft = output.with_name(f".memory-lab-{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if output.exists():
                shutil.copymode(output, draft)
            file.writelines(chunks)
        draft.replace(output)
    finally:
        if draft.exists():
            draft.unlink()


def _warn(sentence: str) -> None:
    print(sentence, file=sys.stderr)
