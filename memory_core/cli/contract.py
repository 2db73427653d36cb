from contextlib import closing

import typer

from memory_core.cli.shared import AnyStore, on_interrupt, printable, warn_if_experimental
from memory_core.contract import CHECKS, run_check
from memory_core.errors import MemoryCoreError
from memory_core.stores import open_store


def contract(url: AnyStore) -> None:
    """Check that a store keeps the contract. Touches nothing else in it; exits 1 if it fails."""
    warn_if_experimental(url)
    failed = 0
    with on_interrupt("Stopped."), closing(open_store(url)) as store:
        for name in CHECKS:
            words = name.replace("_", " ")
            try:
                run_check(name, store)
            except (AssertionError, MemoryCoreError) as error:
                failed += 1
                print(f"FAIL  {words}\n      {printable(str(error))}", flush=True)
            else:
                print(f"PASS  {words}", flush=True)
    print(f"\n{len(CHECKS) - failed} of {len(CHECKS)} checks passed.")
    raise typer.Exit(1 if failed else 0)
