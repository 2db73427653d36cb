"""Read what `memory-lab check --observed` names: call logs, stored conversations and watches."""

import sys
from pathlib import Path

from memory_core.analysis.replay import recorded
from memory_core.analysis.timeline import Timeline
from memory_core.engine import Memory, heads_of, snapshot
from memory_core.errors import InvalidInput
from memory_core.hosting.watching import current_recordings, watch_of
from memory_core.scenarios.observed import Observations, timelines_in
from memory_core.transcripts import open_file


def read_observations(sources: list[str], counter: str, store_url: str) -> Observations:
    timelines, empty = dict[str, Timeline](), list[str]()
    for source in dict.fromkeys(sources):
        if Path(source).exists():
            prefix = f"{source}: " if sources[1:] else ""
            timelines |= {prefix + name: each for name, each in _in_file(source, counter).items()}
            continue
        with Memory(store_url) as memory:
            name, ids = _stored_ids(source, memory)
            if not ids:
                empty.append(name)
                continue
            found = timelines_in([(id, snapshot(memory.conversation(id))) for id in ids], source)
            for timeline in found.values():
                timeline.read_profiles()
        timelines |= found
    return Observations(timelines, empty)


def _in_file(source: str, counter: str) -> dict[str, Timeline]:
    file = open_file(Path(source))
    found = timelines_in([(each.title, recorded(each, counter)) for each in file], source)
    for sentence in file.notes.sentences():
        print(sentence, file=sys.stderr)
    return found


def _stored_ids(source: str, memory: Memory) -> tuple[str, list[str]]:
    """Return the source's full name and its conversations. A watch means its current recording."""
    ids = [head.key.id for head in heads_of(memory)]
    if source in ids:
        return source, [source]
    places = {id: place for id in ids if (place := watch_of(id))}
    # An import brings a watch's conversations without the watch.
    newest = {each.name: each.recording for each in sorted(places.values(), key=lambda x: x[:2])}
    current = newest | current_recordings(memory)
    name = f"{source}.{current[source]}" if source in current else source
    found = [id for id, each in places.items() if f"{each.name}.{each.recording}" == name]
    if not found and name not in (f"{watch}.{number}" for watch, number in current.items()):
        raise InvalidInput(
            f"{source!r} is neither a file nor a stored conversation's id nor a watch."
        )
    return name, found
