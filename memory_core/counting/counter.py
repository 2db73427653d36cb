"""What a message costs in a prompt."""

import operator
import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from memory_core.counting.media import ImageRule, is_media, media_tokens
from memory_core.counting.vocabularies import encoding, encoding_name, gpt_version
from memory_core.errors import InvalidInput
from memory_core.json_data import Json, clone, to_json
from memory_core.messages import calls_of, without_unsent_fields
from memory_core.reasoning import Thought, has_sealed_reasoning, is_thinking, thoughts_of

DEFAULT_COUNTER = "o200k_base"
FUNCTION = "function"
"""The name stored for any counter that is the caller's own function."""

CounterChoice = str | Callable[[Json], int]

_FRAME = 3
_ROLE = 1  # Every role is one token in both encodings.
# Base64 has 4 characters for 3 bytes, and a token is about 4 bytes.
_SEALED_CHARACTERS_A_TOKEN = 5

_PIECE = 20_000
# No token spans these places, so a cut at one leaves the count exact.
_LAST_SAFE_CUT = re.compile(r".*(?:\S(?= )|\n(?=\w)|\w(?=[，。]))", re.DOTALL)


class Counter(NamedTuple):
    name: str
    message: Callable[[Json], int]
    """The whole cost of one OpenAI-shaped dict."""
    priming: int
    """What a prompt costs beyond its messages."""


def make_counter(choice: CounterChoice) -> Counter:
    if isinstance(choice, str):
        return _named_counter(choice)
    if not callable(choice):
        raise InvalidInput(
            f"The counter must be an encoding's name, a model's name or a function, not {choice!r}."
        )

    def count(data: Json) -> int:
        cost = choice(clone(without_unsent_fields(data)))
        if not hasattr(cost, "__index__") or cost < 0:
            raise InvalidInput(f"The counter returned {cost!r}, not a whole number from 0 up.")
        return operator.index(cost)

    return Counter(FUNCTION, count, 0)


def is_estimate(data: Json) -> bool:
    """Whether the message holds something for which providers publish no exact count."""
    content = data.get("content")
    has_media = isinstance(content, list) and any(part["type"] != "text" for part in content)
    return has_media or bool(calls_of(data)) or has_sealed_reasoning(data)


def _named_counter(name: str) -> Counter:
    """Name it by its encoding, or by the first model that counts images as this one does."""
    vocabulary, version = encoding_name(name), gpt_version(name)
    if version >= (5, 6):
        return _counter("gpt-5.6", vocabulary, "whole_patches")
    if version >= (5, 2):
        return _counter("gpt-5.2", vocabulary, "patches")
    return _counter(vocabulary, vocabulary, "tiles")


@cache
def _counter(name: str, vocabulary: str, images: ImageRule) -> Counter:
    return Counter(name, _Tokeniser(vocabulary, images).message, _FRAME)


class _Tokeniser:
    def __init__(self, name: str, images: ImageRule) -> None:
        self._name = name
        self._images = images

    @cached_property
    def _encode(self) -> Callable[[str], list[int]]:
        return encoding(self._name).encode_ordinary

    def message(self, data: Json) -> int:
        content = data.get("content")
        if type(content) is str:
            if len(data) == 2 and len(content) <= _PIECE:
                return _FRAME + _ROLE + len(self._encode(content))
            total = _FRAME + _ROLE + self._text(content)
        else:
            total = _FRAME + _ROLE + sum(map(self._part, content or ()))
        if data.get("name"):
            total += 1 + self._text(data["name"])
        if isinstance(data.get("refusal"), str):
            total += self._text(data["refusal"])
        if isinstance(images := data.get("images"), list):  # Ollama's.
            total += sum(self._part({"type": "image", "data": image}) for image in images)
        total += max(map(self._reasoning, thoughts_of(data)), default=0)
        for name, arguments in calls_of(data):
            total += _FRAME + self._text(name) + self._text(arguments)
        return total

    def _part(self, part: Json) -> int:
        match part:
            case _ if is_thinking(part):
                return 0  # It is counted with the reply's other reasoning.
            case {"text": str(text)} | {"source": {"type": "text", "data": str(text)}}:
                return self._text(text)
        return media_tokens(part, self._images) if is_media(part) else self._text(to_json(part))

    def _reasoning(self, thoughts: list[Thought]) -> int:
        """Count the text; or, where a provider keeps that to itself, judge by the seal's length."""
        hidden = sum(len(thought.seal) for thought in thoughts if not thought.text)
        shown = sum(self._text(thought.text) for thought in thoughts)
        return max(shown, hidden // _SEALED_CHARACTERS_A_TOKEN)

    def _text(self, text: str) -> int:
        if len(text) <= _PIECE:
            return len(self._encode(text))
        # A very long run of one character overflows tiktoken's regex engine.
        total = start = 0
        while len(text) - start > _PIECE:
            safe = _LAST_SAFE_CUT.match(text, start, start + _PIECE)
            stop = safe.end() if safe else start + _PIECE
            total += len(self._encode(text[start:stop]))
            start = stop
        return total + len(self._encode(text[start:]))
