"""Compare's speed, against `trim_messages`, against tokenising, and against its own on less."""

import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from langchain_core.messages import BaseMessage, convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks.harness import Result
from benchmarks.texts import messages
from memory_core.analysis.compare.comparison import compare
from memory_core.analysis.compare.conversations import prepare_conversation
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.terms import terms_for
from memory_core.counting import DEFAULT_COUNTER
from memory_core.counting.vocabularies import encoding
from memory_core.json_data import Json
from memory_core.messages import readable_data
from memory_core.transcripts import Transcript, open_file

_SIZE = 2000
_BUDGETS = (500, 1000, 2000, 4000, 8000)
_WINDOWS = (
    "window",
    "window:evict_to=0.75",
    "window:keep_first=2",
    "window:mask_tools_after=2",
    "langchain4j-tokens",
    "langchain-trim",
)
_MIXED = ("window", "window:evict_to=0.75", "langchain-trim", "summary", "recall", "hybrid")
# The peer is timed at every so-manyth step, and scaled: all its steps would take half an hour.
_EVERY = 20
_CODING_RUNS = 12
_WORDS = "order train blue garden meeting hotel ticket invoice price weather river music coffee"


def compare_speed() -> Iterator[Result]:
    chat = _chat(_SIZE)
    _ours(chat[:200], _MIXED)  # Loads the vocabulary and the modules.
    windows, mixed = _ours(chat, _WINDOWS), _ours(chat, _MIXED)
    exact, rough = (
        6 * _trimming(chat, each) for each in (_by_tiktoken, count_tokens_approximately)
    )
    yield Result("compare, mixed policies / trim_messages with tiktoken", mixed, exact, "s", 0.1)
    yield Result("compare, 6 windows / trim_messages with tiktoken", windows, exact, "s", 0.1)
    yield Result("compare, 6 windows / trim_messages with estimates", windows, rough, "s", 0.1)
    # Here the peer does far less: it neither counts tokens, nor summarises, nor searches.
    yield Result("compare, mixed policies / trim_messages with estimates", mixed, rough, "s", None)
    name = f"compare 6 windows, {_SIZE * 10:,} messages / {_SIZE:,}"
    yield Result(name, _ours(_chat(_SIZE * 10), _WINDOWS), _ours(chat, _WINDOWS), "s", 12)


def search_speed(coding_runs: Path | None) -> Iterator[Result]:
    """Time the default search on one long turn, and on coding runs if their file is given."""
    _search([_turn(30)])  # Loads the vocabulary and the modules.
    long, short = (min(_search([_turn(rounds)])[0] for _ in range(3)) for rounds in (1000, 100))
    yield Result("compare's search, a turn of 1,000 rounds / 100", long, short, "s", 12)
    if coding_runs:
        runs = random.Random(0).sample(list(open_file(coding_runs)), _CODING_RUNS)
        tokenising = min(_tokenising(runs) for _ in range(3))
        whole, first = _search(runs)
        name = f"on {_CODING_RUNS} coding runs / tokenising them"
        yield Result(f"compare's search {name}", whole, tokenising, "s", 200)
        yield Result(f"compare's first answer {name}", first, tokenising, "s", 50)


def _search(transcripts: Sequence[Transcript]) -> tuple[float, float]:
    """Return the seconds from read transcripts to the advice, and to the first answer."""
    start, answers = time.process_time(), list[float]()
    prepared = [prepare_conversation("", "", each, DEFAULT_COUNTER) for each in transcripts]
    terms = terms_for(prepared)
    study = Study(prepared, terms.rules)
    found = compare(study, terms, Plan(), on_answer=lambda _: answers.append(time.process_time()))
    assert found.advice.advised
    return time.process_time() - start, answers[0] - start


def _tokenising(transcripts: Sequence[Transcript]) -> float:
    encode = encoding(DEFAULT_COUNTER).encode_ordinary
    texts = [readable_data(message) for each in transcripts for message in each.messages]
    start = time.process_time()
    for text in texts:
        encode(text)
    return time.process_time() - start


def _turn(rounds: int) -> Transcript:
    """Build an agent's run of one task, where each call uses an id from the result before."""
    rng, known = random.Random(1), "HAT136"
    run: list[Json] = [{"role": "user", "content": f"Fix booking {known}."}]
    for number in range(rounds):
        function = {"name": "look", "arguments": json.dumps({"q": known})}
        call = {"id": f"c{number}", "type": "function", "function": function}
        known = f"ID{rng.randrange(10**6)}"
        text = " ".join([*rng.choices(_WORDS.split(), k=40), known])
        run.append({"role": "assistant", "content": None, "tool_calls": [call]})
        run.append({"role": "tool", "tool_call_id": f"c{number}", "content": text})
    return Transcript("", [*run, {"role": "assistant", "content": "Done HAT136"}])


def _chat(size: int) -> list[Json]:
    """Build a chat where every fifth question gives a code, and its reply uses a recent one."""
    chat, rng, codes = messages(size, "English"), random.Random(1), list[str]()
    for number in range(0, size - 1, 10):
        codes.append(f"QX{rng.randrange(10**6):06}")
        chat[number]["content"] += f" The code is {codes[-1]}."
        chat[number + 1]["content"] += f" I have {rng.choice(codes[-20:])} here."
    return [{"role": "system", "content": "You are a helpful assistant."}, *chat[:-1]]


def _ours(chat: list[Json], policies: tuple[str, ...]) -> float:
    """Time a whole comparison: counting, finding facts, the runs, both caches and the checker."""
    start, terms = time.process_time(), Terms()
    conversation = prepare_conversation("", "", Transcript("", chat), DEFAULT_COUNTER)
    rows = compare(Study([conversation], terms.rules), terms, Plan(policies, _BUDGETS, False)).rows
    assert len(rows) == 1 + len(policies) * len(_BUDGETS)
    return time.process_time() - start


def _trimming(chat: list[Json], counter: Callable[[list[BaseMessage]], int]) -> float:
    """Estimate the time of one `trim_messages` run at each budget."""
    history = convert_to_messages(chat)
    steps = [seq for seq, message in enumerate(chat) if message["role"] == "assistant"]
    timed, start = steps[_EVERY // 2 :: _EVERY], time.process_time()
    for budget in _BUDGETS:
        for seq in timed:
            trim_messages(
                history[:seq],
                max_tokens=budget,
                strategy="last",
                token_counter=counter,
                start_on="human",
                end_on=("human", "tool"),
                include_system=True,
            )
    return (time.process_time() - start) * len(steps) / len(timed)


def _by_tiktoken(history: Sequence[BaseMessage]) -> int:
    encode = encoding(DEFAULT_COUNTER).encode_ordinary
    return 3 + sum(4 + len(encode(str(message.content))) for message in history)
