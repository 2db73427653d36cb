"""Exactly what one model call is sent."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from memory_core.edits import with_block
from memory_core.json_data import Json, encodable
from memory_core.messages import Message, data_of, sendable
from memory_core.records import StepTaken
from memory_core.stores import Key

_LOST_TEXT = "[Damaged record: this text could not be read from the store.]\n\n"


class Basis(NamedTuple):
    """What a live prompt was made from, so that `add(sent=...)` can record it."""

    key: Key
    origin: int | None
    counter: str
    draft: Message | None
    """The new user message, under the seq that it would get if nobody else wrote first."""


class Prompt:
    def __init__(
        self,
        plan: StepTaken,
        held: Callable[[], list[Message]],
        texts: Mapping[str, str],
        basis: Basis | None = None,
    ) -> None:
        self.tokens = plan.tokens
        """All that is sent: messages, framing, tool definitions and context."""
        self._plan = plan
        self._held = held
        self._texts = texts
        self._basis = basis

    @cached_property
    def messages(self) -> list[Any]:
        """Dicts ready for the openai client. Changing them changes nothing stored."""
        return [sendable(data) for data in self._contents()]

    @property
    def tools(self) -> list[Any] | None:
        """The tool definitions, if any were given."""
        for attachment in self._plan.attachments:
            if attachment.kind == "tools" and attachment.ref in self._texts:
                tools: list[Any] = encodable(json.loads(self._texts[attachment.ref]))
                return tools
        return None

    def _contents(self) -> list[Json]:
        blocks, unsaved = {}, []
        for kind, ref, _, seq in self._plan.attachments:
            if seq is not None:
                blocks[seq] = self._texts.get(ref, _LOST_TEXT)
            elif kind == "message":
                lost = {"role": "user", "content": _LOST_TEXT}
                unsaved.append(json.loads(self._texts[ref]) if ref in self._texts else lost)
        return [
            with_block(data_of(held), blocks[held.seq]) if held.seq in blocks else data_of(held)
            for held in self._held()
        ] + unsaved

    def __repr__(self) -> str:
        return f"Prompt({len(self.messages)} messages, {self.tokens} tokens)"
