"""A lesson file, played at every setting, with its texts filled in."""

import re

from memory_core.scenarios.lessons import running
from memory_core.scenarios.lessons.reading import read_lesson, shipped_files
from tests.fuzz.targets.scenarios import mutate

__all__ = ["mutate", "run", "seeds"]


def seeds():
    """Cut down the filler, which is slow to play and teaches the fuzzer nothing."""
    return [re.sub(rb"filler: \d+", b"filler: 2", data) for data in shipped_files().values()]


def run(data):
    played = running.run(lesson := read_lesson(data, "file"))
    for text in (*lesson.idea, lesson.question, lesson.reveal, lesson.takeaway):
        played.outcomes[lesson.start].fill(text)
