"""Puts a step's attachments into its messages, for a live prompt and a past one alike."""

import json
from collections.abc import Callable, Mapping
from typing import NamedTuple

from memory_core.blocks import ORDER, filled, spoken
from memory_core.edits import with_block
from memory_core.json_data import Json
from memory_core.messages import Message, data_of, readable, text_of
from memory_core.records import Attachment, StepTaken

LOST_TEXT = "[Damaged record: this text could not be read from the store.]\n\n"
NO_SYSTEM_MESSAGE: Json = {"role": "system", "content": ""}


class Sources(NamedTuple):
    """Where the texts that a step refers to are read."""

    texts: Mapping[str, str]
    recalled: Callable[[StepTaken], str]
    """The block of the messages that it recalls."""
    profile: Callable[[str], str]
    """From a profile's stored text to its block."""

    def message(self, ref: str) -> Json:
        """A message that was sent, and is not in the history."""
        text = self.texts.get(ref)
        data: Json = json.loads(text) if text else {"role": "user", "content": LOST_TEXT}
        return data

    def text_of(self, step: StepTaken, attachment: Attachment) -> str:
        if attachment.kind == "recalled":
            return self.recalled(step)
        text = self.texts.get(attachment.ref)
        if text is None:
            return LOST_TEXT
        return self.profile(text) if attachment.kind == "profile" else text


NO_SOURCES = Sources({}, lambda _: "", str)


def recalled_text(message: Message) -> str:
    name = data_of(message).get("name")
    return f"({name}) {readable(message)}" if name else readable(message)


def recalled_line(message: Message) -> str:
    return spoken("user" if message.damaged else message.kind, recalled_text(message))


def with_blocks(data: Json, blocks: Mapping[str, str]) -> Json:
    """A user message, with blocks by their kinds before its own content."""
    return with_block(data, "".join([blocks[kind] for kind in ORDER if kind in blocks]))


def through_template(system: Json, template: str, recalled: str) -> Json:
    return {**system, "content": filled(template, text_of(system), recalled.strip())}
