"""Finds a reply's reasoning, under any of the names that providers give it.

Reasoning is either plain text, which a provider can do without, or sealed: signed or encrypted,
so that its provider can read it again.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from memory_core.json_data import Json

FIELDS = (
    *("reasoning_content", "reasoning", "reasoning_text", "thinking"),
    *("reasoning_details", "reasoning_items", "thinking_blocks"),
)
_NESTED = "provider_specific_fields"  # Where LiteLLM repeats them.
_PART_TYPES = ("thinking", "redacted_thinking")


class Thought(NamedTuple):
    """One block of reasoning."""

    text: str
    seal: str = ""
    """Its signature, or its encrypted form."""
    is_claudes: bool = False
    """Whether Claude sealed it."""


def thoughts_of(data: Json) -> list[list[Thought]]:
    """List a message's reasoning, field by field. Several fields repeat one another."""
    content = data.get("content")
    if data["role"] != "assistant" or (len(data) == 2 and type(content) is str):
        return []
    parts = [part for part in content if is_thinking(part)] if isinstance(content, list) else []
    values = [*map(data.get, FIELDS), parts]
    if isinstance(nested := data.get(_NESTED), dict):
        values += map(nested.get, FIELDS)
    fields = [_thoughts_in(value) for value in values if value]
    return list(filter(None, [*fields, list(_gemini_signatures(data))]))


def is_thinking(part: Json) -> bool:
    return part["type"] in _PART_TYPES


def reasoning_of(data: Json) -> str:
    """Return the reasoning that a person can read."""
    texts = ("\n\n".join(filter(None, (t.text for t in field))) for field in thoughts_of(data))
    return next(filter(None, texts), "")


def has_sealed_reasoning(data: Json) -> bool:
    return any(thought.seal for field in thoughts_of(data) for thought in field)


def has_claudes_signature(data: Json) -> bool:
    fields = thoughts_of(data)
    return bool(fields) and any(thought.is_claudes for field in fields for thought in field)


def without_reasoning(data: Json) -> Json:
    bare = {key: value for key, value in data.items() if key not in FIELDS}
    if isinstance(nested := data.get(_NESTED), dict):
        bare[_NESTED] = {key: value for key, value in nested.items() if key not in FIELDS}
    if isinstance(content := data.get("content"), list):
        bare["content"] = [part for part in content if not is_thinking(part)] or None
    return bare


def _thoughts_in(value: Any) -> list[Thought]:
    if isinstance(value, str):
        return [Thought(value)]
    blocks = value if isinstance(value, list) else [value]
    return [_thought(block) for block in blocks if isinstance(block, dict)]


def _thought(block: Json) -> Thought:
    text = _text(block.get("text") or block.get("thinking") or block.get("summary"))
    seal = _text(block.get("signature") or block.get("data") or block.get("encrypted_content"))
    # OpenRouter names the provider in `format`. Without it, only Claude's blocks look like these.
    looks_claudes = "signature" in block or block.get("type") == "redacted_thinking"
    provider = block.get("format")
    is_claudes = provider.startswith("anthropic") if isinstance(provider, str) else looks_claudes
    return Thought(text, seal, bool(seal) and is_claudes)


def _text(value: Any) -> str:
    """Mistral nests a list of text parts where others have text."""
    if isinstance(value, list):
        return "".join(_text(part.get("text")) for part in value if isinstance(part, dict))
    return value if isinstance(value, str) else ""


def _gemini_signatures(data: Json) -> Iterator[Thought]:
    for holder in (data, *(data.get("tool_calls") or ())):
        match holder:
            case {"extra_content": {"google": {"thought_signature": str(signature)}}}:
                yield Thought("", signature)
