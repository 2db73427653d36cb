"""The lesson in the docs, which these tests change a line at a time."""

import re
from pathlib import Path

from memory_core.scenarios.lessons.reading import read_lesson
from memory_core.scenarios.lessons.running import run

DOCS = "".join(
    (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    for page in ("guide/teach-a-class.md", "reference/lessons.md")
)
EXAMPLE, GERMAN_WORDS = re.findall(r"```yaml\n(.*?)```", DOCS, re.S)


def changed(old, new, text=EXAMPLE):
    assert text.count(old) == 1
    return text.replace(old, new)


def line_of(part, text):
    return text[: text.index(part)].count("\n") + 1


def ran(text):
    return run(read_lesson(text.encode(), "pins.yaml"))
