"""Compare's speed, against LangChain's `trim_messages` and against its own on a shorter chat."""

import random
import time
from collections.abc import Callable, Iterator, Sequence

from langchain_core.messages import BaseMessage, convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks.harness import Result
from benchmarks.texts import messages
from memory_core.analysis.compare.comparison import compare
from memory_core.analysis.compare.conversations import prepare_conversation
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.study import Study
from memory_core.counting import DEFAULT_COUNTER
from memory_core.counting.vocabularies import encoding
from memory_core.json_data import Json
from memory_core.transcripts import Transcript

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
