"""Fuzzing the parsers: every input must give a result or a `MemoryCoreError`, within the caps.

A target is a module in `targets` with `seeds()`, `mutate(data, mutator)` and `run(data)`.
"""

TARGETS = ("transcripts", "exchanges", "specs", "scenarios", "lessons", "records")
