"""What a message costs in a prompt."""

import operator
import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from memory_core.counting.images import image_tokens
from memory_core.counting.vocabularies import encoding, encoding_name
from memory_core.errors import InvalidInput
from memory_core.json_data import Json, clone, to_json
from memory_core.messages import calls_of

DEFAULT_COUNTER = "o200k_base"
FUNCTION = "function"
"""The name stored for any counter that is the caller's own function."""

CounterChoice = str | Callable[[Json], int]

_FRAME = 3
_ROLE = 1  # Every role is one token in both encodings.
_MEDIA_GUESS = 1000  # Audio and files have no formula that could be applied offline.
_TEXT_FIELDS = ("refusal", "reasoning", "reasoning_content")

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
        return _encoding_counter(encoding_name(choice))
    if not callable(choice):
        raise InvalidInput(
            f"The counter must be an encoding's name, a model's name or a function, not {choice!r}."
        )

    def count(data: Json) -> int:
        cost = choice(clone(data))
        if not hasattr(cost, "__index__") or cost < 0:
            raise InvalidInput(f"The counter returned {cost!r}, not a whole number from 0 up.")
        return operator.index(cost)

    return Counter(FUNCTION, count, 0)


def is_estimate(data: Json) -> bool:
    """Whether the message holds something for which providers publish no exact count."""
    content = data.get("content")
    has_media = isinstance(content, list) and any(part["type"] != "text" for part in content)
    return has_media or bool(calls_of(data))


@cache
def _encoding_counter(name: str) -> Counter:
    return Counter(name, _Tokeniser(name).message, _FRAME)


class _Tokeniser:
    def __init__(self, name: str) -> None:
        self._name = name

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
        for field in _TEXT_FIELDS:
            if isinstance(data.get(field), str):
                total += self._text(data[field])
        for name, arguments in calls_of(data):
            total += _FRAME + self._text(name) + self._text(arguments)
        return total

    def _part(self, part: Json) -> int:
        if isinstance(part.get("text"), str):
            return self._text(part["text"])
        if "image" in part["type"]:
            return image_tokens(part.get("image_url"))
        if part["type"] in ("input_audio", "file", "input_file", "document"):
            return _MEDIA_GUESS
        return self._text(to_json(part))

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
