"""Spring AI's MessageWindowChatMemory in versions 1 and 2, faults included."""

from dataclasses import dataclass
from typing import ClassVar

from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.parameters import message_limit
from memory_core.policies.window import Window


@dataclass(frozen=True)
class SpringAi(Policy):
    name = "spring-ai"
    title = "Spring AI 2"
    description = (
        "Emulates MessageWindowChatMemory 2.0. After dropping the excess it drops on to the next "
        "user message, which can empty the window. A repeated system message is held again."
    )
    realigns: ClassVar[bool] = True

    max_messages: int = message_limit(default=20)

    def add(self, window: Window, message: Message) -> None:
        held = window.held
        if message.kind == "system":
            systems = [index for index, other in enumerate(held) if other.kind == "system"]
            same = (message.text, message.metadata)
            if all((held[index].text, held[index].metadata) != same for index in systems):
                for index in reversed(systems):
                    window.evict(index, index + 1, "replaced_system")
        window.append(message)
        if len(held) <= self.max_messages:
            return

        index = 0
        while index < len(held):
            if held[index].kind == "system":
                index += 1
            elif len(held) > self.max_messages:
                window.evict(index, index + 1, "max_messages", len(held), self.max_messages)
            elif self.realigns and held[index].kind != "user":
                window.evict(index, index + 1, "realigned")
            else:
                return


@dataclass(frozen=True)
class SpringAi1(SpringAi):
    name = "spring-ai-1"
    title = "Spring AI 1"
    description = (
        "Emulates MessageWindowChatMemory 1.0 and 1.1. It drops only the excess, so a prompt can "
        "open on an assistant message or a tool result. A repeated system message is held again."
    )
    realigns = False
