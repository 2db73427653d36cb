"""A first replay under `summary`, `recall` and `hybrid`, against tokenising the same text."""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.harness import Result
from benchmarks.texts import messages
from memory_core.analysis.replay import play_script, script_of_transcript
from memory_core.counting import DEFAULT_COUNTER
from memory_core.counting.vocabularies import encoding
from memory_core.transcripts import Transcript

_SIZE = 2000
_BUDGETS = (2000, 8000)
_TOKENISINGS = 10
# Each is a third of the ratio that was first measured.
_TARGETS = {
    ("summary", "English"): 80,
    ("summary", "Chinese"): 39,
    ("recall", "English"): 51,
    ("recall", "Chinese"): 24,
    ("hybrid", "English"): 127,
    ("hybrid", "Chinese"): 57,
}


def long_term_speed() -> Iterator[Result]:
    # Each replay has a new process, so that none finds its texts in a cache.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for (policy, language), target in _TARGETS.items():
            specs = [f"{policy}:max_tokens={budget}" for budget in _BUDGETS]
            times = pool.map(_replay_and_tokenise, specs, [language] * len(specs))
            replaying, tokenising = map(sum, zip(*times, strict=True))
            name = f"replay {_SIZE:,} {language} messages, {policy} / tokenising them"
            yield Result(name, replaying, tokenising, "s", target)


def _replay_and_tokenise(spec: str, language: str) -> tuple[float, float]:
    chat, encode = messages(_SIZE, language), encoding(DEFAULT_COUNTER).encode_ordinary
    script = script_of_transcript(Transcript("", chat), DEFAULT_COUNTER)
    opening = script_of_transcript(Transcript("", chat[:20]), DEFAULT_COUNTER)
    play_script(opening, "hybrid:max_tokens=500")  # Loads the modules.
    start = time.process_time()
    play_script(script, spec)
    replayed = time.process_time()
    for message in chat * _TOKENISINGS:
        encode(message["content"])
    return replayed - start, (time.process_time() - replayed) / _TOKENISINGS
