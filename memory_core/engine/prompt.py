"""`Prompt`, and how a step's record is turned into the messages that are sent."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from memory_core.blocks import filled, joined, spoken, summary_message
from memory_core.edits import with_block
from memory_core.json_data import Json, encodable
from memory_core.messages import Message, data_of, readable, sendable, sendables, text_of
from memory_core.records import UNSAVED, Attachment, Recalled, StepTaken
from memory_core.stores import Key

LOST_TEXT = "[Damaged record: this text could not be read from the store.]\n\n"
NO_SYSTEM_MESSAGE: Json = {"role": "system", "content": ""}


class StepTexts(NamedTuple):
    """Gives the texts that a step refers to, for a live prompt and a past one alike."""

    stored: Mapping[str, str]
    """By their refs."""
    recalled: Callable[[StepTaken], str]
    """Gives the block of the messages that a step recalls."""
    profile: Callable[[str], str]
    """Turns a profile's stored text into its block."""

    def message(self, ref: str) -> Json:
        """Return a message that was sent, and is not in the history."""
        text = self.stored.get(ref)
        data: Json = json.loads(text) if text else {"role": "user", "content": LOST_TEXT}
        return data

    def text_of(self, step: StepTaken, attachment: Attachment) -> str:
        if attachment.kind == "recalled":
            return self.recalled(step)
        text = self.stored.get(attachment.ref)
        if text is None:
            return LOST_TEXT
        return self.profile(text) if attachment.kind == "profile" else text


NO_TEXTS = StepTexts({}, lambda _: "", str)


def recalled_text(message: Message) -> str:
    name = data_of(message).get("name")
    return f"({name}) {readable(message)}" if name else readable(message)


def recalled_line(message: Message) -> str:
    return spoken("user" if message.damaged else message.kind, recalled_text(message))


def with_blocks(data: Json, blocks: Mapping[str, str]) -> Json:
    """Put blocks, given by their kinds, before a user message's own content."""
    return with_block(data, joined(blocks))


def through_template(system: Json, template: str, recalled: str) -> Json:
    return {**system, "content": filled(template, text_of(system), recalled.strip())}


class PromptOrigin(NamedTuple):
    """What a live prompt was made from, so that `add(sent=...)` can record it."""

    key: Key
    log: int | None
    """The origin of the conversation's log, or None if it was not stored yet."""
    counter: str
    spec: str
    draft: Message | None
    """The new user message, under the seq that it would get if nobody else wrote first."""


class Sent(NamedTuple):
    """One message of a prompt."""

    seq: int | None
    """Its position in the history. None or `UNSAVED` if it has none."""
    data: Json
    """The message, with any edit, but without `blocks`."""
    blocks: str = ""
    """The sections and context that go before its own content."""


class Prompt:
    """Exactly what one model call is sent: the window, with tool definitions, sections and context.

    Its messages are put together when they are first asked for.
    """

    def __init__(
        self,
        record: StepTaken,
        held: Callable[[], list[Message]],
        texts: StepTexts,
        origin: PromptOrigin | None = None,
    ) -> None:
        self.tokens = record.tokens
        """All that is sent: messages and their blocks, framing and tool definitions."""
        self.record = record
        self.held = held
        self.texts = texts
        self.origin = origin
        self.system: Any = None
        """What to send in place of the `system` that `fit` was given."""
        self._messages: list[Any] | None = None

    @property
    def messages(self) -> list[Any]:
        """Dicts ready for the openai client. Changing them changes nothing stored."""
        if self._messages is None:
            record = self.record
            adds_text = record.attachments and any(
                each.kind != "tools" for each in record.attachments
            )
            if record.altered or adds_text:
                self._messages = [sendable(data) for data in self.contents()]
            else:
                self._messages = sendables(self.held())
        return self._messages

    @property
    def kept(self) -> list[int]:
        """The positions of the messages that are sent, in the history or in `fit`'s list."""
        return [message.seq for message in self.held()]

    @property
    def tools(self) -> list[Any] | None:
        """The tool definitions, if any were given."""
        texts = self.texts.stored
        for attachment in self.record.attachments:
            if attachment.kind == "tools" and attachment.ref in texts:
                tools: list[Any] = encodable(json.loads(texts[attachment.ref]))
                return tools
        return None

    @property
    def recalled(self) -> list[Recalled]:
        """The evicted messages that it brings back, in order, each with `seq` and `score`."""
        return list(self.record.recalled)

    def contents(self) -> list[Json]:
        """List the messages uncopied, and before they are made safe for a client."""
        return [with_block(data, blocks) if blocks else data for _, data, blocks in self.layout()]

    def layout(self) -> list[Sent]:
        """List the messages in order, each with where it came from and what is added to it."""
        record, texts = self.record, self.texts.stored
        contents: dict[int | None, Json] = {held.seq: data_of(held) for held in self.held()}
        blocks: dict[int | None, dict[str, str]] = {}
        for attachment in record.attachments:
            kind, ref, _, seq = attachment
            if kind == "message":
                contents[UNSAVED] = self.texts.message(ref)
            elif kind == "recalled" and ref:
                contents = contents if seq in contents else {seq: NO_SYSTEM_MESSAGE, **contents}
                template = texts.get(ref, LOST_TEXT)
                recalled = self.texts.text_of(record, attachment)
                contents[seq] = through_template(contents[seq], template, recalled)
            elif seq is not None:
                blocks.setdefault(seq, {})[kind] = self.texts.text_of(record, attachment)
        sent = [
            Sent(seq, data, joined(blocks[seq]) if seq in blocks else "")
            for seq, data in contents.items()
        ]
        if record.summary_position is not None:
            summary = next(each for each in record.attachments if each.kind == "summary")
            text = self.texts.text_of(record, summary)
            sent.insert(record.summary_position, Sent(None, summary_message(text)))
        for extra in (each for each in record.altered if each.seq is None):
            sent.insert(extra.position, Sent(None, self.texts.message(extra.ref)))
        return sent

    def __repr__(self) -> str:
        return f"Prompt({len(self.messages)} messages, {self.tokens} tokens)"
