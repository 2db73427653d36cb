"""Recognises a message in another provider's shape, so that it is refused by name.

Taken for OpenAI's shape, such a message's calls and results would go unseen, and a policy could
part them.
"""

from typing import Any

from memory_core.json_data import from_sdk

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")
_BY_PART_TYPE = {
    "tool-call": "the Vercel AI SDK's",
    "tool-result": "the Vercel AI SDK's",
    "tool_call": "LangChain's",
}


def foreign_shape(message: Any) -> str | None:
    """Return words such as "Anthropic's shape (a tool_use block)", or None for any other."""
    if type(message).__module__.startswith("langchain"):
        return "LangChain's shape"
    match from_sdk(message):
        case {"role": "tool", "tool_call_id": _}:
            return None
        case {"role": "tool", "tool_name": _}:
            return "Ollama's shape (a result without tool_call_id)"
        case {"role": "tool", "tool_call_ids": _}:
            return "SWE-agent's shape (a result with tool_call_ids)"
        case {"role": _, "content": list(parts)}:
            return next(filter(None, map(_foreign_part, parts)), None)
        case {"role": _, "content": _} | {"role": "assistant", "tool_calls": _}:
            return None
        case {"kind": "request" | "response", "parts": _}:
            return "Pydantic AI's shape"
        case {"parts": [{"type": _}, *_]}:
            return "the Vercel AI SDK's shape (it has parts)"
        case {"parts": list()}:
            return "Gemini's shape (it has parts)"
        case {"role": _}:
            return None
        case {"type": str(kind)} if kind in _LANGCHAIN_TYPES:
            return "LangChain's shape"
        case {"type": "reasoning" | "compaction" as kind} | {"type": str(kind), "call_id": _}:
            return f"the shape of OpenAI's Responses API (a {kind[:40]} item)"
    return None


def _foreign_part(part: Any) -> str | None:
    match from_sdk(part):
        case {"type": str(kind)} if kind.endswith(("tool_use", "tool_result")):
            return f"Anthropic's shape (a {kind[:40]} block)"
        case {"type": str(kind)} if kind in _BY_PART_TYPE:
            return f"{_BY_PART_TYPE[kind]} shape (a {kind} block)"
        case {"toolUse": _} | {"toolResult": _}:
            return "Bedrock Converse's shape"
    return None
