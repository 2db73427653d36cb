"""Adds the summary, the profile and recalled messages to a prompt, within its token limit."""

from collections.abc import Callable
from typing import NamedTuple

from memory_core.blocks import block, joined
from memory_core.counting import Counter, tokens_around
from memory_core.engine.attachments import as_text
from memory_core.engine.prompt import NO_SYSTEM_MESSAGE, through_template, with_blocks
from memory_core.json_data import Json
from memory_core.messages import Message, data_of
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.sections import RecallSection, Section, shared_tokens
from memory_core.policies.window import Window
from memory_core.records import Attachment, Recalled, StepTaken, Text

NO_TEXT = Text("", "")

Search = Callable[[int], tuple[tuple[Recalled, ...], tuple[Recalled, ...], str]]
"""Given a room in tokens, returns the matches that fit, the best that do not, and the text."""


class Block(NamedTuple):
    """A section's marked text, which is empty if none of it fits."""

    text: str
    stored: Text
    """What a step stores for it."""
    body_tokens: int | None = None
    """What the lines between its marks cost, if they are known to add that much anywhere."""


class PromptComposer:
    """Places one step's sections in its messages, and counts each there, so the total is exact.

    The window must be ready to send. If it holds no user message, no block has a place to go.
    """

    def __init__(
        self, step: StepTaken, policy: Policy, window: Window, counter: Counter, context: str
    ) -> None:
        self.step = step
        """The step, with the sections that have been added so far."""
        self.stored: dict[str, str] = {}
        """What to store for each added attachment, by its ref."""
        self.blocks: dict[str, str] = {}
        """Each added section's text, by its kind."""
        self.question = window.question()
        """The newest user message."""
        self._window, self._counter = window, counter
        self._max_tokens, self._max_messages = limits_of(policy)
        self._shared = shared_tokens(window, self._max_tokens, window.reserved)
        if self._max_tokens:
            self._free = self._max_tokens - window.tokens - window.reserved
        else:
            self._free = sum(map(self._budget, policy.sections))
        self._opening = next((m for m in window.held if m.kind == "user"), None)
        # For those two messages: the blocks that each carries so far, and what it costs with them.
        self._carried: dict[int, dict[str, str]] = {}
        self._tokens: dict[int, int] = {}
        if self._opening and self.question:
            context_tokens = sum(each.tokens for each in step.attachments if each.kind == "context")
            self._carried = {self._opening.seq: {}, self.question.seq: {"context": context}}
            self._tokens[self._opening.seq] = self._opening.tokens
            self._tokens[self.question.seq] = self.question.tokens + context_tokens

    def open_with(self, section: Section, within: Callable[[int], Block]) -> None:
        """Start the first user message with a section's block, if any of it fits.

        Given a room in tokens, `within` returns the block.
        """
        room = most = min(self._budget(section), self._free)
        while self._opening and room > 0:
            text, stored, body_tokens = within(room)
            if not text:
                return
            counted = text if body_tokens is None else block(section.kind, "")
            cost = self._cost_in(self._opening, section, counted) + (body_tokens or 0)
            if cost <= most:
                # What is added later costs the same beside either, and the shorter is quicker.
                self._carried[self._opening.seq][section.kind] = counted
                self._tokens[self._opening.seq] += cost - (body_tokens or 0)
                self._attach(section, text, stored, cost, self._opening)
                return
            room -= cost - most

    def add_summary_message(self, section: Section, text: str, tokens: int, position: int) -> None:
        """Send a summary's block as a user message of its own, which costs `tokens`."""
        self._attach(section, text, as_text(text), tokens, None)
        self.step = self.step._replace(summary_position=position)

    def add_recalled(self, section: RecallSection, search: Search) -> None:
        """Fill the room that is left with the best matches."""
        held, question = self._window.held, self.question
        assert question, "Only a question recalls anything."
        system = held[0] if held[0].kind == "system" else None
        # A system message made for the purpose would count toward the limit in messages.
        template = section.template if system or len(held) != self._max_messages else ""

        def cost_of(lines: str) -> int:
            if not template:
                return self._cost_in(question, section, block(section.kind, lines))
            data: Json = data_of(system) if system else NO_SYSTEM_MESSAGE
            whole = through_template(data, template, block(section.kind, lines))
            return self._counter.message(whole) - (system.tokens if system else 0)

        most = self._free if self._max_tokens else self._budget(section)
        marks = cost_of("")
        room = most - marks
        while True:
            recalled, missed, lines = search(max(room, 0))
            self.step = self.step._replace(missed=missed)
            if not recalled or room <= 0:
                return
            # An encoding's lines add up, which spares tokenising all of them again.
            adds_up = not template and self._counter.adds_up
            summed = sum([hit.tokens for hit in recalled])
            cost = marks + summed if adds_up else cost_of(lines)
            if cost <= most:
                self.step = self.step._replace(recalled=recalled)
                carrier = system if template else question
                stored = as_text(template) if template else NO_TEXT
                self._attach(section, block(section.kind, lines), stored, cost, carrier)
                return
            room = min(summed - 1, summed * (most - marks) // (cost - marks))

    def _budget(self, section: Section) -> int:
        return int(section.share * self._shared)

    def _cost_in(self, message: Message, section: Section, text: str) -> int:
        """Count what a section's block adds to a message."""
        carried, data = {**self._carried[message.seq], section.kind: text}, data_of(message)
        if self._counter.adds_up and isinstance(content := data.get("content"), str):
            whole = message.tokens + tokens_around(self._counter, joined(carried), content)
        else:
            whole = self._counter.message(with_blocks(data, carried))
        return max(whole - self._tokens[message.seq], 0)

    def _attach(
        self, section: Section, text: str, stored: Text, cost: int, carrier: Message | None
    ) -> None:
        self.stored[stored.ref], self.blocks[section.kind] = stored.text, text
        attachment = Attachment(section.kind, stored.ref, cost, carrier.seq if carrier else None)
        self.step = self.step._replace(
            tokens=self.step.tokens + cost, attachments=(*self.step.attachments, attachment)
        )
        self._free -= cost
