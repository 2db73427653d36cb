"""The policies that never evict for size."""

from dataclasses import dataclass

from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.thinking import note_signature, reasoning_flag
from memory_core.policies.well_formed import admit, drop_unanswered_round, place_instruction
from memory_core.policies.window import Window


@dataclass(frozen=True)
class KeepAll(Policy):
    name = "keep-all"
    title = "Keep everything"
    description = (
        "Holds every message, and so is the upper bound on both memory and cost. Only repeated "
        "or replaced instructions and defects of the transcript are left out."
    )
    honours_pins = True
    checks_signatures = True

    keep_reasoning: bool = reasoning_flag()

    def add(self, window: Window, message: Message) -> None:
        admit(window, message, self.keep_reasoning)
        note_signature(window, message)

    def prepare(self, window: Window) -> None:
        drop_unanswered_round(window)


@dataclass(frozen=True)
class AsObserved(Policy):
    """Stands for the policy of a conversation whose windows another application chose."""

    name = "as-observed"
    title = "As observed"
    description = "Holds what the application last sent, and whatever has been added since."
    can_simulate = False

    def add(self, window: Window, message: Message) -> None:
        if message.kind == "system":
            place_instruction(window, message)
        else:
            window.append(message)
