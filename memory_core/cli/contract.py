"""`memory-lab contract`: runs the checks that a store, or an `Evicting` policy, must pass."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Annotated

import typer

from memory_core.cli.shared import Plugins, on_interrupt, option, printable, warn_if_experimental
from memory_core.contract import CHECKS, check_policy, policies, run_check
from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.plugins import load_plugin
from memory_core.stores import open_store


def contract(
    url: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="A store, such as sqlite:///chat.db.")
    ] = None,
    specs: Annotated[
        list[str] | None,
        option("--policy", "SPEC", "Repeat for each. By default, those of --plugin."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Check that a store or a policy keeps its contract. Changes no data; exits 1 if it fails."""
    specs = specs or [policy.name for path in plugins or () for policy in load_plugin(path)]
    if not (url or specs):
        raise InvalidInput("Name a store's URL, a --policy or a --plugin to check.")
    for spec in specs:
        policies.evicting_policy(spec)
    passed = True
    with on_interrupt("Stopped."):
        if url:
            warn_if_experimental(url)
            with closing(open_store(url)) as store:
                passed &= _run_all(CHECKS, lambda name: run_check(name, store))
        for spec in specs:
            print(f"The policy {spec}")
            passed &= _run_all(policies.checks_for(spec), partial(check_policy, spec))
    raise typer.Exit(0 if passed else 1)


def _run_all(names: Sequence[str], run: Callable[[str], None]) -> bool:
    """Print each check's result as it comes, and return whether all passed."""
    failed = 0
    for name in names:
        words = name.replace("_", " ")
        try:
            run(name)
        except (AssertionError, MemoryCoreError) as error:
            failed += 1
            print(f"FAIL  {words}\n      {printable(str(error))}", flush=True)
        else:
            print(f"PASS  {words}", flush=True)
    print(f"\n{len(names) - failed} of {len(names)} checks passed.")
    return not failed
