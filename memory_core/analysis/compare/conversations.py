"""Sample conversations, and prepare each once for all the policies of a comparison."""

import heapq
import random
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar

from memory_core.analysis.agent_runs import task_of
from memory_core.analysis.facts import Facts
from memory_core.analysis.prefixes import Layouts
from memory_core.analysis.replay import (
    ReplayScript,
    Tick,
    load_recorded,
    no_tick,
    play_script,
    script_of_past,
    script_of_transcript,
    with_tools,
)
from memory_core.counting import FUNCTION
from memory_core.engine import Snapshot
from memory_core.json_data import Json
from memory_core.messages import makes_calls
from memory_core.policies.keep_all import KeepAll
from memory_core.spans import each_seq
from memory_core.transcripts import Transcript

SAMPLE_MESSAGES = 2000
"""About as many messages as a search gets through in a minute."""

_T = TypeVar("_T")


class PreparedConversation:
    """A conversation that is ready to compare: its replay script and its needed facts.

    `name` identifies it in its source. `past` is its recorded log, if it has one.
    """

    def __init__(
        self, name: str, title: str, script: ReplayScript, past: Snapshot | None, tick: Tick
    ) -> None:
        self.name, self.title, self.script = name, title, script
        self.keep_all = play_script(script, KeepAll.name, None, tick)
        """The conversation replayed under keep-all."""
        self.observed = past if past and _is_comparable(past) else None
        tools = {each.tools.text for each in script.inputs if each.tools}
        self.facts = Facts(self.keep_all.messages, "\n".join(sorted(tools)))
        self.task = task_of(self.keep_all.messages)
        """The message that sets an agent's task. None for a chat."""
        self.lacks_tools = not tools and any(map(makes_calls, self.keep_all.messages))

    def __len__(self) -> int:
        return len(self.script.counted)

    @cached_property
    def layouts(self) -> Layouts:
        return Layouts(self.keep_all.messages)

    @property
    def has_early_context(self) -> bool:
        """Whether one-turn context was observed ahead of an earlier turn's messages."""
        for step in self.observed.steps if self.observed else ():
            record = step.record
            if contexts := [each.position for each in record.altered if each.kind == "context"]:
                sent = (self.keep_all.messages[seq] for seq in each_seq(record.spans))
                older = sum(m.turn < step.turn or m.kind == "system" for m in sent)
                if older > 1 and min(contexts) < older:
                    return True
        return False

    @property
    def has_times(self) -> bool:
        return len({each.micros for each in self.script.inputs}) > 1


def prepare_conversation(
    name: str,
    title: str,
    source: Transcript | Snapshot,
    counter: str,
    tools: list[Json] | None = None,
    tick: Tick = no_tick,
) -> PreparedConversation:
    """Prepare a transcript or a stored history. `tools` is used wherever it has no definitions."""
    if isinstance(source, Snapshot):
        return PreparedConversation(
            name, title, script_of_past(source).with_tools(tools), source, tick
        )
    source = with_tools(source, tools)
    past = load_recorded(source, counter)
    script = script_of_past(past) if past else script_of_transcript(source, counter)
    return PreparedConversation(name, title, script.with_tools(tools), past, tick)


def sample_by_size(
    items: Iterable[_T], size_of: Callable[[_T], int], most: int
) -> tuple[list[_T], int]:
    """Return a seeded sample, in order, whose size just reaches `most`; and the number of items.

    A `most` of 0 takes all. Only the sample is held in memory, however many items pass.
    """
    rng, kept, size, count = random.Random(0), list[tuple[float, int, _T]](), 0, 0
    for count, item in enumerate(items, 1):
        heapq.heappush(kept, (rng.random(), count, item))
        size += size_of(item)
        while most and size - size_of(kept[0][2]) >= most:
            size -= size_of(heapq.heappop(kept)[2])
    return [item for _, _, item in sorted(kept, key=lambda each: each[1])], count


def _is_comparable(past: Snapshot) -> bool:
    """Tell whether it has observed steps that a replay can be set beside.

    Damage gives a replay other seqs, and a program's own counter gives it other counts.
    """
    is_whole = not any(m.damaged for m in past.messages) and not any(s.damaged for s in past.steps)
    return is_whole and past.state.counter != FUNCTION and any(s.observed for s in past.steps)
