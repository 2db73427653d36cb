"""Compare's cost of keeping everything, beside what real runs' own files say that they cost."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.harness import Score
from memory_core.analysis.compare.bills import bills_of
from memory_core.analysis.compare.conversations import PreparedConversation, prepare_conversation
from memory_core.analysis.compare.costs import Terms, cost_of, traffic_of
from memory_core.analysis.compare.terms import terms_for
from memory_core.counting import DEFAULT_COUNTER
from memory_core.policies.keep_all import KeepAll
from memory_core.transcripts import Transcript, read_file

_SPLITS = 10


def against_bills(coding_runs: Path | None, long_session: Path | None) -> Iterator[Score]:
    """On the runs that calibrate it, the cost must agree. Other runs are the real test."""
    if coding_runs:
        runs = list(map(_prepared, read_file(coding_runs)))
        yield _score("Coding runs: keep-all's cost", _ratio(runs, terms_for(runs)))
        rng, half, ratios = random.Random(0), len(runs) // 2, []
        for _ in range(_SPLITS):
            rng.shuffle(runs)
            for one, other in ((runs[:half], runs[half:]), (runs[half:], runs[:half])):
                ratios.append(_ratio(other, terms_for(one)))
        name = f"  calibrated on the other half: of {len(ratios)} halves, the"
        yield _score(f"{name} lowest", min(ratios), has_target=False)
        yield _score(f"{name} highest", max(ratios), has_target=False)
        error = 100 * sum(abs(ratio - 1) for ratio in ratios) / len(ratios)
        yield Score(f"{name} mean error", error, "%", most=10)
    if long_session:
        [session] = read_file(long_session)
        whole = [_prepared(session)]
        yield _score("Long session: keep-all's cost", _ratio(whole, terms_for(whole)))
        size = len(session.messages) // 2
        times = session.times and session.times[:size]
        start = _prepared(Transcript("", session.messages[:size], times=times, usage=session.usage))
        yield _score("  calibrated on its first half", _ratio(whole, terms_for([start])))


def _prepared(transcript: Transcript) -> PreparedConversation:
    return prepare_conversation("", "", transcript, DEFAULT_COUNTER)


def _ratio(runs: Sequence[PreparedConversation], terms: Terms) -> float:
    """Return keep-all's cost over the prompts' recorded cost, or else their reported tokens'."""
    traffic = [traffic_of(run, run.keep_all, KeepAll.name, terms.rules) for run in runs]
    bills = filter(None, (bills_of([run], terms) for run in runs))
    billed = sum(each.recorded_dollars or each.reported.dollars for each in bills)
    return cost_of(traffic, terms).dollars / billed


def _score(name: str, ratio: float, has_target: bool = True) -> Score:
    return Score(name, 100 * ratio, "% of the bill", *((90, 110) if has_target else ()))
