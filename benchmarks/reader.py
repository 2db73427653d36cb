"""Measure how often the quoting reader answers a question on an everyday fact.

A model wrote and labelled `reader_pairs.tsv` without sight of the reader. Once the reader is tuned
on these pairs, they no longer measure it, and new ones must be written.
"""

import csv
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.harness import Score
from memory_core import quoting_reader
from memory_core.models.quoting_reader import found_nothing

_OTHER_FACTS = 5


def reader_answers() -> Iterator[Score]:
    """Ask each question among facts on other topics, with its own fact and without it."""
    with Path(__file__).with_name("reader_pairs.tsv").open(encoding="utf-8", newline="") as file:
        pairs = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    in_both: list[bool] = []
    for code, language in (("en", "English"), ("zh", "Chinese")):
        own = [pair for pair in pairs if pair["language"] == code]
        chance, answered, misquoted = random.Random(0), [], []
        for pair in own:
            unrelated = [other["fact"] for other in own if other["topic"] != pair["topic"]]
            facts = chance.sample(unrelated, _OTHER_FACTS)
            misquoted.append(not found_nothing(_reply(facts, pair["question"])))
            facts.insert(chance.randint(0, _OTHER_FACTS), pair["fact"])
            answered.append(pair["answer"].lower() in _reply(facts, pair["question"]).lower())
        name = f"Quoting reader, {len(own)} {language} pairs"
        yield Score(f"{name}: answered", 100 * mean(answered), "%")
        yield Score(f"{name}: a reply with the fact absent", 100 * mean(misquoted), "%")
        in_both += answered
    yield Score(
        f"Quoting reader, all {len(pairs)} pairs: answered", 100 * mean(in_both), "%", least=90
    )


def _reply(facts: list[str], question: str) -> str:
    return quoting_reader([{"role": "user", "content": text} for text in (*facts, question)])
