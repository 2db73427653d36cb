"""A capability for Pydantic AI that processes the history of each request.

It is not a function for `ProcessHistory`, whose result replaces the run's history: evicted
messages would be lost, and each summary would be read again as the user's words.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from memory_core.adapters.base import Adapter, needing, tool_definition
from memory_core.fitting.content import call, opaque_part, text_part, thinking_part
from memory_core.fitting.shape import STANDING, UNSEEN, Parts, Piece, Shape
from memory_core.json_data import Json

with needing("Pydantic AI", "pydantic-ai-slim>=2.85", "pydantic-ai"):
    from pydantic_ai import RunContext
    from pydantic_ai import messages as ai
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.models import ModelRequestContext

__all__ = ["FitHistory"]


class FitHistory(Adapter, AbstractCapability[Any]):
    """Fits each model request to a policy, as one of `Agent(capabilities=[...])`.

    The run's `all_messages()` stay whole.
    """

    @classmethod
    def get_serialization_name(cls) -> None:
        """Keep it out of agent specs, which cannot hold a counter or an embedder."""

    def get_ordering(self) -> CapabilityOrdering:
        """Run last, to count what other capabilities add."""
        return CapabilityOrdering(position="innermost")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        instructions = ai.InstructionPart.join(parameters.instruction_parts or [])
        tools = [
            tool_definition(tool.name, tool.description, tool.parameters_json_schema, True)
            for tool in parameters.declared_tool_defs.values()
        ]
        tools += [parameters.output_object.json_schema] if parameters.output_object else []
        prompt = await asyncio.to_thread(
            self._fit, _ModelMessages(), request_context.messages, instructions, tools
        )
        request_context.messages = prompt.messages
        if prompt.system != instructions:
            parts = [ai.InstructionPart(prompt.system, dynamic=True)]
            request_context.model_request_parameters = replace(parameters, instruction_parts=parts)
        return request_context


class _ModelMessages(Shape):
    """Each part of a request or a response is one piece."""

    def pieces(self, position: int, message: Any) -> Iterator[Piece]:
        read = _reply_piece if isinstance(message, ai.ModelResponse) else _request_piece
        yield from map(read, message.parts)
        if not message.parts:
            yield Piece(None, UNSEEN)

    def read_fields(self, messages: Sequence[Any]) -> list[Any]:
        return [(message.kind, message.parts) for message in messages]

    def edited(self, piece: Piece, parts: Parts, calls: Sequence[Json]) -> Any:
        source = piece.source
        if calls:
            return replace(source, args=calls[0]["function"]["arguments"])
        if isinstance(source, ai.UserPromptPart) and not isinstance(source.content, str):
            return replace(source, content=_edited_items(source.content, piece.parts, parts))
        text = "".join(part["text"] for part in parts if part and part["type"] == "text")
        if isinstance(source, ai.ToolReturnPart) and len(parts) > 1:
            pairs = zip(source.files, piece.parts[1:], parts[1:], strict=True)
            files = [file for file, before, after in pairs if after == before]
            return replace(source, content=[text, *files] if files else text)
        return replace(source, content=text)

    def with_block(self, source: Any, text: str) -> Any:
        if not isinstance(source, ai.UserPromptPart):
            return [ai.UserPromptPart(text), source]
        content = source.content
        return replace(
            source, content=text + content if isinstance(content, str) else [text, *content]
        )

    def rebuilt(self, message: Any, sources: list[Any]) -> Any:
        parts = [part for each in sources for part in (each if isinstance(each, list) else [each])]
        return replace(message, parts=parts)

    def message(self, role: str, text: str) -> Any:
        part = ai.SystemPromptPart(text) if role == "system" else ai.UserPromptPart(text)
        return ai.ModelRequest([part])


def _request_piece(part: Any) -> Piece:
    match part.part_kind:
        case "system-prompt":
            return Piece(part, "system", [text_part(part.content)])
        case "user-prompt":
            return Piece(part, "user", _parts_of(part.content))
        case "tool-return":
            if isinstance(part.content, str):
                parts = [text_part(part.content)]
            else:
                text = part.model_response_str(wrap_if_error=False)
                parts = [text_part(text), *_parts_of(part.files)]
            # The framework reads its own tools' results again, such as those of a tool search.
            return Piece(part, "tool", parts, (), part.tool_call_id, bool(part.tool_kind))
        case "retry-prompt" if part.tool_name:
            parts = [text_part(part.model_response())]
            return Piece(part, "tool", parts, (), part.tool_call_id, is_fixed=True)
        case "retry-prompt" | "retry-feedback":
            return Piece(part, "user", [opaque_part(part.model_response())])
        case "speech":
            return Piece(part, "user", [opaque_part(part.transcript)])
        case "compaction":
            return _compaction(part)
        case "instruction-delta":
            return Piece(part, STANDING, [text_part(part.render())])
        case "capability":
            return Piece(part, STANDING, _parts_of(part.model_content()))
    return Piece(part, UNSEEN)


def _reply_piece(part: Any) -> Piece:
    match part.part_kind:
        case "text":
            parts = [text_part(part.content)]
        case "tool-call":
            made = call(part.tool_call_id, part.tool_name, part.args_as_json_str())
            return Piece(part, "assistant", calls=[made])
        case "thinking":
            # OpenAI refuses a reply without the reasoning that it has stored under an id.
            seal = part.signature or (part.id if str(part.id).startswith("rs") else None)
            # OpenRouter names the provider in `format`.
            provider = (part.provider_details or {}).get("format") or part.provider_name
            is_claudes = bool(part.signature) and str(provider).startswith(("anthropic", "bedrock"))
            parts = [thinking_part(part.content, seal, is_claudes)]
        case "compaction":
            return _compaction(part)
        case "builtin-tool-call":
            parts = [opaque_part(part.args_as_json_str())]
            return Piece(part, "assistant", parts, opens=[part.tool_call_id])
        case "builtin-tool-return":
            parts = [opaque_part(part.model_response_object())]
            return Piece(part, "assistant", parts, continues=[part.tool_call_id])
        case "file":
            parts = _parts_of([part.content])
        case _:
            parts = [opaque_part(getattr(part, "transcript", None))]
    return Piece(part, "assistant", parts)


def _compaction(part: ai.CompactionPart) -> Piece:
    value = part.content or {"encrypted_content": part.encrypted_content}
    return Piece(part, STANDING, [opaque_part(value)])


def _parts_of(content: Any) -> list[Json]:
    """Give a part for each item of a user's content, except cache points."""
    items = [content] if isinstance(content, str | ai.TextContent) else content
    return [_part_of(item) for item in items if not isinstance(item, ai.CachePoint)]


def _part_of(item: Any) -> Json:
    if isinstance(item, str | ai.TextContent):
        return text_part(item if isinstance(item, str) else item.content)
    if isinstance(item, ai.BinaryContent) and item.is_image:
        return {"type": "image", "data": item.base64}
    return {"type": "image" if isinstance(item, ai.ImageUrl) else "file"}


def _edited_items(items: Sequence[Any], before: Parts, after: Parts) -> list[Any]:
    pairs = zip(before, after, strict=True)
    edited = []
    for item in items:
        old, new = (None, None) if isinstance(item, ai.CachePoint) else next(pairs)
        if new == old:
            edited.append(item)
        elif new:
            edited.append(new["text"])
    return edited
