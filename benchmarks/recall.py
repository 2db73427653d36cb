"""Measure recall: its time, its memory, and how much of LoCoMo's evidence it brings back.

LoCoMo is not part of the project (Maharana et al., 2024; CC BY-NC 4.0), so it is given by path.
"""

import json
import mmap
import multiprocessing
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Result, Score
from memory_core import Conversation, Memory
from memory_core.counting.vocabularies import encoding
from memory_core.json_data import Json

POLICY = "recall:max_tokens=2000"

_COMMONEST = """
the I and to a it you of that is in my for was so with have on but we me this be what are your
not at do just they like about can how all out when up been
"""
_SYLLABLES = [start + vowel for start in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS_IN_MESSAGE, _WORDS_IN_QUESTION = (10, 50), (7, 13)

_EVIDENCE_BUDGETS = (1000, 2000, 4000)
_EVIDENCE_POLICIES = {
    "window": "window:max_tokens={}",
    "lexical": "recall:max_tokens={}",
    "semantic": "recall:max_tokens={},retriever=semantic",
}
_EVIDENCE_TARGETS = {("lexical", 2000): 86, ("semantic", 2000): 90}

# The fifth category's questions have no answer in the conversation.
_ANSWERABLE = (1, 2, 3, 4)
_SESSION = re.compile(r"session_(\d+)")
# Some labels hold several ids, and some have a stray colon or a leading zero.
_ID = re.compile(r"D:?(\d+):(\d+)")


class Question(NamedTuple):
    text: str
    evidence: list[str]


class Dialogue(NamedTuple):
    messages: list[Json]
    questions: list[Question]


class _Talk:
    """Seeded, made-up words whose frequencies follow Zipf's law, as those of real talk do."""

    def __init__(self, language: str) -> None:
        self._rng = rng = random.Random(1)
        self._space = " " if language == "English" else ""
        if language == "English":
            made = ("".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4))) for _ in range(20_000))
            self._words = [*_COMMONEST.split(), *made]
        else:
            characters = [chr(0x4E00 + offset) for offset in rng.sample(range(20_000), 3500)]
            made = ("".join(rng.choices(characters, k=rng.randint(1, 3))) for _ in range(40_000))
            self._words = [*"的我了是你在不有", *made]
        self._odds = list(accumulate(1 / (rank + 2) for rank in range(len(self._words))))

    def messages(self, count: int) -> list[Json]:
        roles = ("user", "assistant")
        return [
            {"role": roles[number % 2], "content": self._text(_WORDS_IN_MESSAGE)}
            for number in range(count)
        ]

    def question(self) -> str:
        return self._text(_WORDS_IN_QUESTION)

    def _text(self, lengths: tuple[int, int]) -> str:
        count = self._rng.randint(*lengths)
        return self._space.join(self._rng.choices(self._words, cum_weights=self._odds, k=count))


def prompt_speed() -> Iterator[Result]:
    """Time a whole warm prompt on SQLite against rank_bm25 only scoring the same messages."""
    from rank_bm25 import BM25Okapi

    for size, target in ((1000, 1), (10_000, 1 / 3)):
        talk = _Talk("English")
        messages, ours, theirs = talk.messages(size), [], []
        rival = BM25Okapi([message["content"].lower().split() for message in messages])
        with tempfile.TemporaryDirectory() as folder, _memory(folder) as memory:
            chat = memory.conversation("c")
            chat.add(messages)
            chat.prompt(talk.question())
            # Each question is new, and the rivals take turns, so that a busy moment slows both.
            for question in (talk.question() for _ in range(201)):
                start = time.perf_counter()
                assert chat.prompt(question).messages
                middle = time.perf_counter()
                rival.get_scores(question.lower().split())
                ours.append(middle - start)
                theirs.append(time.perf_counter() - middle)
        prompt, scoring = (statistics.median(taken) * 1000 for taken in (ours, theirs))
        name = f"Lexical prompt / rank_bm25's scoring, {size:,} messages"
        yield Result(name, prompt, scoring, "ms", target)


def index_memory() -> Iterator[Score]:
    """Measure a new process's memory after recall over 10,000 messages, less that over none."""
    for language in ("English", "Chinese"):
        talk = _Talk(language)
        with tempfile.TemporaryDirectory() as folder:
            with _memory(folder) as memory:
                memory.conversation("long").add(talk.messages(10_000))
            questions = [talk.question() for _ in range(20)]
            empty, long = (_in_new_process(folder, id, questions) for id in ("empty", "long"))
        name = f"Memory for 10,000 messages beyond that for none, lexical, {language}"
        yield Score(name, (long - empty) / 1e6, "MB", most=100)


def evidence_recall(path: Path) -> Iterator[Score]:
    """Measure the mean share of a question's evidence that its prompt holds word for word."""
    dialogues = [_dialogue(sample) for sample in json.loads(path.read_text(encoding="utf-8"))]
    for name, spec in _EVIDENCE_POLICIES.items():
        # One store for all budgets, so that each message is embedded once.
        with Memory(policy=spec.format(_EVIDENCE_BUDGETS[0])) as memory:
            for number, dialogue in enumerate(dialogues):
                memory.conversation(str(number)).add(dialogue.messages)
            for budget in _EVIDENCE_BUDGETS:
                shares: list[float] = []
                for number, dialogue in enumerate(dialogues):
                    chat = memory.conversation(str(number), policy=spec.format(budget))
                    shares += (_share(chat, question, budget) for question in dialogue.questions)
                title = f"Evidence recall, {name}, {budget:,} tokens, {len(shares):,} questions"
                yield Score(
                    title, 100 * statistics.mean(shares), "%", _EVIDENCE_TARGETS.get((name, budget))
                )


def _memory(folder: str) -> Memory:
    return Memory(f"sqlite:///{Path(folder) / 'bench.db'}", POLICY)


def _in_new_process(folder: str, id: str, questions: list[str]) -> int:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_resident_bytes, folder, id, questions).result()


def _resident_bytes(folder: str, id: str, questions: list[str]) -> int:
    """Return the current size, since the peak comes from the parent and from the vocabulary."""
    with _memory(folder) as memory:
        for question in questions:
            assert memory.conversation(id).prompt(question).messages
        statm = Path("/proc/self/statm")
        if statm.exists():
            return int(statm.read_text(encoding="ascii").split()[1]) * mmap.PAGESIZE
        return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def _share(chat: Conversation, question: Question, budget: int) -> float:
    messages = chat.prompt(question.text).messages
    tokens = 3 + sum(3 + _tokens(each["role"]) + _tokens(each["content"]) for each in messages)
    if tokens > budget:
        raise AssertionError(f"The prompt for {question.text!r} is {tokens} tokens, over {budget}.")
    sent = "\n".join(message["content"] for message in messages)
    return statistics.mean(text in sent for text in question.evidence)


def _tokens(text: str) -> int:
    return len(encoding("o200k_base").encode_ordinary(text))


def _dialogue(sample: Json) -> Dialogue:
    talk = sample["conversation"]
    sessions = sorted(int(found[1]) for key in talk if (found := _SESSION.fullmatch(key)))
    messages, texts = [], {}
    for turn in (turn for number in sessions for turn in talk[f"session_{number}"]):
        photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
        text = f"{turn['speaker']}: {turn['text']}{photo}"
        role = "user" if turn["speaker"] == talk["speaker_a"] else "assistant"
        messages.append({"role": role, "content": text})
        texts.update(dict.fromkeys(_ids(turn["dia_id"]), text))
    questions = []
    for asked in sample["qa"]:
        ids = _ids(" ".join(asked.get("evidence", ()))) & texts.keys()
        if ids and asked["category"] in _ANSWERABLE:
            questions.append(Question(asked["question"], [texts[id] for id in sorted(ids)]))
    return Dialogue(messages, questions)


def _ids(label: str) -> set[tuple[int, int]]:
    return {(int(session), int(turn)) for session, turn in _ID.findall(label)}
