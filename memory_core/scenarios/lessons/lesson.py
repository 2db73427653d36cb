"""What a lesson says, once it has been read. Its texts still hold their placeholders."""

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


class Script(NamedTuple):
    """One lane at one setting of the control."""

    policy: str
    system: str | None
    moves: tuple[Move, ...]


class Choice(NamedTuple):
    text: str
    true_if: tuple[Claim, ...]
    line: int


class Option(NamedTuple):
    """A setting of the control."""

    label: str
    value: str
    note: str
    scripts: tuple[Script, ...]
    """One for each lane."""
    claims: tuple[Claim, ...]
    expect_lines: frozenset[int]
    """Of the expectations that must hold at this setting."""
    line: int
    watch: tuple[str, ...]


@dataclass(frozen=True)
class Lesson:
    file: str
    source: str
    """The file's text."""
    title: str
    about: str
    idea: tuple[str, ...]
    """Its paragraphs."""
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
    """Their names."""
    opening: tuple[Script, ...]
    """The first steps of each lane, which stand beside the idea."""
    size: str
    """How much a picture says of the prompt's size, since a class may not know tokens yet."""
    covers_question: bool
    """Whether the last user message is hidden until the reveal."""
    words: Mapping[str, str]


_PLACEHOLDER = re.compile(r"\{\s*([\w.]+)\s*\}")


def names_in(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text)


def filled(text: str, values: Mapping[str, object]) -> str:
    """Braces around anything else stay as they are."""
    return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), text)


def text_with(node: Node, known: Collection[str], longest: int) -> str:
    """The node's text on one line, if it names only what is known."""
    text = " ".join(node.text().split())
    if len(text) > longest:
        raise node.refusal(f"{node.label} is over {longest} characters; shorten it to fit a slide.")
    for name in names_in(text):
        if name not in known:
            ending = suggestion(name, list(known)) if known else "; it takes no placeholders."
            raise node.refusal(f"{node.label} cannot show {{{excerpt(name, 40)}}}{ending}")
    return text
