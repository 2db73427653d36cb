import signal

import typer

from memory_core.analysis.transfer import import_all
from memory_core.cli.shared import File, PolicySpec, StoreUrl, store_url
from memory_core.engine.memory import Memory
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.transcripts import read_file


def import_(
    context: typer.Context, file: File, policy: PolicySpec = DEFAULT_POLICY, store: StoreUrl = None
) -> None:
    """Store a file's conversations, and print their ids."""
    transcripts = read_file(file)
    # Being told to stop then takes the import back, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Memory(store_url(context, store), policy) as memory:
        imported = import_all(memory, transcripts)
    for id, transcript, is_new in imported:
        note = "" if is_new else ", already stored"
        title = "".join(filter(str.isprintable, transcript.title))
        print(f"{id}  {title} ({len(transcript.messages):,} messages{note})")
    print(f"Imported {sum(each.is_new for each in imported):,} of {len(imported):,}.")
