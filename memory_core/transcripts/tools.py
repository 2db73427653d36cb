"""Tool definitions of any provider, in OpenAI's chat shape."""

from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json, checked_copy
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.parts import parsed

_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parametersJsonSchema", "parameters_json_schema"),
)


def read_tools(body: Json, place: str, notes: Notes) -> list[Json] | None:
    key = "tools" if body.get("tools") else "functions"
    given = parsed(body.get(key)) or []
    if isinstance(given, dict) and _declarations(given):
        given = [given]
    if not _are_objects(given) or not all(_are_objects(_declarations(tool)) for tool in given):
        raise InvalidInput(f'{place} has "{key}" that is not a list of definitions.')
    tools = [_converted(each) for tool in given for each in _declarations(tool) or [tool]]
    notes.left_out("definitions of a provider's built-in tools", tools.count(None))
    return checked_copy([tool for tool in tools if tool], f'{place}, "{key}"') or None


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _declarations(tool: Json) -> Any:
    return tool.get("functionDeclarations") or tool.get("function_declarations") or []


def _converted(tool: Json) -> Json | None:
    if "function" in tool or "custom" in tool:
        return tool
    schema = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key) is not None), None)
    if "name" not in tool or (
        schema is None and tool.get("type") not in (None, "function", "custom")
    ):
        return None
    fields = {key: tool.get(key) for key in ("name", "description")}
    fields |= {"parameters": schema, "strict": tool.get("strict")}
    return {"type": "function", "function": {k: v for k, v in fields.items() if v is not None}}
