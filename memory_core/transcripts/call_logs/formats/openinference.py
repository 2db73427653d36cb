"""Read a model call from OpenInference's attributes, in a span or in a Langfuse observation.

A call is recorded twice: as the library was given it, in "input.value" and "output.value", and in
a common form, spread over attributes such as llm.input_messages.0.message.role. The first is more
exact, but may be any object or its `repr`, so it is used only where it is in a known dialect.
"""

from collections.abc import Iterator
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.bodies import dialect_of, list_key
from memory_core.transcripts.call_logs.formats import genai_attributes as genai
from memory_core.transcripts.call_logs.formats.langfuse_bodies import (
    langfuse_request,
    langfuse_response,
)
from memory_core.transcripts.call_logs.formats.responses import has_known_shape
from memory_core.transcripts.call_logs.formats.traced_messages import (
    join_replies,
    pair_tool_results,
)
from memory_core.transcripts.fields import as_count, as_name, decode_nested, fields_of, without_none
from memory_core.transcripts.parts import as_text, content_of, function_call, image_part, text_part

_INPUT, _OUTPUT, _TOOLS = "llm.input_messages", "llm.output_messages", "llm.tools"
_NESTED = ("llm", "input", "output", "session", "openinference", _INPUT, _OUTPUT, _TOOLS)
# These hold data of their own, which Phoenix may have parsed.
_WHOLE = (".value", ".json_schema", ".arguments", ".content", ".invocation_parameters")


def with_dotted_keys(attributes: Json) -> Json:
    """Spread out again the attributes that Phoenix's exports nest in objects and lists."""
    nested = {key: decode_nested(attributes[key]) for key in _NESTED if key in attributes}
    spread = dict(pair for key, value in nested.items() for pair in _leaves(key, value))
    return attributes | spread if spread else attributes


def with_listed(attributes: Json, given: Any, output: Any) -> Json:
    """Add the messages that Langfuse gathered from attributes into an input and an output."""
    for key, value in ((_INPUT, given), (_OUTPUT, output)):
        match listed := decode_nested(value):
            case [{"message": {"role": _}} as first, *_] if len(first) == 1:
                attributes = attributes | {key: listed}
    return with_dotted_keys(attributes)


def has_messages(attributes: Json) -> bool:
    return any(str(key).startswith(_INPUT + ".") for key in attributes)


def bodies_in(attributes: Json, given: Any, output: Any) -> tuple[Any, Any]:
    """Return the request and the response. `given` and `output` are the library's own forms."""
    request = langfuse_request(given)
    if has_messages(attributes) and not (_is_in_a_dialect(request) and _has_objects(given)):
        if not _is_whole(attributes, given):
            raise genai.CutShort(_INPUT)
        request = {"messages": pair_tool_results(_messages(attributes, _INPUT))}
    response = langfuse_response(output)
    replies = _messages(attributes, _OUTPUT)
    if replies and (not has_known_shape(output) or _is_listed(output)):
        response = {"choices": [{"message": reply} for reply in replies]}
    return request, response


def separate_in(attributes: Json) -> Json:
    """Return as a request the instructions and tools, which the library's own form may lack."""
    first = [each for each in genai.numbered(attributes, _INPUT)[:1] if _role(each) == "system"]
    schemas = [each.get("tool.json_schema") for each in genai.numbered(attributes, _TOOLS)]
    tools = [tool for tool in map(decode_nested, schemas) if isinstance(tool, dict)]
    return {"messages": list(map(_message, first)), "tools": tools}


def report_in(attributes: Json) -> Json:
    def tokens(name: str) -> int | None:
        return as_count(attributes.get(f"llm.token_count.{name}"))

    return without_none(
        model=as_name(attributes.get("llm.model_name")),
        input_tokens=tokens("prompt"),
        output_tokens=tokens("completion"),
        cached_tokens=tokens("prompt_details.cache_read"),
        finish_reason=as_name(attributes.get("llm.finish_reason")),
    )


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list) and not key.endswith(_WHOLE):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{key}.{name}", item)
    elif value is not None:
        yield key, value


def _is_listed(value: Any) -> bool:
    return bool(with_listed({}, None, value))


def _is_in_a_dialect(request: Any) -> bool:
    key = list_key(request) if isinstance(request, dict) else None
    listed = request[key] if key else None
    return isinstance(listed, list) and bool(listed) and all(map(dialect_of, listed))


def _has_objects(given: Any) -> bool:
    """Tell messages that were recorded as data from those that were printed as text."""
    listed = fields_of(given).get("messages") or [decode_nested(given)]
    return not (isinstance(listed, list) and isinstance(listed[0], str))


def _is_whole(attributes: Json, given: Any) -> bool:
    """Tell whether no message was lost, as the first or the last are in a span that is full."""
    listed = fields_of(given).get("messages")
    count = len(genai.numbered(attributes, _INPUT))
    count = max(count, len(listed)) if isinstance(listed, list) else count
    return all(f"{_INPUT}.{number}.message.role" in attributes for number in range(count))


def _messages(attributes: Json, prefix: str) -> list[Json]:
    return join_replies(list(map(_message, genai.numbered(attributes, prefix))))


def _role(fields: Json) -> str:
    role = str(fields.get("message.role") or "assistant").lower()
    return "assistant" if role == "model" else role


def _message(fields: Json) -> Json:
    text = as_text(fields.get("message.content"))
    parts, reasoning = [], []
    for item in genai.numbered(fields, "message.contents"):
        words = as_text(item.get("message_content.text"))
        if item.get("message_content.type") == "reasoning":
            reasoning += [{"type": "reasoning.text", "text": words}] if words else []
        elif url := item.get("message_content.image.image.url"):
            parts.append(image_part(url))
        elif words and words != text:
            parts.append(text_part(words))
    calls = [
        function_call(
            call["tool_call.function.name"],
            call.get("tool_call.function.arguments"),
            call.get("tool_call.id"),
        )
        for call in genai.numbered(fields, "message.tool_calls")
    ]
    if name := fields.get("message.function_call_name"):
        calls.append(function_call(name, fields.get("message.function_call_arguments_json"), None))
    content = content_of([text_part(text), *parts] if text else parts)
    answers = fields.get("message.tool_call_id")
    return {
        # Anthropic's results have the user's role.
        "role": "tool" if answers and not calls else _role(fields),
        "content": content or (None if calls else ""),
    } | without_none(
        name=fields.get("message.name"),
        tool_call_id=None if calls else answers,
        tool_calls=calls or None,
        reasoning_details=reasoning or None,
    )
