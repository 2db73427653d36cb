from dataclasses import dataclass
from typing import ClassVar

from memory_core.policies import Count, Message, Policy, Window, parameter


@dataclass(frozen=True)
class LastTurns(Policy):
    name = "last-turns"
    title = "Last turns"
    description = "Holds the system message and the newest turns, however long they are."
    reasons: ClassVar = {"too_old": "only the newest {0} turns may stay"}

    turns: int = parameter(Count(), "Turns", "How many turns stay.", default=3)

    def add(self, window: Window, message: Message) -> None:
        held = window.held
        if message.kind == "system":
            if held and held[0].kind == "system":
                window.evict(0, 1, "replaced_system")
            window.prepend(message)
            return
        window.append(message)
        oldest = message.turn - self.turns + 1
        old = [i for i, each in enumerate(held) if each.kind != "system" and each.turn < oldest]
        if old:
            window.evict(old[0], old[-1] + 1, "too_old", self.turns)
