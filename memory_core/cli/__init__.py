"""The `memory-lab` command."""

import io
import os
import sys

import typer

from memory_core.cli.check import check
from memory_core.cli.compare import compare
from memory_core.cli.contract import contract
from memory_core.cli.convert import convert
from memory_core.cli.copy import copy
from memory_core.cli.dashboard import dashboard
from memory_core.cli.export import export
from memory_core.cli.import_ import import_
from memory_core.cli.keys import keys
from memory_core.cli.replay import replay
from memory_core.cli.schema import schema
from memory_core.cli.serve import serve
from memory_core.cli.stress import stress
from memory_core.errors import MemoryCoreError

_BAD_INPUT = 2

_app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_app.callback(invoke_without_command=True)(dashboard)
_app.command()(serve)
_app.command()(replay)
_app.command()(compare)
_app.command()(check)
_app.command()(convert)
_app.command("import")(import_)
_app.command()(export)
_app.command()(copy)
_app.command()(stress)
_app.command()(schema)
_app.command()(contract)
_app.add_typer(keys, name="keys")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Text for people follows the locale, and must survive what the locale cannot spell.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _app(prog_name="memory-lab", standalone_mode=False)
        sys.stdout.flush()
    except MemoryCoreError as error:
        status = _refuse(str(error))
    except typer.TyperException as error:
        status = _refuse(f"{error.format_message().rstrip('.')} (see memory-lab --help).")
    except (typer.Abort, KeyboardInterrupt):
        status = 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except OSError as error:
        status = _refuse(f"The output cannot be written: {error.strerror}.")
    sys.exit(status or 0)


def _refuse(sentence: str) -> int:
    print(" ".join(sentence.splitlines()), file=sys.stderr)
    return _BAD_INPUT
