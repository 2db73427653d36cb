"""Print a seeded sample of the needed facts in a file, each with its source and its use."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memory_core import Memory, MemoryCoreError
from memory_core.analysis.facts import Facts, Need
from memory_core.json_data import to_json
from memory_core.messages import Message, excerpt, readable
from memory_core.transcripts import Transcript, read_file

_AROUND = 45


class Found(NamedTuple):
    conversation: int
    """The conversation's number in the file, from 1."""
    need: Need
    given: str
    used: str


def found_in(transcript: Transcript, number: int) -> Iterator[Found]:
    with Memory(policy="keep-all") as memory:
        chat = memory.conversation("sample")
        chat.add(*transcript.messages)
        history = chat.history()
    facts = Facts(history, to_json(transcript.tools) if transcript.tools else "")
    for need in facts.needed:
        given, used = (
            _context(facts, history[seq], need.value) for seq in (need.source, need.step)
        )
        yield Found(number, need, given, used)


def _context(facts: Facts, message: Message, value: str) -> str:
    """Return the text around the value, which may be spelt another way here."""
    text = readable(message)
    start = text.find(value)
    if start < 0:
        starts = range(0, len(text), _AROUND // 2)
        start = next((n for n in starts if value in facts.standing_in(text[n : n + _AROUND])), 0)
    return excerpt(text[max(start - _AROUND, 0) : start + len(value) + _AROUND], 4 * _AROUND)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fact_sample", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--conversations", type=int, nargs="+", help="From 1; by default, all.")
    parser.add_argument("--size", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    try:
        transcripts = read_file(given.file)
    except MemoryCoreError as error:
        parser.error(str(error))
    found = [
        one
        for number, transcript in enumerate(transcripts, 1)
        if not given.conversations or number in given.conversations
        for one in found_in(transcript, number)
    ]
    size = max(min(given.size, len(found)), 0)
    for number, need, source, use in sorted(random.Random(given.seed).sample(found, size)):
        print(f"{need.value} ({need.kind}), conversation {number}")
        print(f"  given at {need.source}: {source}\n  used at {need.step}: {use}")
    print(f"{size} of {len(found)} needed facts, seed {given.seed}")


if __name__ == "__main__":
    main()
