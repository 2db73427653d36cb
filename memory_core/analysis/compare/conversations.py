"""Sample conversations, and prepare each once for all the policies of a comparison."""

import hashlib
import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from memory_core.analysis.agent_runs import task_of
from memory_core.analysis.compare.cache import cache_usage
from memory_core.analysis.compare.tariffs import CacheRules, Usage
from memory_core.analysis.facts import Facts
from memory_core.analysis.prefixes import Layout, Layouts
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
from memory_core.counting import FUNCTION, make_counter
from memory_core.engine import Snapshot, Step, all_times
from memory_core.json_data import Json, to_bytes, to_json
from memory_core.messages import data_of, makes_calls
from memory_core.policies.keep_all import KeepAll
from memory_core.spans import each_seq
from memory_core.transcripts import ReportedUsage, Transcript, usage_of_reply

SAMPLE_MESSAGES = 6000
"""About as many messages as a search gets through in a minute."""

_T = TypeVar("_T")


class PreparedConversation:
    """A conversation that is ready to compare: its replay script and its needed facts.

    `name` identifies it in its source. `past` is its recorded log, if it has one. `usage` is
    what its file reported of each reply, by seq.
    """

    def __init__(
        self,
        name: str,
        title: str,
        script: ReplayScript,
        past: Snapshot | None,
        tick: Tick,
        usage: Mapping[int, ReportedUsage] | None = None,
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
        self._usage = usage or {}

    def __len__(self) -> int:
        return len(self.script.counted)

    @cached_property
    def layouts(self) -> Layouts:
        return Layouts(self.keep_all.messages)

    @property
    def as_sent(self) -> Snapshot:
        """Its observed steps, or else keep-all's, which is the best guess at what was sent."""
        return self.observed or self.keep_all

    @cached_property
    def reported(self) -> dict[int, ReportedUsage]:
        """What the provider reported of each step that has any, by its seq."""
        found, messages = {}, self.as_sent.messages
        for step in self.as_sent.steps:
            usage = self._usage.get(step.seq) or usage_of_reply(data_of(messages[step.seq]))
            told = {k: v for k, v in step.report.items() if k in ReportedUsage._fields}
            if usage or told:
                found[step.seq] = (usage or ReportedUsage())._replace(**told)
        return found

    @cached_property
    def opening_keys(self) -> list[str]:
        """Digests of its first prompt's opening, up to each part: nothing, tools, instructions.

        The first stands for what the file does not show.
        """
        keys, digest = [""], hashlib.sha256()
        if steps := self.keep_all.steps:
            first = self.layouts.of(steps[0])
            for part in first.opening_parts():
                sent = self.layouts.messages[max(part.start, 0) : max(part.stop, 0)]
                digest.update(to_bytes(to_json([str(part.key), *map(data_of, sent)])))
                keys.append(digest.hexdigest())
        return keys

    def cache_usage(self, steps: Iterable[Step], rules: CacheRules) -> Iterator[Usage]:
        """Simulate the cache over its steps under some policy."""
        counter, opening = make_counter(self.keep_all.state.counter), self._warm_opening(rules)
        return cache_usage(self.layouts, steps, rules, counter, self._call_times, opening)

    def _warm_opening(self, rules: CacheRules) -> Layout | None:
        """Return as much of its opening as other conversations share."""
        shared = sum(key in rules.warm for key in self.opening_keys)
        needs_all = rules.caching == "breakpoints"  # The only breakpoint is at its end.
        if not (shared and self.keep_all.steps) or (needs_all and shared < len(self.opening_keys)):
            return None
        first = self.layouts.of(self.keep_all.steps[0])
        parts = first.opening_parts()[: shared - 1]
        end = sum(part.stop - part.start for part in parts), sum(part.tokens for part in parts)
        return first._replace(parts=parts, breakpoints=[end])

    @cached_property
    def _call_times(self) -> dict[int, int]:
        """When each call was made, where the usage says. It is nearer than a message's time."""
        known = {seq: usage.micros for seq, usage in self.reported.items() if usage.micros}
        if not known or len({each.micros for each in self.script.inputs}) > 1:
            return known
        seqs = [step.seq for step in self.keep_all.steps]
        return dict(zip(seqs, all_times([known.get(seq) for seq in seqs], 0), strict=True))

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
        return bool(self._call_times) or len({each.micros for each in self.script.inputs}) > 1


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
    return PreparedConversation(name, title, script.with_tools(tools), past, tick, source.usage)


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
