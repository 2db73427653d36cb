"""The `memory-lab` command."""

import sys

INTERRUPTED = 130


def main() -> None:
    try:
        from memory_core.cli.commands import run  # Here, since Ctrl-C may come while it loads.

        status = run()
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status == INTERRUPTED:
        print("Stopped.", file=sys.stderr)
    sys.exit(status)
