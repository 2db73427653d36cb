"""Play a scenario's steps on the engine, in a temporary store."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import count, cycle, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from memory_core.analysis.timeline import Timeline
from memory_core.counting import DEFAULT_COUNTER
from memory_core.engine import (
    Conversation,
    Memory,
    add_part_of_list,
    all_times,
    finish_summaries,
    snapshot,
)
from memory_core.errors import PromptTooLarge
from memory_core.json_data import Json
from memory_core.messages import Message, holds, in_place_flags, readable
from memory_core.models.embedders import Embedder
from memory_core.models.openai_model import OpenAIModel
from memory_core.models.quoting_reader import quoting_reader
from memory_core.models.reply import Model, ask
from memory_core.policies.spec import parse_spec
from memory_core.scenarios.scenario import (
    Call,
    Clear,
    Filler,
    Load,
    Move,
    Pin,
    Reopen,
    Say,
    Scenario,
    System,
    Wait,
)
from memory_core.text.words import is_chinese
from memory_core.transcripts import Transcript

NO_REPLY = "(No reply: the prompt could not fit.)"

_START_SECONDS = 1_735_722_000  # 09:00 UTC on 1 January 2025
_BATCH = 50

_TOKENS_AN_ANSWER = 20


class PlayOptions(NamedTuple):
    """The model, token counter and embedder that a scenario is played with."""

    model: Model = quoting_reader
    counter: str = DEFAULT_COUNTER
    embedder: Embedder | None = None


class Turn(NamedTuple):
    """The messages that one `Say` added, and their conversation."""

    say: Say
    conversation: str
    seqs: range
    sizes: dict[str, int]
    """How many messages each other conversation had by then, if the `Say` expects anything."""


@dataclass(frozen=True)
class Playback:
    timelines: dict[str, Timeline]
    """By conversation, in the order in which they began."""
    turns: list[Turn]
    notes: list[str] = field(default_factory=list)


def play(
    scenario: Scenario,
    policy: str,
    options: PlayOptions | None = None,
    tick: Callable[[], object] = lambda: None,
) -> Playback:
    """Play a scenario under a policy, with every step simulated.

    `tick` is called often, and may raise to stop the play.
    """
    with ExitStack() as stack:
        url = None
        if any(isinstance(move.action, Reopen) for move in scenario.moves):
            folder = stack.enter_context(TemporaryDirectory(prefix="memory-lab-"))
            url = f"sqlite:///{Path(folder, 'scenario.db')}"
        player = _Player(scenario, policy, options or PlayOptions(), url, tick)
        stack.callback(player.close)
        for move in scenario.moves:
            player.play_move(move)
        return player.playback()


def model_named(name: str | None) -> Model:
    """Return that model at the environment's endpoint; without a name, the quoting reader."""
    is_reader = name is None or name.lower().replace("_", " ").replace("-", " ") == "quoting reader"
    return quoting_reader if is_reader else OpenAIModel(str(name))


class FillerTalk:
    """Unrelated talk that is the same on every run, and avoids the texts a scenario looks for.

    Each call goes on where the last one ended.
    """

    def __init__(self, in_chinese: bool, avoided: Iterable[str]) -> None:
        pairs, texts = _filler_pairs("zh" if in_chinese else "en"), list(avoided)
        clean = [pair for pair in pairs if not any(holds(x, text) for x in pair for text in texts)]
        self._pairs = cycle(clean or pairs)
        self._joint = "" if in_chinese else " "

    def turns(self, count: int) -> Iterator[Json]:
        for _ in range(count):
            question, answer = next(self._pairs)
            yield {"role": "user", "content": question}
            yield {"role": "assistant", "content": answer}

    def prose(self, tokens: int) -> str:
        """Return text of about that many tokens."""
        return self._joint.join(
            next(self._pairs)[1] for _ in range(-(-tokens // _TOKENS_AN_ANSWER))
        )


class _Player:
    """Carries out a scenario's moves one at a time, on a clock that only the scenario advances."""

    def __init__(
        self,
        scenario: Scenario,
        policy: str,
        options: PlayOptions,
        url: str | None,
        tick: Callable[[], object],
    ) -> None:
        self._scenario, self._policy, self._options = scenario, policy, options
        self._url, self._tick = url, tick
        self._now: float = _START_SECONDS
        self._memory = self._open()
        self._tools: dict[str, list[Json] | None] = {}
        """The tool definitions of each conversation that has begun."""
        self._sizes: dict[str, int] = {}
        self._turns: list[Turn] = []
        self._notes: dict[str, None] = {}
        self._call_ids = (f"call_{number}" for number in count(1))
        said = [move.action.user or "" for move in scenario.moves if isinstance(move.action, Say)]
        said = said[:-1] or said  # Another last question must not change the talk before it.
        sought = (each.value for each in scenario.expectations if isinstance(each.value, str))
        self._talk = FillerTalk(is_chinese(" ".join(text[:200] for text in said)), sought)
        if parse_spec(policy).needs_model and options.model is quoting_reader:
            self._note("There is no chat model, so the extractive summariser stood in.")

    def play_move(self, move: Move) -> None:
        match move.action:
            case Wait(seconds):
                self._now += seconds
            case Reopen():
                self._memory.close()
                self._memory = self._open()
            case Say() as say:
                self._say(self._chat(move), say)
            case Filler(turns):
                chat = self._chat(move)
                for done in range(0, turns, _BATCH):
                    self._add(chat, list(self._talk.turns(min(_BATCH, turns - done))))
            case System(text):
                self._add(self._chat(move), [{"role": "system", "content": text}])
            case Pin(text):
                chat = self._chat(move)
                self._pin(chat, next(m.seq for m in chat.history() if holds(readable(m), text)))
            case Clear():
                self._chat(move).clear()
            case Load(transcript):
                self._load(self._chat(move), transcript)

    def playback(self) -> Playback:
        timelines = {id: Timeline(snapshot(self._memory.conversation(id))) for id in self._tools}
        for timeline in timelines.values():
            timeline.read_profiles()
        return Playback(timelines, self._turns, list(self._notes))

    def close(self) -> None:
        self._memory.close()

    def _open(self) -> Memory:
        model, counter, embedder = self._options
        return Memory(
            self._url,
            self._policy,
            counter=counter,
            clock=lambda: self._now,
            summariser=model,
            embedder=embedder,
        )

    def _chat(self, move: Move) -> Conversation:
        chat = self._memory.conversation(move.conversation, owner=move.owner)
        if move.conversation not in self._tools:
            self._tools[move.conversation] = self._scenario.tools
            if self._scenario.system is not None:
                chat.add({"role": "system", "content": self._scenario.system})
        return chat

    def _add(self, chat: Conversation, messages: list[Json]) -> list[int]:
        return self._after(chat, chat.add(messages, tools=self._tools.get(chat.id)))

    def _after(self, chat: Conversation, added: list[Message]) -> list[int]:
        self._sizes[chat.id] = added[-1].seq + 1 if added else self._sizes.get(chat.id, 0)
        finish_summaries(self._memory)
        self._tick()
        return [message.seq for message in added]

    def _say(self, chat: Conversation, say: Say) -> None:
        messages: list[Json] = []
        if say.user is not None:
            padding = f"\n\n{self._talk.prose(say.padding)}" if say.padding else ""
            messages.append({"role": "user", "content": say.user + padding})
        messages += [message for calls in say.rounds for message in self._round(calls)]
        seqs = self._add(chat, messages)
        seqs += self._add(chat, [self._reply(chat, say)])
        if say.pinned:
            self._pin(chat, seqs[0])
        sizes = {id: n for id, n in self._sizes.items() if id != chat.id} if say.expect else {}
        self._turns.append(Turn(say, chat.id, range(seqs[0], seqs[-1] + 1), sizes))

    def _round(self, calls: tuple[Call, ...]) -> Iterator[Json]:
        numbered = list(zip(calls, self._call_ids, strict=False))
        made = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for (name, arguments, _), id in numbered
        ]
        yield {"role": "assistant", "content": None, "tool_calls": made}
        for call, id in numbered:
            if call.result is not None:
                yield {"role": "tool", "tool_call_id": id, "content": call.result}

    def _reply(self, chat: Conversation, say: Say) -> Json:
        if say.assistant is not None:
            return {"role": "assistant", "content": say.assistant}
        try:
            prompt = chat.prompt(tools=self._tools.get(chat.id))
        except PromptTooLarge:
            return {"role": "assistant", "content": NO_REPLY}
        pieces = ask(self._options.model, prompt.messages, prompt.tools)
        while True:
            try:
                next(pieces)
            except StopIteration as end:
                reply: Json = end.value.message
                return reply

    def _pin(self, chat: Conversation, seq: int) -> None:
        policy = parse_spec(self._policy)
        if policy.honours_pins:
            chat.pin(seq)
        else:
            self._note(f"The policy {policy.name} has no pins, so nothing was pinned.")

    def _load(self, chat: Conversation, transcript: Transcript) -> None:
        """Add a transcript's messages from now on, keeping the pauses between them."""
        self._tools[chat.id] = self._tools[chat.id] or transcript.tools
        times = all_times(transcript.times or [None] * len(transcript.messages), 0)
        began, messages = self._now, transcript.messages
        flags = in_place_flags(messages)
        for micros, together in groupby(range(len(messages)), times.__getitem__):
            self._now = max(self._now, began + (micros - times[0]) / 1e6)
            seqs = list(together)
            listed, in_place = [messages[seq] for seq in seqs], [flags[seq] for seq in seqs]
            self._after(chat, add_part_of_list(chat, listed, self._tools[chat.id], in_place))

    def _note(self, sentence: str) -> None:
        self._notes[sentence] = None


@cache
def _filler_pairs(language: str) -> list[tuple[str, str]]:
    text = (files(__package__) / f"filler.{language}.txt").read_text(encoding="utf-8")
    return [(line.partition("|")[0], line.partition("|")[2]) for line in text.splitlines()]
