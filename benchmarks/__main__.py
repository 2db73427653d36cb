"""Print each figure beside its target, and exit 1 if any misses."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.agents import on_agent_runs
from benchmarks.bills import against_bills
from benchmarks.classroom import classroom
from benchmarks.comparing import compare_speed, search_speed
from benchmarks.explore import explore_speed
from benchmarks.facts import facts_kept
from benchmarks.fitting import fit_speed
from benchmarks.harness import Result, Score, report_line
from benchmarks.large_import import large_import
from benchmarks.long_term import long_term_speed
from benchmarks.overhead import file_size, replay_speed
from benchmarks.pages import page_speed
from benchmarks.peers import in_memory, on_sqlite, start_up
from benchmarks.proxy import proxy_delay, recording_cost
from benchmarks.reader import reader_answers
from benchmarks.recall import evidence_recall, index_memory, prompt_speed
from benchmarks.scaling import at_length, growth
from benchmarks.stores import every_store


def main() -> bool:
    """Run the named benchmarks, and return whether a target was missed."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="The measures to run; by default, all.")
    parser.add_argument("--locomo", type=Path, help="A JSON file of LoCoMo's conversations.")
    parser.add_argument("--coding-runs", type=Path, help="A ZIP of mini-SWE-agent's runs.")
    parser.add_argument("--long-session", type=Path, help="A ZIP with a session of the pi agent.")
    parser.add_argument("--tau-bench", type=Path, help="A JSON file of tau-bench's runs.")
    given = parser.parse_args()
    measures: dict[str, Callable[[], Iterable[Result | Score]]] = {
        "turn": in_memory,
        "sqlite": on_sqlite,
        "length": at_length,
        "growth": growth,
        "start": start_up,
        "pages": page_speed,
        "explore": lambda: explore_speed(given.long_session),
        "replay": replay_speed,
        "long-term": long_term_speed,
        "fit": fit_speed,
        "file": file_size,
        "prompt": prompt_speed,
        "memory": index_memory,
        "facts": facts_kept,
        "reader": reader_answers,
        "compare": compare_speed,
        "search": lambda: search_speed(given.coding_runs),
        "import": large_import,
        "classroom": classroom,
        "stores": every_store,
        "proxy": proxy_delay,
        "watch": recording_cost,
        "agents": lambda: on_agent_runs(given.coding_runs, given.long_session, given.tau_bench),
        "bills": lambda: against_bills(given.coding_runs, given.long_session),
        "evidence": lambda: evidence_recall(given.locomo),
    }
    if unknown := set(given.names) - measures.keys():
        parser.error(f"there is no measure {min(unknown)}; use {', '.join(measures)}")
    if (given.locomo or "evidence" in given.names) and not (
        given.locomo and given.locomo.is_file()
    ):
        parser.error("evidence recall needs --locomo with the path of a file")

    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    missed = False
    for name in given.names or measures:
        if name == "evidence" and not given.locomo:
            print("Evidence recall was not measured: name LoCoMo's file with --locomo.")
            continue
        if name == "agents" and not (given.coding_runs or given.long_session or given.tau_bench):
            print("Policies were not measured on agent runs: name their files; see --help.")
        for found in measures[name]():
            line, met = report_line(found)
            missed |= not met
            print(line, flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
