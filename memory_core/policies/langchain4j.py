"""LangChain4j's two chat memories, faults included."""

from abc import abstractmethod
from dataclasses import dataclass

from memory_core.messages import Message, makes_calls
from memory_core.policies.base import Policy
from memory_core.policies.parameters import Flag, message_limit, parameter, token_limit
from memory_core.policies.window import Window


@dataclass(frozen=True)
class _LangChain4j(Policy):
    system_first: bool = parameter(
        Flag(),
        "System message first",
        "LangChain4j's alwaysKeepSystemMessageFirst. Without it, a system message stays where it "
        "was added.",
        default=False,
    )

    @abstractmethod
    def _excess(self, window: Window) -> tuple[str, int, int] | None:
        """The limit that the window is over, as an eviction's code and numbers."""

    def add(self, window: Window, message: Message) -> None:
        held = window.held
        if message.kind == "system":
            index = next((i for i, other in enumerate(held) if other.kind == "system"), None)
            if index is not None:
                if held[index].text == message.text:
                    window.refuse(message, "repeated_system")
                    return
                window.evict(index, index + 1, "replaced_system")
        if message.kind == "system" and self.system_first:
            window.prepend(message)
        else:
            window.append(message)

        while excess := self._excess(window):
            start = 1 if held and held[0].kind == "system" else 0
            if start == len(held):
                return
            stop = start + 1
            if makes_calls(held[start]):
                while stop < len(held) and held[stop].kind == "tool":
                    stop += 1
            window.evict(start, stop, *excess)


@dataclass(frozen=True)
class LangChain4jMessages(_LangChain4j):
    name = "langchain4j-messages"
    title = "LangChain4j messages"
    description = (
        "Emulates MessageWindowChatMemory. It drops the oldest message whatever its turn, so a "
        "prompt can open on an assistant message or hold a tool result without its call."
    )

    max_messages: int | None = message_limit()

    def _excess(self, window: Window) -> tuple[str, int, int] | None:
        if self.max_messages and len(window.held) > self.max_messages:
            return "max_messages", len(window.held), self.max_messages
        return None


@dataclass(frozen=True)
class LangChain4jTokens(_LangChain4j):
    name = "langchain4j-tokens"
    title = "LangChain4j tokens"
    description = (
        "Emulates TokenWindowChatMemory. It drops the oldest message whatever its turn, and one "
        "oversize message removes all but the system message, itself included."
    )

    max_tokens: int | None = token_limit(
        "The most tokens held. Tool definitions and context are not counted."
    )

    def _excess(self, window: Window) -> tuple[str, int, int] | None:
        tokens = window.tokens + window.priming
        if self.max_tokens and tokens > self.max_tokens:
            return "max_tokens", tokens, self.max_tokens
        return None
