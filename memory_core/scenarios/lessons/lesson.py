"""The data model of a lesson, and the {placeholders} that its texts hold until it is played."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from memory_core.messages import excerpt
from memory_core.policies.registry import suggestion
from memory_core.scenarios.document import Node
from memory_core.scenarios.lessons.claims import Claim
from memory_core.scenarios.scenario import Move

PICTURES = ("prompt", "lanes", "cost")
SIZES = ("all", "messages", "none")

_PLACEHOLDER = re.compile(r"\{\s*([\w.]+)\s*\}")


class LaneScript(NamedTuple):
    """The policy and steps of one lane, at one setting of the lesson's control."""

    policy: str
    system: str | None
    moves: tuple[Move, ...]


class Choice(NamedTuple):
    """One answer to the lesson's question, with the claims that would make it true."""

    text: str
    true_if: tuple[Claim, ...]
    line: int


class Option(NamedTuple):
    """A setting of the control."""

    label: str
    value: str
    note: str
    scripts: tuple[LaneScript, ...]
    """One for each lane."""
    claims: tuple[Claim, ...]
    expect_lines: frozenset[int]
    """The lines of the expectations that must hold at this setting."""
    line: int
    watch: tuple[str, ...]


@dataclass(frozen=True)
class Lesson:
    """A lesson as its file gives it: an idea, a question to predict, and a control to try."""

    file: str
    source: str
    """The file's text."""
    title: str
    about: str
    idea: tuple[str, ...]
    """The paragraphs that introduce it."""
    question: str
    choices: tuple[Choice, ...]
    answer: int
    """The index of the right choice."""
    reveal: str
    control: str
    options: tuple[Option, ...]
    start: int
    """The index of the option that the prediction is about."""
    takeaway: str
    picture: str
    lanes: tuple[str, ...]
    """The lanes' names."""
    opening: tuple[LaneScript, ...]
    """The first steps of each lane, which stand beside the idea."""
    size: str
    """How much a picture says of the prompt's size, since a class may not know tokens yet."""
    covers_question: bool
    """Whether the last user message is hidden until the reveal."""
    words: Mapping[str, str]


def placeholders_in(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text)


def filled(text: str, values: Mapping[str, object]) -> str:
    """Replace each {placeholder} that has a value. Other braces stay as they are."""
    return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), text)


def slide_text(node: Node, known: Collection[str], longest: int) -> str:
    """Return a node's text on one line. Refuse it if it is long, or has unknown placeholders."""
    text = " ".join(node.text().split())
    if len(text) > longest:
        raise node.refusal(f"{node.label} is over {longest} characters; shorten it to fit a slide.")
    for name in placeholders_in(text):
        if name not in known:
            ending = suggestion(name, list(known)) if known else "; it takes no placeholders."
            raise node.refusal(f"{node.label} cannot show {{{excerpt(name, 40)}}}{ending}")
    return text
