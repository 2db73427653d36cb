"""Arguments and output that several commands share."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from memory_core.locations import default_store_url

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="OpenAI chat JSON or JSON Lines.", readable=False)
]
PolicySpec = Annotated[
    str, typer.Option("--policy", metavar="SPEC", help="Such as window:max_tokens=2000.")
]
StoreUrl = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        help="Such as sqlite:///chat.db. By default MEMORY_LAB_STORE, else a SQLite file in your "
        "data folder.",
    ),
]


def store_url(context: typer.Context, given: str | None) -> str:
    """`--store` counts after the command's name or before it."""
    return given or context.find_root().params.get("store") or default_store_url()


def print_json_lines(lines: Iterable[str]) -> None:
    """In UTF-8; or, under any other locale, in escapes that every encoding reads alike."""
    is_utf8 = (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
    for line in lines:
        print(line if is_utf8 or line.isascii() else json.dumps(json.loads(line)))
