"""The commands. Each one's module is imported only when it is called, so that help comes fast."""

from importlib import import_module
from keyword import iskeyword
from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from memory_core.cli.dashboard import dashboard

# A command is the function of its name in the module of its name.
_COMMANDS = {
    "replay": "Show each step of a transcript under a policy.",
    "compare": "Say which policy and budget suit a transcript.",
    "check": "Run scenario files.",
    "serve": "Serve the HTTP routes and the watch proxy alone.",
    "keys": "Manage access keys.",
    "convert": "Print a transcript as OpenAI JSON Lines.",
    "import": "Store a file's conversations.",
    "export": "Write stored conversations out.",
    "copy": "Copy one store to another, and verify it.",
    "stress": "Load-test a store.",
    "schema": "Print a store's set-up, for an administrator.",
    "contract": "Check that a store keeps the contract.",
}


class _Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = dict.fromkeys(_COMMANDS, self)  # For the names in "Did you mean".

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        name = cmd_name + "_" * iskeyword(cmd_name)
        found = getattr(import_module(f"{__package__}.{name}"), name)
        if isinstance(found, typer.Typer):
            return get_command(found)
        app = new_app()
        app.command(cmd_name)(found)
        return get_command(app)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


def new_app(**settings: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, **settings)


def command() -> Any:
    """The whole of `memory-lab`, as a click group."""
    app = new_app(cls=_Commands)
    app.callback(invoke_without_command=True)(dashboard)
    return get_command(app)
