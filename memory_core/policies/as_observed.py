"""What stands for the policy of a conversation whose windows another application chose."""

from dataclasses import dataclass

from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.well_formed import place_instruction
from memory_core.policies.window import Window


@dataclass(frozen=True)
class AsObserved(Policy):
    name = "as-observed"
    title = "As observed"
    description = "Holds what the application last sent, and whatever has been added since."

    def add(self, window: Window, message: Message) -> None:
        if message.kind == "system":
            place_instruction(window, message)
        else:
            window.append(message)
