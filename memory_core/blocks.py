"""The marked blocks in which a prompt carries what its window does not hold.

Steps store references, not these texts, so their wording is part of the stored format.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, starmap
from operator import attrgetter
from typing import NamedTuple

from memory_core.json_data import Json

ERASED = "erased"

_MARKS = {
    "profile": ("[Profile of the user, from other conversations]\n", "[End of profile]\n\n"),
    "summary": ("[Summary of the conversation so far]\n", "[End of summary]\n\n"),
    "recalled": ("[Recalled from past conversation]\n", "[End of past conversation]\n\n"),
    "context": ("[Context for this turn]\n", "[End of context]\n\n"),
}
ORDER = tuple(_MARKS)
"""Of the blocks in one message."""

# LangChain's words.
_SUMMARY_OPENING = "Here is a summary of the conversation to date:\n\n"

_SPEAKERS = {"user": "User", "assistant": "Assistant", "tool": "Tool"}

_BLOCK = re.compile(
    "|".join(
        rf"{re.escape(start)}(?P<{kind}>.*?){re.escape(end.strip())}"
        for kind, (start, end) in _MARKS.items()
    ),
    re.DOTALL,
)
_SPEAKER = re.compile(rf"^({'|'.join(_SPEAKERS.values())}): ", re.MULTILINE)
_PLACEHOLDER = re.compile(r"\{(instructions|long_term_memory)\}")


class Line(NamedTuple):
    """A passage of a message that a summary or a profile keeps word for word."""

    seq: int
    kind: str
    start: int
    """Where the passage begins in the message's readable text."""
    text: str
    notes: tuple[int, ...] = ()
    """What the summariser noted about it and cannot tell from the text alone."""


def block(kind: str, body: str) -> str:
    """`body` is empty, or ends in a line break."""
    start, end = _MARKS[kind]
    return f"{start}{body}{end}"


def joined(blocks: Mapping[str, str]) -> str:
    """Put the blocks of one message, given by their kinds, in their order."""
    return "".join([blocks[kind] for kind in ORDER if kind in blocks])


def unmarked(text: str) -> str:
    """A block's body, without its last line break. Any other text stays as it is."""
    found = _BLOCK.match(text)
    return text[text.index("\n") + 1 : text.rindex("\n[")] if found else text


def spoken(kind: str, text: str) -> str:
    """A line of a block. No token spans two such lines, so their costs add up exactly."""
    return f"{_SPEAKERS[kind]}: {text}\n"


def passages_by_message(lines: Iterable[Line]) -> list[tuple[str, str]]:
    """Join the passages of each message, and give each result after the kind of its speaker."""
    runs = groupby(lines, attrgetter("seq", "kind"))
    return [(kind, " ".join([line.text for line in run])) for (_, kind), run in runs]


def quoted(lines: Iterable[Line]) -> str:
    """The passages of one message share a line."""
    return "".join(starmap(spoken, passages_by_message(lines)))


def summary_body(written: str, lines: Sequence[Line]) -> str:
    """Join what a model wrote and the lines that were quoted after it."""
    return (f"{written}\n" if written else "") + quoted(lines)


def summary_block(written: str, lines: Sequence[Line]) -> str:
    return block("summary", summary_body(written, lines)) if written or lines else ""


def summary_message(marked: str) -> Json:
    """Turn a summary's block into a user message of its own."""
    return {"role": "user", "content": _SUMMARY_OPENING + unmarked(marked).strip()}


def listed(text: str) -> str:
    return f"- {text}\n"


def profile_block(lines: Iterable[str]) -> str:
    return block("profile", "".join(map(listed, lines)))


def filled(template: str, instructions: str, long_term_memory: str) -> str:
    """Fills in one pass, so that neither text is itself taken for a template."""
    values = {"instructions": instructions, "long_term_memory": long_term_memory}
    return _PLACEHOLDER.sub(lambda found: values[found[1]], template).strip()


def parts_of(text: str) -> Iterator[tuple[str, str]]:
    """A prompt's message taken apart: each text, after the kind of its speaker or of its block.

    The kind is empty for the message's own words.
    """
    if text.startswith(_SUMMARY_OPENING):
        text = block("summary", f"{text.removeprefix(_SUMMARY_OPENING)}\n")
    position = 0
    for found in _BLOCK.finditer(text):
        kind = found.lastgroup or ""
        yield "", text[position : found.start()]
        if kind == "profile":
            yield from (("user", line) for line in f"\n{found[kind]}".split("\n- "))
        else:
            unspoken, *said = [found[kind]] if kind == "context" else _SPEAKER.split(found[kind])
            yield kind, unspoken
            yield from zip(map(str.lower, said[::2]), said[1::2], strict=True)
        position = found.end()
    yield "", text[position:]
