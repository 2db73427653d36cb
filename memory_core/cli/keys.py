"""`memory-lab keys`: add, list and revoke access keys."""

import json
from contextlib import closing
from typing import Annotated

import typer

from memory_core.cli.commands import new_app
from memory_core.cli.shared import AsJson, StoreUrl, print_json_lines, print_table, store_url, warn
from memory_core.hosting.keys import add_key, keys_in, revoke_key
from memory_core.messages import counted
from memory_core.stores import Store, open_store

keys = new_app(name="keys")


@keys.callback()
def _keys() -> None:
    """Manage access keys. Once one exists, every route and the dashboard need one."""


@keys.command()
def add(
    context: typer.Context,
    tenant: Annotated[
        str,
        typer.Argument(
            metavar="TENANT",
            help="Whose data it opens. What was stored without a key is default's.",
        ),
    ],
    store: StoreUrl = None,
) -> None:
    """Make a key and print it. It is stored hashed, and cannot be shown again."""
    with _open(context, store) as opened:
        is_first = not keys_in(opened)
        print(add_key(opened, tenant))
    said = f"That is the key for {tenant}. Keep it now, since it cannot be shown again."
    if is_first:
        said += " From now on every route and the dashboard need a key"
        said += "." if tenant == "default" else "; what is already stored is the tenant default's."
    warn(said)


@keys.command("list")
def list_(context: typer.Context, store: StoreUrl = None, as_json: AsJson = False) -> None:
    """Show each key's id, tenant and date."""
    with _open(context, store) as opened:
        found = list(keys_in(opened).values())
    if as_json:
        rows = (
            {"id": k.id, "tenant": k.tenant, "created_at": k.created_at.isoformat()} for k in found
        )
        print_json_lines(map(json.dumps, rows))
    elif found:
        cells = [(k.id, k.tenant or "(damaged)", f"{k.created_at:%Y-%m-%d %H:%M}") for k in found]
        print_table([("id", "tenant", "made (UTC)"), *cells], "<<<")
    else:
        warn("There are no keys, so only this machine is served.")


@keys.command()
def revoke(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="ID", help="A key, its id, or a tenant for all of its keys.")
    ],
    store: StoreUrl = None,
) -> None:
    """End a key at once, in running servers too. Its tenant's data stays."""
    with _open(context, store) as opened:
        gone = revoke_key(opened, name)
        print(f"Revoked {counted(len(gone), 'key')} of {gone[0].tenant}.")
        if not keys_in(opened):
            warn(
                "No key is left: a server on loopback needs none again, and any other admits "
                "nobody."
            )


def _open(context: typer.Context, store: str | None) -> closing[Store]:
    return closing(open_store(store_url(context, store)))
