"""Arguments and output that several commands share."""

import json
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import memory_core
from memory_core.cli import INTERRUPTED
from memory_core.locations import default_store_url
from memory_core.stores.urls import EXPERIMENTAL, SQLITE, locate, sqlite_path


def option(flag: str, metavar: str, help: str, **settings: Any) -> object:
    """Declare an option that takes a value. Those that several commands share are below."""
    return typer.Option(flag, metavar=metavar, help=help, **settings)


def _load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        memory_core.load_plugin(path)
    return paths


Plugins = Annotated[
    list[Path] | None,
    option(
        "--plugin",
        "FILE.py",
        "Load the policies in this file. Repeat for each.",
        callback=_load_plugins,
        readable=False,
    ),
]
File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="Transcripts or a call log, in any known format.", readable=False
    ),
]
PolicySpec = Annotated[str, option("--policy", "SPEC", "Such as window:max_tokens=2000.")]
CounterName = Annotated[
    str, option("--counter", "NAME", "An encoding's or an OpenAI model's name.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
StoreUrl = Annotated[
    str | None,
    option(
        "--store",
        "URL",
        "Such as sqlite:///chat.db. By default MEMORY_LAB_STORE, else a SQLite file in your data "
        "folder.",
    ),
]
AnyStore = Annotated[
    str,
    typer.Argument(metavar="URL", help="Such as sqlite:///chat.db or postgresql://user@host/chat."),
]

_BAR_STEPS = 1000


def warn(*sentences: str) -> None:
    for sentence in sentences:
        print(sentence, file=sys.stderr)


def warn_if_experimental(*urls: str) -> None:
    for backend, _ in filter(None, map(locate, urls)):
        if backend.is_experimental:
            warn(f"The store for {backend.title} is {EXPERIMENTAL}.")


@contextmanager
def on_interrupt(sentence: str) -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, so that both clean up, print `sentence` and exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        warn(sentence)
        sys.exit(INTERRUPTED)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Show a bar, on a terminal only. Yield a function that takes the share done."""
    hidden = not sys.stderr.isatty()
    with typer.progressbar(length=_BAR_STEPS, label=label, file=sys.stderr, hidden=hidden) as bar:
        yield lambda share: bar.update(max(int(share * _BAR_STEPS) - bar.pos, 0))
        bar.update(_BAR_STEPS - bar.pos)


def store_url(context: typer.Context, given: str | None) -> str:
    """Return `--store` from after the command's name or before it, or else the default store."""
    return given or context.find_root().params.get("store") or default_store_url()


def sqlite_file(url: str) -> Path | None:
    """Return the database that the URL names, if it is a SQLite file."""
    found = locate(url)
    return sqlite_path(found[1]) if found and found[0] is SQLITE else None


def store_files(url: str) -> list[Path]:
    """List a SQLite store's database, and the files that SQLite may keep beside it."""
    if (database := sqlite_file(url)) is None:
        return []
    return [Path(f"{database.resolve()}{end}") for end in ("", "-wal", "-shm", "-journal")]


def print_table(rows: Sequence[Sequence[str]], sides: str) -> None:
    """Print aligned columns. `sides` has "<" or ">" for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=False))
        print("  ".join(cells).rstrip())


def printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def print_json_lines(lines: Iterable[str]) -> None:
    """Print in UTF-8; or, under any other locale, with escapes that every encoding reads alike."""
    is_utf8 = (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
    for line in lines:
        print(line if is_utf8 or line.isascii() else json.dumps(json.loads(line)))
