"""Find the faults of a prompt. This reads plain dicts, and shares no logic with the policies."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

Numbered = tuple[int, dict[str, Any]]
"""A message's seq, and the message as sent."""

PROBLEMS = {
    "orphan_tool_result": "Orphan tool result",
    "unanswered_call": "Unanswered call",
    "system_lost": "System message lost",
    "opens_on_assistant": "Opens on assistant",
    "newest_user_lost": "Newest user message lost",
    "empty": "Empty prompt",
    "over_budget": "Over budget",
    "too_large": "Could not fit",
}
_REJECTED = "most providers reject that"


class Problem(NamedTuple):
    code: str
    explanation: str
    seq: int | None = None
    """The message at fault, if there is one."""


class Expected(NamedTuple):
    """What a prompt must hold and stay within, according to its conversation."""

    instructions: Collection[Numbered] = ()
    """The system and developer messages that are in force."""
    newest_user: int | None = None
    max_tokens: int | None = None
    max_messages: int | None = None


class Checker:
    """Reads a prompt's messages in order, and reports the faults of what it has read.

    `read` may be called again with further messages, so a prompt that only grows is read once.
    """

    def __init__(self) -> None:
        self._length = 0
        self._opening: Numbered | None = None
        self._instructions: dict[int, dict[str, Any]] = {}
        self._last_user: int | None = None
        self._caller = 0
        self._open_calls: list[tuple[str, Any]] = []
        self._pairing: dict[str, Problem] = {}

    def read(self, messages: Iterable[Numbered]) -> "Checker":
        for seq, message in messages:
            self._length += 1
            role = message["role"]
            if role in ("system", "developer"):
                self._instructions[seq] = message
            elif self._opening is None:
                self._opening = seq, message
            if role in ("tool", "function"):
                self._read_result(seq, message)
                continue
            if self._open_calls:
                self._pairing.setdefault("unanswered_call", _unanswered(self._caller))
                self._open_calls = []
            if role == "user":
                self._last_user = seq
            elif message.get("tool_calls") or message.get("function_call"):
                self._caller = seq
                self._open_calls = [("tool", c.get("id")) for c in message.get("tool_calls") or ()]
                if message.get("function_call"):
                    self._open_calls.append(("function", message["function_call"].get("name")))
        return self

    def problems(self, tokens: int, expected: Expected) -> list[Problem]:
        """Return the faults so far: at most one of each kind, in the order of `PROBLEMS`."""
        found = dict(self._pairing)

        def note(code: str, explanation: str, seq: int | None = None) -> None:
            found.setdefault(code, Problem(code, explanation, seq))

        if self._open_calls:
            note(*_unanswered(self._caller))
        for seq, message in expected.instructions:
            if seq not in self._instructions and not self._has_copy_of(message):
                note("system_lost", f"The {message['role']} message #{seq} is not in the prompt.")
                break
        if self._opening and self._opening[1]["role"] == "assistant":
            note(
                "opens_on_assistant",
                "The prompt opens on an assistant message, which several providers reject.",
                self._opening[0],
            )
        if expected.newest_user is not None and expected.newest_user != self._last_user:
            note("newest_user_lost", "The model is not shown the message that it is to answer.")
        # Before anything was said there is nothing to send, which is no fault of the memory.
        if not self._length and (expected.instructions or expected.newest_user is not None):
            note("empty", "The prompt has no messages at all, which providers reject.")
        for size, limit, unit in (
            (tokens, expected.max_tokens, "tokens"),
            (self._length, expected.max_messages, "messages"),
        ):
            if limit and size > limit and self._length:
                note("over_budget", f"The prompt is {size:,} {unit}, over the limit of {limit:,}.")
        return [found[code] for code in PROBLEMS if code in found] if found else []

    def _read_result(self, seq: int, message: dict[str, Any]) -> None:
        role = message["role"]
        call = role, message.get("tool_call_id" if role == "tool" else "name")
        if call[1] is not None and call in self._open_calls:
            self._open_calls.remove(call)
        else:
            explanation = f"Message {seq} is a tool result without its call; {_REJECTED}."
            orphan = Problem("orphan_tool_result", explanation, seq)
            self._pairing.setdefault(orphan.code, orphan)

    def _has_copy_of(self, instruction: dict[str, Any]) -> bool:
        content = instruction.get("content")
        return any(sent.get("content") == content for sent in self._instructions.values())


def _unanswered(seq: int) -> Problem:
    explanation = f"Message {seq} makes a tool call whose result is missing; {_REJECTED}."
    return Problem("unanswered_call", explanation, seq)
