"""Prints each ratio beside its target, and exits 1 if any misses."""

import os
import platform
import sys

from benchmarks.measures import file_size, replay_speed, turn_at_length

print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
missed = False
for measure in (turn_at_length, replay_speed, file_size):
    for name, ours, against, unit, target in measure():
        ratio = ours / against
        verdict = "no target"
        if target is not None:
            missed |= ratio > target
            verdict = f"at most {target}: {'ok' if ratio <= target else 'MISSED'}"
        figures = f"{ours:,.2f} / {against:,.2f} {unit}"
        print(f"{name:<62}{figures:>24} = {ratio:4.2f}  {verdict}", flush=True)
sys.exit(missed)
