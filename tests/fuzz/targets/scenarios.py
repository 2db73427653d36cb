"""A scenario file, played and judged."""

from contextlib import suppress
from itertools import count

import yaml

from memory_core.scenarios.checking import check
from memory_core.scenarios.playing import PlayOptions
from memory_core.scenarios.reading import classic_files, read_scenarios
from memory_core.scenarios.yaml_nodes import decode_file
from memory_core.transcripts import read_bytes
from tests.fuzz.reading import letters
from tests.transcripts.reading import LINE

# A scenario may ask for 10,000 turns of filler, which are more of the same.
_MOST_COMMITS = 12
_SYNTAX = ("&a ", "*a", "!!python/name:x ", "<<: ", "? ", "---\n", "%YAML 1.1\n", '"\\U', "|9")
_EVERY_STEP = b"""
policy: ["hybrid:max_tokens=200,profile=true,max_age=1h"]
owner: ann
tools: |
  [{"type": "function", "function": {"name": "f"}}]
steps:
  - transcript: any.jsonl
    number: 1
  - {user: I am Ann., padding: 30, pin: true}
  - calls: [{name: f, arguments: {a: [1]}, result: R}]
    user: Look
    assistant: Done
  - pin: Look
  - wait: 2h
  - system: Be brief.
  - {conversation: second, owner: ann}
  - user: Who am I?
    expect: {prompt_contains: [Ann], reply_lacks: Bo, max_tokens: 90, valid: true}
  - clear
"""


class _Enough(Exception):
    pass


def seeds():
    return [_EVERY_STEP, *(text.encode() for text in classic_files().values())]


def mutate(data, mutator):
    text = data.decode("utf-8", "replace")
    if mutator.chance(0.7):
        with suppress(yaml.YAMLError, RecursionError, ValueError):
            tree = mutator.tree(yaml.load(text, yaml.CBaseLoader))
            return yaml.safe_dump(tree, sort_keys=False).encode()
    if mutator.chance(0.3):
        at = mutator.random.randint(0, len(text))
        return (text[:at] + mutator.random.choice(_SYNTAX) + text[at:]).encode()
    if mutator.chance(0.5):
        return mutator.lines(text).encode("utf-8", "replace")
    return mutator.bytes(data)


def run(data):
    commits = count()

    def tick():
        if next(commits) == _MOST_COMMITS:
            raise _Enough

    for scenario in read_scenarios(decode_file(data, "file"), "file", _whatever_is_named):
        with suppress(_Enough):
            check(
                scenario, scenario.policies[-1], PlayOptions(embedder=letters), tick=tick
            ).explanation()


def _whatever_is_named(_):
    """Stand in for the transcript loader, so that no input opens a file."""
    return read_bytes(LINE.encode(), "any.jsonl")
