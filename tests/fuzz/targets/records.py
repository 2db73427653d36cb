"""A store's heads, entries and profiles, opened, read and continued.

An input is JSON: for each log its key, origin and owner, the seqs of its entries, and then the
bodies of its head and entries, in Latin-1.
"""

import json
import shutil
import zlib
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from memory_core import InvalidInput, PromptTooLarge
from memory_core.engine import listing, snapshot
from memory_core.stores import Entry, Head, InMemoryStore, Key, open_store
from memory_core.transcripts import read_bytes
from memory_core.transfer import FORMATS, export_lines, import_all
from tests.fuzz.reading import offline_memory, read_past
from tests.fuzz.targets import specs
from tests.talk import TOOLS
from tests.transcripts.reading import FIXTURES


def seeds():
    for name in ("release-1/store.sqlite", "release-2/store.sqlite"):
        with TemporaryDirectory() as folder:
            path = shutil.copyfile(FIXTURES.parent / name, Path(folder, "seed.db"))
            with closing(open_store(f"sqlite:///{path}")) as store:
                yield from _inputs_from(store)
    log = (files("memory_core.scenarios.transcripts") / "call-log.jsonl").read_bytes()
    import_all(offline_memory(store := InMemoryStore()), read_bytes(log, "log")[:1])
    for spec in map(bytes.decode, specs.seeds()):
        offline_memory(store).conversation(spec, spec).add(specs.TALK * 2, tools=TOOLS)
    yield from _inputs_from(store)


def mutate(data, mutator):
    logs = json.loads(data)
    bodies = mutator.random.choice(logs)[-1]
    index = 0 if mutator.chance(0.3) else mutator.random.randrange(len(bodies))
    lines = bodies[index].encode("latin-1").split(b"\n")
    at, roll = mutator.random.randrange(len(lines)), mutator.random.random()
    if roll < 0.05:
        lines[at] = mutator.bytes(lines[at])
    elif roll < 0.1:
        lines[at : at + 1] = mutator.random.choices(lines, k=mutator.random.choice((0, 2)))
    else:
        payload = _changed(lines[at][8:], mutator)
        lines[at] = b"%08x%b" % (zlib.crc32(payload), payload)
    bodies[index] = b"\n".join(lines).decode("latin-1")
    changed = json.dumps(logs).encode()
    return changed if len(changed) < 150_000 else data


def run(data):
    store = InMemoryStore()
    for key, origin, owner, seqs, bodies in json.loads(data or b"[]"):  # libFuzzer tries none.
        body, *rest = (each.encode("latin-1") for each in bodies)
        entries = [Entry(n, *each) for n, each in enumerate(zip(seqs, rest, strict=True))]
        store.commit(Head(Key(*key), origin, 1, len(entries), 0, body, None, owner), entries, None)
    with offline_memory(store) as memory:
        listing(memory)
        memory.search("order", metadata_text={"a": "b"})
        for profile in memory.profiles():
            profile.lines()
        for chat in memory.conversations():
            read_past(snapshot(chat))
            chat.history(-2)
            with suppress(InvalidInput, PromptTooLarge):
                chat.send("Which order number?", lambda _: "That one.")
                chat.pin(1)
        # Each format reads the whole log again, so an input tries only one.
        list(export_lines(memory, str, list(FORMATS)[zlib.crc32(data) % len(FORMATS)]))


def _changed(payload, mutator):
    if mutator.chance(0.9):
        with suppress(ValueError, TypeError, RecursionError):
            version, *fields = json.loads(payload)
            changed = [version, *mutator.tree(fields)]
            return json.dumps(changed, separators=(",", ":")).encode()
    return mutator.bytes(payload)


def _inputs_from(store):
    """Each conversation alone, but an owner's together with the profile."""
    groups = {}
    for head in (head for scope in sorted(store.scopes()) for head in store.heads(*scope)):
        entries = store.read(head)
        bodies = [bytes(each.body).decode("latin-1") for each in (head, *entries)]
        log = [head.key, head.origin, head.owner, [entry.seq for entry in entries], bodies]
        groups.setdefault(head.owner or head.key, []).append(log)
    return [json.dumps(logs).encode() for logs in groups.values()]
