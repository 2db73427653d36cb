import json
import tomllib

from benchmarks.facts import CHATS
from memory_core.text.extractive.scoring import WEIGHTS
from training.fit import SENTENCES, weights


def test_the_weights_are_those_that_the_sentences_give():
    shipped, fitted = json.loads(WEIGHTS.read_text(encoding="utf-8")), weights()
    shared = shipped.keys() & fitted.keys()
    # Another machine may round a weight the other way, and so keep or drop a small one.
    assert len(shared) > 0.99 * len(shipped | fitted), "Run make weights."
    pairs = (pair for name in shared for pair in zip(shipped[name], fitted[name], strict=True))
    assert max(abs(one - other) for one, other in pairs) <= 1, "Run make weights."


def test_no_benchmark_message_is_among_the_sentences():
    files = (path.read_text(encoding="utf-8") for path in SENTENCES.glob("*.tsv"))
    learned = {line.split("\t")[1] for text in files for line in text.splitlines()}
    said = set()
    for path in CHATS.glob("*.toml"):
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        facts = [fact for chat in data["chat"] for fact in chat["fact"]]
        said |= {text for text, _ in data["filler"]}
        said |= {fact.get(key) for fact in facts for key in ("said", "correction")}
    assert len(said) > 800
    assert said & learned == set()
