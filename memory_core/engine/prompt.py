"""Exactly what one model call is sent."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from memory_core.engine.carrier import (
    LOST_TEXT,
    NO_SYSTEM_MESSAGE,
    Sources,
    through_template,
    with_blocks,
)
from memory_core.json_data import Json, encodable
from memory_core.messages import Message, data_of, sendable, sendables
from memory_core.records import UNSAVED, Recalled, StepTaken
from memory_core.stores import Key


class Basis(NamedTuple):
    """What a live prompt was made from, so that `add(sent=...)` can record it."""

    key: Key
    origin: int | None
    counter: str
    spec: str
    draft: Message | None
    """The new user message, under the seq that it would get if nobody else wrote first."""


class Prompt:
    def __init__(
        self,
        plan: StepTaken,
        held: Callable[[], list[Message]],
        sources: Sources,
        basis: Basis | None = None,
    ) -> None:
        self.tokens = plan.tokens
        """All that is sent: messages and their blocks, framing and tool definitions."""
        self._plan = plan
        self._held = held
        self._sources = sources
        self._basis = basis
        self._messages: list[Any] | None = None

    @property
    def messages(self) -> list[Any]:
        """Dicts ready for the openai client. Changing them changes nothing stored."""
        if self._messages is None:
            plan = self._plan
            adds_text = plan.attachments and any(each.kind != "tools" for each in plan.attachments)
            if plan.altered or adds_text:
                self._messages = [sendable(data) for data in self.contents()]
            else:
                self._messages = sendables(self._held())
        return self._messages

    @property
    def tools(self) -> list[Any] | None:
        """The tool definitions, if any were given."""
        texts = self._sources.texts
        for attachment in self._plan.attachments:
            if attachment.kind == "tools" and attachment.ref in texts:
                tools: list[Any] = encodable(json.loads(texts[attachment.ref]))
                return tools
        return None

    @property
    def recalled(self) -> list[Recalled]:
        """The evicted messages that it brings back, in order, each with `seq` and `score`."""
        return list(self._plan.recalled)

    def contents(self) -> list[Json]:
        plan, texts = self._plan, self._sources.texts
        contents: dict[int | None, Json] = {held.seq: data_of(held) for held in self._held()}
        blocks: dict[int | None, dict[str, str]] = {}
        for attachment in plan.attachments:
            kind, ref, _, seq = attachment
            if kind == "message":
                contents[UNSAVED] = self._sources.message(ref)
            elif kind == "recalled" and ref:
                contents = contents if seq in contents else {seq: NO_SYSTEM_MESSAGE, **contents}
                template = texts.get(ref, LOST_TEXT)
                recalled = self._sources.text_of(plan, attachment)
                contents[seq] = through_template(contents[seq], template, recalled)
            elif seq is not None:
                blocks.setdefault(seq, {})[kind] = self._sources.text_of(plan, attachment)
        sent = [
            with_blocks(data, blocks[seq]) if seq in blocks else data
            for seq, data in contents.items()
        ]
        for extra in (each for each in plan.altered if each.seq is None):
            sent.insert(extra.position, self._sources.message(extra.ref))
        return sent

    def __repr__(self) -> str:
        return f"Prompt({len(self.messages)} messages, {self.tokens} tokens)"
