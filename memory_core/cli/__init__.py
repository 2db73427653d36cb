"""The `memory-lab` command."""

import io
import os
import sys

import typer

from memory_core.cli.commands import command
from memory_core.errors import MemoryCoreError

__all__ = ["command", "main"]

_BAD_INPUT = 2


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Text for people follows the locale, and must survive what the locale cannot spell.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = command().main(prog_name="memory-lab", standalone_mode=False)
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
