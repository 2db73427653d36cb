"""Write reference/command.md from the command's own help. `make docs` runs it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memory_core.cli.commands import command

PAGE = Path(__file__).parent / "reference" / "command.md"

_OPENING = """# Command

<!-- Written by `make docs` from command_reference.py. -->

Bad input gets one sentence on standard error, and exit status 2. Ctrl-C gives 130, or 0 for a
server. An option that several commands share is explained at the first.
"""

_CLOSING = """## Output files

`--junit`, `--html` and `--output` replace a file only once the new one is whole, and only its owner
can read it. They refuse to replace an input, the store, or a file whose first bytes show another
kind. JSON is UTF-8, or escaped to ASCII under other locales.

## Replay's JSON

Each line is a step. Under `retriever=semantic`, a replay downloads the local embedder once.

| Field | Holds |
|---|---|
| `conversation`, `turn`, `step` | its number in the file, from 1; the turn; a label like `"3.2"` |
| `observed` | whether the prompt was really sent |
| `tokens`, `summary_tokens` | the size of the whole prompt, and of its summary |
| `window`, `recalled`, `evicted` | the seqs held, recalled, and evicted since the step before |
| `shortened` | the seqs that are held shortened or masked |
| `needed`, `missed`, `has_task` | the [needed facts](compare.md#needed-facts), and those that the \
prompt lacked; whether it has the task, or `null` in a chat |
| `problems`, `defects` | [problem codes](policies.md#problem-codes); how many messages are left \
out as [defects](prompts.md#guarantees) |

## Environment

| Variable | Sets |
|---|---|
| `MEMORY_LAB_HOME` | the data folder; by default `memory-lab` in yours, such as `~/.local/share` |
| `MEMORY_LAB_STORE` | the store's URL; by default `conversations.db` in the data folder |
| `OPENAI_API_KEY`, `OPENAI_BASE_URL`, `OPENAI_MODEL`, `OPENAI_PARAMETERS` | the \
[endpoint](library.md#endpoints) |
| `ANTHROPIC_BASE_URL`, `ANTHROPIC_API_KEY` | where Watch passes \
[Anthropic's calls](http.md#anthropics-messages-api) |
"""


def _commands(parent: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yield a command and all those under it, each with the words that run it."""
    yield name, parent
    if hasattr(parent, "list_commands"):
        for word in parent.list_commands(None):
            yield from _commands(parent.get_command(None, word), f"{name} {word}")


def _row(option: Any) -> str:
    usage = " ".join(filter(None, [option.opts[0], option.metavar]))
    default = f" Default: `{option.default}`." if option.default else ""
    return f"| `{usage}` | {option.help}{default} |"


def reference() -> str:
    lines = [_OPENING]
    explained = set()
    for name, each in _commands(command(), "memory-lab"):
        options = [x for x in each.params if x.opts[0].startswith("-")]
        usage = " ".join([name, *(x.metavar for x in each.params if x not in options)])
        about = each.help.partition("\n")[0]
        if shared := [f"`{x.opts[0]}`" for x in options if _row(x) in explained]:
            about += f" Takes {', '.join(shared)}."
        lines += [f"## `{usage}`\n", f"{about}\n"]
        if rows := [row for row in map(_row, options) if row not in explained]:
            lines += ["| Option | Meaning |", "|---|---|", *rows, ""]
            explained.update(rows)
    return "\n".join([*lines, _CLOSING])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
