"""Count how many of twelve facts, each stated once, outlast 200 turns of other talk."""

import random
import statistics
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Score
from memory_core import Memory
from memory_core.json_data import Json

CHATS = Path(__file__).parent / "chats"
TURNS = 200
# So that every fact and correction has left the window by the end.
_LAST_FACT, _LAST_CORRECTION = 150, 170
_NEUTRAL = {"English": "Shall we go on?", "Chinese": "我们继续吧？"}

Turn = tuple[str, str]


class Fact(NamedTuple):
    said: str
    reply: str
    ask: str
    value: str
    correction: str = ""
    correction_reply: str = ""
    new_value: str = ""

    @property
    def answer(self) -> str:
        return self.new_value or self.value


class Outcome(NamedTuple):
    held: int
    """Facts whose latest value is in the prompt."""
    stale: int
    """Prompts in which a corrected value stands without the new one."""


def facts_kept() -> Iterator[Score]:
    """Score each file of chats by its worst and its mean chat, under `summary` and `hybrid`."""
    for path in sorted(CHATS.glob("*.toml")):
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        filler = [(said, reply) for said, reply in data["filler"]]
        chats = [[Fact(**fact) for fact in chat["fact"]] for chat in data["chat"]]
        talks = [talk(facts, filler, seed) for seed, facts in enumerate(chats)]
        neutral = _NEUTRAL.get(data["language"], "…")
        # An oblique chat may ask for a fact in words that lexical recall cannot match.
        is_oblique, stale = path.stem.endswith("oblique"), 0
        for policy, question, label, least in (
            ("summary", neutral, "held at the end", 10),
            ("hybrid", None, "in the prompt when asked", 11 if is_oblique else 12),
        ):
            outcomes = [
                play(f"{policy}:max_tokens=1000", facts, turns, question)
                for facts, turns in zip(chats, talks, strict=True)
            ]
            held = [outcome.held for outcome in outcomes]
            stale += sum(outcome.stale for outcome in outcomes)
            name = f"Facts {label}, {policy}, {path.stem}"
            yield Score(f"{name}, worst chat", min(held), "of 12", least=least)
            yield Score(f"{name}, mean", statistics.mean(held), "of 12")
        yield Score(
            f"Corrected facts without their correction, {path.stem}", stale, "prompts", most=0
        )


def talk(facts: list[Fact], filler: list[Turn], seed: int) -> list[Turn]:
    """Build a chat: facts at random turns, each correction at a later one, and filler elsewhere."""
    chance = random.Random(seed)
    # Filler that happens to hold a value would pass for the fact.
    values = [value for fact in facts for value in (fact.value, fact.answer)]
    filler = [turn for turn in filler if not any(value in "\n".join(turn) for value in values)]
    placed: dict[int, Turn] = {}
    places = chance.sample(range(_LAST_FACT), len(facts))
    for place, fact in zip(places, facts, strict=True):
        placed[place] = fact.said, fact.reply
        if fact.correction:
            later = range(place + 1, _LAST_CORRECTION)
            free = [turn for turn in later if turn not in placed and turn not in places]
            placed[chance.choice(free)] = fact.correction, fact.correction_reply
    rounds = TURNS // len(filler) + 1
    other = (turn for _ in range(rounds) for turn in chance.sample(filler, len(filler)))
    return [placed.get(place) or next(other) for place in range(TURNS)]


def play(policy: str, facts: list[Fact], turns: list[Turn], question: str | None) -> Outcome:
    """Play a chat, and look for each fact after `question`, or else after its own question."""
    corrected: list[Fact] = []
    held = stale = 0
    with Memory(policy=policy) as memory:
        chat = memory.conversation("facts")
        for said, reply in turns:
            corrected += [fact for fact in facts if fact.correction == said]
            prompt = chat.prompt(said)
            stale += _is_stale(_text(prompt.messages), corrected)
            user = {"role": "user", "content": said}
            chat.add(user, {"role": "assistant", "content": reply}, sent=prompt)
        for fact in facts:
            asked = question or fact.ask
            # The question itself is no evidence.
            text = "".join(_text(chat.prompt(asked).messages).rsplit(asked, 1))
            held += fact.answer in text
            stale += _is_stale(text, corrected)
    return Outcome(held, stale)


def _text(messages: list[Json]) -> str:
    return "\n".join(message["content"] for message in messages)


def _is_stale(text: str, corrected: list[Fact]) -> bool:
    return any(fact.value in text and fact.new_value not in text for fact in corrected)
