"""LangChain's `ClearToolUsesEdit`, as `ContextEditingMiddleware` applies it in `create_agent`.

The real edit starts from the whole, uncleared history before each model call. That history only
grows, and results are cleared oldest first, so each call clears what the one before did and perhaps
more. This policy therefore goes on from where it stopped.
"""

import re
from dataclasses import dataclass

from memory_core.json_data import Json
from memory_core.messages import Message, calls_of, counted, data_of
from memory_core.policies.base import Policy
from memory_core.policies.parameters import Count, Flag, parameter
from memory_core.policies.window import Window

# Among the window's notes:
_UNCLEARED = "uncleared_tokens"  # What the middleware's messages cost with nothing cleared.
_RECLAIMED = "reclaimed_tokens"  # What clearing has saved, which may be less than nothing.
_NEXT = "next_index"  # Where in the window to look for the next result to clear.
_RESULTS = "results_ahead"  # How many tool results there are from there on.


class ToolNames:
    takes = "names of tools joined by +"

    def read(self, text: str) -> tuple[str, ...]:
        names = tuple(re.findall(r"[^+,\s]+", text))
        if not names:
            raise ValueError(text)
        return names

    def write(self, value: tuple[str, ...]) -> str:
        return "+".join(value)


class AnyText:
    takes = "any text"

    def read(self, text: str) -> str:
        return text

    def write(self, value: str) -> str:
        return value


@dataclass(frozen=True)
class LangChainClearTools(Policy):
    name = "langchain-clear-tools"
    title = "LangChain ClearToolUsesEdit"
    description = (
        "Emulates ClearToolUsesEdit, LangChain's form of Anthropic's context editing: past a "
        "trigger, a placeholder replaces each older tool result. Nothing is evicted, so the "
        "prompt has no limit."
    )
    budget_parameter = "trigger"

    trigger: int = parameter(
        Count(0),
        "Trigger",
        "Clear once the uncleared history has more tokens than this. The system prompt, tool "
        "definitions and context are not counted.",
        default=100_000,
        phrase="over {} tokens",
    )
    clear_at_least: int = parameter(
        Count(0),
        "Clear at least",
        "Stop clearing once this many tokens are saved, however long the history grows. With 0, "
        "every older result is cleared.",
        default=0,
        phrase="saves {} tokens",
    )
    keep: int = parameter(
        Count(0),
        "Results kept",
        "How many of the newest tool results are never cleared.",
        default=3,
        phrase="keeps {} results",
    )
    clear_tool_inputs: bool = parameter(
        Flag(),
        "Clear tool inputs",
        "Also empty the arguments of the call that a cleared result answers.",
        default=False,
    )
    exclude_tools: tuple[str, ...] = parameter(
        ToolNames(),
        "Exclude tools",
        "The tools whose results are never cleared. Those still count among the newest.",
        default=(),
        phrase="except {}",
    )
    placeholder: str = parameter(
        AnyText(), "Placeholder", "What a cleared result says.", default="[cleared]"
    )

    def add(self, window: Window, message: Message) -> None:
        notes = window.notes
        window.append(message)
        if message.kind == "system" and _UNCLEARED not in notes:
            return  # The system prompt is not among the middleware's messages.
        notes[_UNCLEARED] = notes.get(_UNCLEARED, window.priming) + message.tokens
        if message.role == "tool":
            notes[_RESULTS] = notes.get(_RESULTS, 0) + 1
        if notes[_UNCLEARED] > self.trigger:
            self._clear_older_results(window)

    def _clear_older_results(self, window: Window) -> None:
        notes = window.notes
        for index in range(int(notes.get(_NEXT, 0)), len(window.held)):
            has_saved_enough = 0 < self.clear_at_least <= notes.get(_RECLAIMED, 0)
            if has_saved_enough or notes.get(_RESULTS, 0) <= self.keep:
                return
            notes[_NEXT] = index + 1
            if window.held[index].role == "tool":
                notes[_RESULTS] -= 1
                before = window.tokens
                self._clear(window, index)
                notes[_RECLAIMED] = notes.get(_RECLAIMED, 0) + before - window.tokens

    def _clear(self, window: Window, index: int) -> None:
        """Clear a result, if it answers the last assistant message and its tool is not excluded."""
        held = window.held
        caller = next((at for at in reversed(range(index)) if held[at].kind == "assistant"), None)
        if caller is None:
            return
        result, asking = data_of(held[index]), data_of(held[caller])
        calls = _calls_answered(asking, result)
        if not calls or (result.get("name") or calls_of(asking)[calls[0]][0]) in self.exclude_tools:
            return
        numbers = int(window.notes[_UNCLEARED]), self.trigger
        kept = f"it keeps the newest {counted(self.keep, 'tool result')}" if self.keep else ""
        window.clear_result(index, self.placeholder, "result_cleared", *numbers, why=kept)
        if self.clear_tool_inputs:
            window.clear_arguments(caller, calls, "arguments_cleared", *numbers)


def _calls_answered(asking: Json, result: Json) -> list[int]:
    """List the positions of the calls that have the result's id. There may be several."""
    calls = enumerate(asking.get("tool_calls") or ())
    return [at for at, call in calls if call.get("id") == result.get("tool_call_id")]
