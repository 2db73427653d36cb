"""The data model of a lesson, its {placeholders}, and the page's wording that it may replace."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from memory_core.messages import excerpt
from memory_core.policies.registry import suggestion
from memory_core.policies.spec import parse_spec
from memory_core.scenarios.lessons.claims import Claim
from memory_core.scenarios.scenario import Filler, Move, Say, System
from memory_core.scenarios.yaml_nodes import Node

PICTURES = ("prompt", "lanes", "cost")
SIZES = ("all", "messages", "none")

_PLACEHOLDER = re.compile(r"\{\s*([\w.]+)\s*\}")

# The quoting reader's phrases. Replacing one changes how a reply is shown, and not its tokens.
READER_WORDS = {
    "reader_noted": "Noted.",
    "reader_nothing": "Nothing in my prompt answers that.",
    "reader_user": "You said:",
    "reader_system": "The system message says:",
    "reader_tool": "A tool returned:",
    "reader_summary": "The summary says:",
}

WORDS = {
    "lessons": "Lessons",
    "back": "Back",
    "next": "Next",
    "next_lesson": "Next lesson",
    "what_if": "What if…?",
    "what_if_asks": "What if the user asks…",
    "ask": "Ask",
    "open_in_chat": "Open in Chat",
    "open_in_explore": "Open in Explore",
    "what_if_note": (
        "Simulated, with example prices. The quoting reader answers: it is not a language model, "
        "and only quotes its prompt."
    ),
    "unanswerable": (
        "No policy is to blame: the reader finds no answer in the whole conversation either. "
        "It only matches words, so look at what each prompt holds."
    ),
    "idea": "Idea",
    "predict": "Predict",
    "reveal": "Reveal",
    "try": "Try it",
    "right": "You were right.",
    "wrong": "Not this time. You chose {choice}",
    "answer": "The answer",
    "takeaway": "Remember",
    "reader": (
        "Simulated. Questions are answered by the quoting reader. It is not a language model: "
        "it only quotes its prompt."
    ),
    "history": "History: all that was said",
    "prompt": "Prompt: what the model gets",
    "reply": "Reply",
    "covered": "Predict first",
    "undecided": "All that was said. What will it keep?",
    "system": "System",
    "user": "User",
    "assistant": "Assistant",
    "call": "Tool call",
    "tool": "Tool result",
    "summary": "Summary",
    "profile": "Profile",
    "recalled": "Recalled",
    "left": "left at turn {turn}",
    "left_after": "left after turn {turn}",
    "not_sent": "not sent",
    "shortened": "shortened to {count} tokens",
    "in_summary": "in the summary",
    "in_profile": "in the profile",
    "was_recalled": "recalled",
    "talk": "Other talk",
    "messages": "{count} messages",
    "one_message": "1 message",
    "tokens": "{count} tokens",
    "limit": "limit {count}",
    "reopen": "The application restarts",
    "clear": "The memory is cleared",
    "wait": "Time passes",
    "rejected": "A provider would reject this prompt.",
    "orphan_tool_result": "It has a tool result without its call.",
    "unanswered_call": "It has a tool call without its result.",
    "system_lost": "The system message is missing.",
    "opens_on_assistant": "It starts with the assistant, not the user. Some providers reject that.",
    "newest_user_lost": "The user's new message is missing.",
    "empty": "It has no messages.",
    "over_budget": "It is over the limit.",
    "too_large": "The prompt cannot fit, so nothing is sent.",
    "chart": "Tokens in each prompt",
    "turn": "turn {turn}",
    "cached": "cached: {share}% of the price",
    "cached_share": "{share}% of all its tokens are cached",
    "uncached": "full price",
    "cost": "1,000 such conversations cost",
    "dollars": "${cost}",
    **READER_WORDS,
}


class LaneScript(NamedTuple):
    """The policy and steps of one lane, at one setting of the lesson's control."""

    policy: str
    system: str | None
    moves: tuple[Move, ...]

    @property
    def reads_ahead(self) -> bool:
        """Whether its policy must know the whole conversation beforehand."""
        return parse_spec(self.policy).needs_future

    @property
    def is_plain_chat(self) -> bool:
        """Whether it is only the messages of one conversation, as a transcript can hold them."""
        actions = [move.action for move in self.moves]
        says = [each for each in actions if isinstance(each, Say)]
        return (
            len({move.conversation for move in self.moves}) == 1
            and all(isinstance(each, Say | Filler | System) for each in actions)
            and all(say.user is not None and not say.pinned for say in says)
        )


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
    ends_in_explore: bool
    """Whether the last step leads to Explore, with the lesson's conversation and policies."""
    words: Mapping[str, str]


def placeholders_in(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text)


def fill_placeholders(text: str, values: Mapping[str, object]) -> str:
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
