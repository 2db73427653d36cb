"""`Policy`, the protocol that the engine calls. Most policies subclass `Evicting` instead."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from memory_core.errors import PromptTooLarge
from memory_core.messages import Message
from memory_core.policies.sections import Section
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
    needs_future: ClassVar[bool] = False
    """Whether it reads ahead, and so runs only on a finished transcript."""
    can_simulate: ClassVar[bool] = True
    """False for the stand-in of a recording, whose windows another application chose."""
    budget_parameter: ClassVar[str] = "max_tokens"
    """The parameter, in tokens, that Compare sets to each budget, if the policy has it."""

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

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        """The text that it sends beside the window. A subclass may set this to a plain tuple."""
        return ()

    @property
    def needs_model(self) -> bool:
        """Whether it calls a chat model of its own accord."""
        return any(section.needs_model for section in self.sections)

    @property
    def needs_embedder(self) -> bool:
        return any(section.needs_embedder for section in self.sections)

    def section(self, kind: str) -> Section | None:
        """Return its section of this kind: "summary", "recalled" or "profile"."""
        return next((section for section in self.sections if section.kind == kind), None)


def limits_of(policy: Policy) -> tuple[int | None, int | None]:
    """Return the limits in tokens and in messages; None where there is none."""
    return getattr(policy, "max_tokens", None), getattr(policy, "max_messages", None)
