"""LangChain's `SummarizationMiddleware`, as it runs in `create_agent` before each model call.

The cut is the real one's. The summary's text comes from our summarisers, through a section.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from memory_core.errors import InvalidInput
from memory_core.messages import Message, counted, data_of
from memory_core.policies.base import Policy
from memory_core.policies.parameters import Count, parameter, summariser_choice
from memory_core.policies.sections import (
    HAS_EVICTED,
    SUMMARY_POSITION,
    Section,
    SummaryMessageSection,
)
from memory_core.policies.window import Window

_DEFAULT_KEEP = 20


@dataclass(frozen=True)
class LangChainSummary(Policy):
    name = "langchain-summary"
    title = "LangChain SummarizationMiddleware"
    description = (
        "Emulates SummarizationMiddleware: at a trigger, a summary in a user message of its own "
        "replaces all but the newest messages, even an agent's task. With no trigger it never "
        "summarises."
    )
    budget_parameter = "trigger"

    trigger: int | None = parameter(
        Count(),
        "Trigger",
        "Summarise when the messages, with the summary, reach this many tokens. The system "
        "prompt, tool definitions and context are not counted.",
        phrase="at {} tokens",
    )
    trigger_messages: int | None = parameter(
        Count(),
        "Trigger in messages",
        "Summarise when there are this many messages, with the summary. Either trigger is enough.",
        phrase="at {} messages",
    )
    keep: int = parameter(
        Count(),
        "Messages kept",
        "How many of the newest messages stay. A tool result among them also keeps its call.",
        default=_DEFAULT_KEEP,
        phrase="keeps {} messages",
    )
    keep_tokens: int | None = parameter(
        Count(),
        "Tokens kept",
        "Instead, keep the newest messages that fit in this many tokens, and at least one.",
        phrase="keeps {} tokens",
    )
    summariser: str = summariser_choice()
    summary_tokens: int = parameter(
        Count(),
        "Summary's tokens",
        "The most tokens that the summary's text takes. LangChain has no such cap.",
        default=SummaryMessageSection.tokens,
        phrase="summary up to {} tokens",
    )

    def __post_init__(self) -> None:
        if self.keep_tokens and self.keep != _DEFAULT_KEEP:
            raise InvalidInput("In langchain-summary, give keep or keep_tokens, and not both.")

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        by_model = self.summariser == "model"
        return (SummaryMessageSection(by_model=by_model, tokens=self.summary_tokens),)

    def add(self, window: Window, message: Message) -> None:
        if message.kind == "assistant":
            # A new policy is shown the history without its steps. Cutting twice changes nothing.
            self.prepare(window)
        opening = window.notes.setdefault(SUMMARY_POSITION, 0)
        is_opening = len(window.held) == opening and HAS_EVICTED not in window.notes
        if message.kind == "system" and is_opening:
            window.notes[SUMMARY_POSITION] += 1
        window.append(message)

    def prepare(self, window: Window) -> None:
        start = int(window.notes.get(SUMMARY_POSITION, 0))
        messages = window.held[start:]
        # To the middleware, an earlier summary is the first of its messages.
        has_summary = HAS_EVICTED in window.notes
        summary = [window.section_tokens.get(SummaryMessageSection.kind, 0)] if has_summary else []
        costs = summary + [message.tokens for message in messages]
        trigger = self._trigger_reached(costs, window.priming)
        if not trigger or not (first_kept := self._first_kept(costs, window.priming)):
            return
        if cut := _safe_cut(messages, first_kept - len(summary)):
            kept = (self.keep_tokens, "token") if self.keep_tokens else (self.keep, "message")
            window.evict(start, start + cut, *trigger, why=f"it keeps the newest {counted(*kept)}")
            window.just_evicted += [each for each in messages[:cut] if each.kind != "system"]
            window.notes[HAS_EVICTED] = 1

    def _trigger_reached(self, costs: list[int], priming: int) -> tuple[str, int, int] | None:
        """Return the eviction's code and numbers, if messages of these costs reach a trigger."""
        if self.trigger and (tokens := priming + sum(costs)) >= self.trigger:
            return "token_trigger", tokens, self.trigger
        if self.trigger_messages and len(costs) >= self.trigger_messages:
            return "message_trigger", len(costs), self.trigger_messages
        return None

    def _first_kept(self, costs: list[int], priming: int) -> int:
        """Find where the newest messages begin, without regard to tool calls."""
        if not self.keep_tokens:
            return max(len(costs) - self.keep, 0)
        tokens = priming
        for index in reversed(range(len(costs))):
            tokens += costs[index]
            if tokens > self.keep_tokens:
                return min(index + 1, len(costs) - 1)
        return 0


def _safe_cut(messages: Sequence[Message], cut: int) -> int:
    """Move a cut that falls on tool results back to their call, or past them if they have none."""
    results = list(takewhile(lambda message: message.role == "tool", messages[cut:]))
    ids = {data_of(result).get("tool_call_id") for result in results} - {None, ""}
    for index in reversed(range(cut)) if ids else ():
        if any(call.get("id") in ids for call in data_of(messages[index]).get("tool_calls") or ()):
            return index
    return cut + len(results)
