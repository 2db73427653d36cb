"""Has a chat model fold messages into a summary, in as many calls as their length needs."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from memory_core.blocks import spoken
from memory_core.counting import Counter, clipped, text_tokens
from memory_core.errors import MemoryCoreError, ModelError
from memory_core.json_data import Json, encodable
from memory_core.messages import Message, excerpt, readable, text_of
from memory_core.models.reply import Model, ask

_LEAST_CHUNK = 64
# A reply is read only until it is surely too long to keep, so an endless one ends.
_MOST_CHARACTERS_A_TOKEN = 12
_MOST_THINKING = 50_000
_WORDS_A_TOKEN = 0.6

_TOO_LONG = re.compile(r"context[_ ](length|size|window|of)|too (long|large)", re.IGNORECASE)
# Servers of reasoning models often leave the reasoning in the text.
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_MAYBE_KEY = re.compile(r"\bsk-\S+|[A-Za-z0-9_-]{24,}")


@dataclass
class ModelSummariser:
    """Asks a chat model for a new summary, and adds up what its calls used."""

    model: Model
    instruction: str
    counter: Counter
    most: int
    """The tokens that the summary may have."""
    chunk: int
    """The tokens of messages in one call. It is halved whenever the model finds a call too long."""
    report: Json = field(default_factory=dict)
    """Its calls, their tokens as reported or else as counted, and whether a summary was cut."""

    def fold(self, summary: str, messages: Sequence[Message]) -> str:
        """Return the summary with the messages folded in. Any failure is a `ModelError`."""
        rest = "".join(spoken(message.kind, readable(message)) for message in messages)
        while rest.strip():
            part = clipped(self.counter, rest, self.chunk) or rest[:1]
            try:
                summary, rest = self._call(summary, part.strip()), rest[len(part) :]
            except Exception as error:
                if self.chunk <= _LEAST_CHUNK or not _TOO_LONG.search(str(error)):
                    raise ModelError(_reason(error)) from None
                self.chunk = max(
                    min(self.chunk, text_tokens(self.counter, part)) // 2, _LEAST_CHUNK
                )
        return summary

    def _call(self, summary: str, part: str) -> str:
        task = (
            f"Summary so far:\n{summary or '(none)'}\n\nNew messages:\n{part}\n\n"
            f"The updated summary, in at most {max(int(self.most * _WORDS_A_TOKEN), 1)} words:"
        )
        sent = [{"role": "system", "content": self.instruction}, {"role": "user", "content": task}]
        text, told = "", {}
        with closing(ask(self.model, encodable(sent), None)) as pieces:
            try:
                while len(text) <= self._most_characters(text):
                    text += next(pieces)
            except StopIteration as end:
                text, told = text_of(end.value.message), end.value.report
        used = {
            "calls": 1,
            "input_tokens": sum(map(self.counter.message, sent)) + self.counter.priming,
            "output_tokens": text_tokens(self.counter, text),
        }
        for key, counted in used.items():
            self.report[key] = self.report.get(key, 0) + told.get(key, counted)
        if name := told.get("model") or getattr(self.model, "name", None):
            self.report["model"] = str(name)
        text = _THINKING.sub("", text).strip()
        if not text:
            raise ModelError("The model's summary was empty.")
        kept = clipped(self.counter, text, self.most)
        if kept != text or told.get("finish_reason") == "length":
            self.report["cut"] = True
        return kept

    def _most_characters(self, text: str) -> int:
        thinks = "<think>" in text[:20]
        return self.most * _MOST_CHARACTERS_A_TOKEN + _MOST_THINKING * thinks


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryCoreError):
        return str(error)
    said = excerpt(_MAYBE_KEY.sub("[hidden]", str(error)[:2000]), 200)
    return f"The model raised {type(error).__name__}{said and ': '}{said.rstrip('.')}."
