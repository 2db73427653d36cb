"""Runs a command, and turns its failure into a sentence and an exit status."""

import io
import os
import sys

import typer

from memory_core.cli.commands import command
from memory_core.errors import MemoryCoreError

_BAD_INPUT = 2


def run() -> int:
    for stream in (sys.stdout, sys.stderr):
        # Text for people follows the locale, and must survive what the locale cannot spell.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status: int | None = command().main(prog_name="memory-lab", standalone_mode=False)
        sys.stdout.flush()
    except MemoryCoreError as error:
        return _refuse(str(error))
    except typer.TyperException as error:
        return _refuse(f"{error.format_message().rstrip('.')} (see memory-lab --help).")
    except typer.Abort:
        raise KeyboardInterrupt from None
    except BrokenPipeError:
        # The reader, such as `head`, has had enough.
        _drop_output()
        return 0
    except OSError as error:
        _drop_output()
        return _refuse(f"The output cannot be written: {error.strerror}.")
    return status or 0


def _drop_output() -> None:
    """Python would try what is left of it again on exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _refuse(sentence: str) -> int:
    print(" ".join(sentence.splitlines()), file=sys.stderr)
    return _BAD_INPUT
