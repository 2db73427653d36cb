"""Assemble the `memory-lab` command and run it, turning a failure into a sentence and a status.

A subcommand's module is imported only when it is called, so that help comes fast.
"""

import io
import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from memory_core.cli.serving import dashboard
from memory_core.errors import MemoryCoreError

# Each subcommand's module and summary. The module has a function of the subcommand's name.
_COMMANDS = {
    "replay": ("replay", "Show each step of a transcript under a policy."),
    "compare": ("compare", "Say which policy and budget suit a transcript."),
    "check": ("check", "Run scenario files."),
    "serve": ("serving", "Serve the HTTP routes and the watch proxy alone."),
    "keys": ("keys", "Manage access keys."),
    "convert": ("convert", "Print a transcript as OpenAI JSON Lines."),
    "import": ("import_export", "Store a file's conversations."),
    "export": ("import_export", "Write stored conversations out."),
    "copy": ("stores", "Copy one store to another, and verify it."),
    "stress": ("stress", "Load-test a store."),
    "schema": ("stores", "Print a store's set-up, for an administrator."),
    "contract": ("contract", "Check that a store or a policy keeps its contract."),
}

_BAD_INPUT = 2


def run() -> int:
    """Run the command line in `sys.argv`, and return the exit status."""
    for stream in (sys.stdout, sys.stderr):
        # Text for people follows the locale, and must survive what the locale cannot spell.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status: int | None = command().main(prog_name="memory-lab", standalone_mode=False)
        sys.stdout.flush()
    except MemoryCoreError as error:
        # Imported late, since the readers would slow the start of every command.
        from memory_core.transcripts import OpenQuestions

        return _refuse(*error.lines) if isinstance(error, OpenQuestions) else _refuse(str(error))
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


def command() -> Any:
    """Build the whole of `memory-lab`, as a click group."""
    app = new_app(cls=_Commands)
    app.callback(invoke_without_command=True)(dashboard)
    return get_command(app)


def new_app(**settings: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, **settings)


class _Commands(TyperGroup):
    """A click group that imports each subcommand on first use."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = dict.fromkeys(_COMMANDS, self)  # For the names in "Did you mean".

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"{__package__}.{_COMMANDS[cmd_name][0]}")
        found = getattr(module, f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name)
        if isinstance(found, typer.Typer):
            return get_command(found)
        app = new_app()
        app.command(cmd_name)(found)
        return get_command(app)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


def _drop_output() -> None:
    """Discard output that cannot be written, or Python would retry it on exit and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _refuse(*sentences: str) -> int:
    for sentence in sentences:
        print(" ".join(sentence.splitlines()), file=sys.stderr)
    return _BAD_INPUT
