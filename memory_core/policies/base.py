"""The policy protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from memory_core.errors import PromptTooLarge
from memory_core.messages import Message
from memory_core.policies.window import Window


@dataclass(frozen=True)
class Policy(ABC):
    """The rule that decides the window and the prompt.

    A policy is a frozen dataclass whose fields are its parameters. It keeps no state of its own,
    and uses no clock, counter or I/O but what the `Window` hands it, so the same messages always
    give the same windows. Fields named `max_tokens` and `max_messages` are taken as its limits by
    the meters, the charts and the prompt checker.
    """

    name: ClassVar[str]
    """How a spec names it."""
    title: ClassVar[str]
    """How the pages name it."""
    description: ClassVar[str]
    reasons: ClassVar[Mapping[str, str]] = {}
    """Its own eviction codes, each with the clause that follows "Left at turn 3: ". `{0}`, `{1}`
    and so on stand for the eviction's numbers."""
    honours_pins: ClassVar[bool] = False
    checks_signatures: ClassVar[bool] = False
    """Whether Claude's thinking is left out once the prompt before it has changed."""

    @abstractmethod
    def add(self, window: Window, message: Message) -> None:
        """Take the history's next message: hold it or refuse it, and evict what must go.

        Messages come one at a time, in order, starting from an empty window.
        """

    def prepare(self, window: Window) -> PromptTooLarge | None:
        """Make the window ready to be sent, and return the error if it cannot be.

        This runs before each step. The window as it then stands is the prompt.
        """
        return None


def limits_of(policy: Policy) -> tuple[int | None, int | None]:
    """The limits in tokens and in messages; None where there is none."""
    return getattr(policy, "max_tokens", None), getattr(policy, "max_messages", None)
