"""Count the tokens of a message or of bare text, and cut text to a number of tokens.

The vocabularies are in the package, so no network is needed.
"""

import operator
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from memory_core.counting.media import ImageRule, is_media, media_tokens
from memory_core.counting.vocabularies import ENCODINGS as ENCODINGS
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
_WORD_END = r"(?:\S(?= )|[^\W_](?=[，。]))"
_FIRST_WORD = re.compile(f".*?{_WORD_END}", re.DOTALL)
_ALL_BUT_LAST_WORD = re.compile(f".*{_WORD_END}", re.DOTALL)

_BREAKS = (re.compile(r".*(?:[.!?](?=\s)|[。！？\n])", re.DOTALL), re.compile(r".*\s", re.DOTALL))


class Counter(NamedTuple):
    """A named way to count a prompt's tokens."""

    name: str
    message: Callable[[Json], int]
    """Counts one OpenAI-shaped message, with its framing."""
    priming: int
    """What a prompt costs beyond its messages."""

    @property
    def adds_up(self) -> bool:
        """Whether a text costs the sum of its parts, if it is cut where no token spans the cut."""
        return self.name != FUNCTION


def make_counter(choice: CounterChoice) -> Counter:
    """Make the counter for an encoding's name, a model's name or the caller's own function."""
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
    """Tell whether a message holds something for which providers publish no exact count."""
    content = data.get("content")
    has_media = isinstance(content, list) and any(part["type"] != "text" for part in content)
    return has_media or bool(calls_of(data)) or has_sealed_reasoning(data)


def text_tokens(counter: Counter, text: str) -> int:
    """Count bare text, as a message's cost less that of an empty one."""
    return max(counter.message({"role": "user", "content": text}) - _framing(counter), 0)


def tokens_around(counter: Counter, before: str, text: str, after: str = "") -> int:
    """Count what `before` and `after` add to a text, under a counter that `adds_up`.

    Only the text's first and last word can join with them, so the rest is not tokenised again.
    """
    if len(before) + len(text) + len(after) <= _PIECE and (first := _FIRST_WORD.match(text)):
        most = _ALL_BUT_LAST_WORD.match(text) if after else None
        text = f"{first[0]} and{text[most.end() :]}" if most else first[0]
    return text_tokens(counter, before + text + after) - text_tokens(counter, text)


def clipped(counter: Counter, text: str, tokens: int) -> str:
    """Return the start of `text` within `tokens`, ending with a sentence or word if one is near."""
    # Doubling first keeps the cost to that of the result, however long the text.
    reach = max(tokens, 1) * 8
    while text_tokens(counter, text[:reach]) <= tokens:
        if reach >= len(text):
            return text
        reach *= 2
    lengths = range(1, min(reach, len(text)))
    start = text[: bisect_right(lengths, tokens, key=lambda n: text_tokens(counter, text[:n]))]
    for pattern in _BREAKS:
        if (found := pattern.match(start)) and found.end() > len(start) // 2:
            return found[0].rstrip()
    return start


def _named_counter(name: str) -> Counter:
    """Make a counter, named by its encoding or by the first model that counts images alike."""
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


@lru_cache(maxsize=16)
def _framing(counter: Counter) -> int:
    return counter.message({"role": "user", "content": ""})
