"""The policy that never evicts for size."""

from dataclasses import dataclass

from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.held import Window
from memory_core.policies.well_formed import admit, drop_unanswered_round


@dataclass(frozen=True)
class KeepAll(Policy):
    name = "keep-all"
    title = "Keep everything"
    description = (
        "Holds every message, and so is the upper bound on both memory and cost. Only repeated "
        "or replaced system messages and defects of the transcript are left out."
    )
    honours_pins = True

    def add(self, window: Window, message: Message) -> None:
        admit(window, message)

    def prepare(self, window: Window) -> None:
        drop_unanswered_round(window)
