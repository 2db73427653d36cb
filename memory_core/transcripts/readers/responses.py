"""The items of OpenAI's Responses API."""

from itertools import pairwise
from typing import Any

from memory_core.json_data import Json
from memory_core.messages import excerpt
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import (
    Content,
    as_text,
    image_part,
    leave_out_part,
    message_text,
    text_part,
)

SIGNER = "openai-responses-v1"

_OWN_PARTS = ("input_text", "output_text", "input_image", "input_file")
_OWN_ITEMS = (
    *("reasoning", "reasoning_deadline", "compaction", "compaction_trigger", "item_reference"),
    *("additional_tools", "configuration_update", "current_time_reminder"),
    *("program", "program_output", "tool_search_output"),
)
# Built-in tools that the application runs, with the field that has a call's arguments.
_RUN_BY_CLIENT = {
    "shell_call": "action",
    "local_shell_call": "action",
    "computer_call": "action",
    "apply_patch_call": "operation",
}


def may_be_item(value: Any) -> bool:
    """Tell a typed object that is no message. Among this API's items, it is one of a newer type."""
    return isinstance(value, dict) and isinstance(value.get("type"), str) and "role" not in value


def leave_out_item(item: Json, notes: Notes) -> None:
    notes.left_out(f"{excerpt(item['type'], 40)} items, which have no form as a message")


def is_newest_first(items: list[Any]) -> bool | None:
    """Tell whether items are newest first, as the API lists them; None if nothing shows."""
    items = [item for item in items if not may_be_item(item) or _recognises(item)]
    are_listed = (isinstance(item, dict) and "id" in item and _recognises(item) for item in items)
    if not items or not all(are_listed):
        return False
    for one, following in pairwise(items):
        if one.get("call_id") and one["call_id"] == following.get("call_id"):
            return str(one.get("type")).endswith("output")
        if one.get("type") == "reasoning" and following.get("role") == "user":
            return True
        if one.get("role") == "user" and following.get("type") == "reasoning":
            return False
    first, last = items[0].get("role"), items[-1].get("role")
    if first == last and len(items) > 1:
        return None
    return (first, last) == ("assistant", "user") or (
        first in ("user", "assistant") and last in ("system", "developer")
    )


def _recognises(item: Json) -> bool:
    kind = str(item.get("type"))
    if kind in _OWN_ITEMS and not ("role" in item and "content" in item):
        return True
    if "role" not in item:
        return kind.endswith(("_call", "_call_output", "_call_result")) or kind.startswith("mcp_")
    if "tool_calls" in item or "tool_call_id" in item:
        return False
    content = item.get("content")
    return item.get("type") == "message" or (
        isinstance(content, list)
        and any(isinstance(part, dict) and part.get("type") in _OWN_PARTS for part in content)
    )


def _add(item: Json, place: str, draft: Draft) -> None:
    kind = str(item.get("type"))
    is_message = "role" in item and kind != "additional_tools"
    if is_message or kind == "reasoning":
        draft.end_reply_with_text()
    elif kind.endswith("_call"):
        draft.resume_reply()
    if is_message:
        given = item["content"]
        body = _parts(given, draft.notes) if isinstance(given, list) else message_text(given, place)
        draft.add_content(role_named(item["role"], place), body)
    elif kind == "reasoning":
        for part in item.get("summary") or ():
            draft.add_reasoning("summary", summary=part["text"])
        for part in item.get("content") or ():
            draft.add_reasoning("text", text=part["text"])
        if encrypted := item.get("encrypted_content"):
            draft.add_reasoning("encrypted", SIGNER, data=encrypted, id=item.get("id"))
    elif kind == "function_call":
        id = item.get("call_id", item.get("callId"))
        draft.add_call(item["name"], item.get("arguments"), id)
    elif kind == "function_call_result":  # As the Agents SDK for JavaScript has it.
        output = item.get("output")
        output = output.get("text", output) if isinstance(output, dict) else output
        draft.add_result(_output(output, draft.notes), item.get("callId"))
    elif kind == "tool_call" and "name" in item:  # As some tracers write a call.
        arguments = item.get("arguments", item.get("args"))
        draft.add_call(item["name"], arguments, item.get("call_id") or item.get("id"))
    elif kind == "custom_tool_call":
        draft.add_call(item["name"], {"input": item.get("input")}, item.get("call_id"))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        draft.add_result(_output(item.get("output"), draft.notes), item.get("call_id"))
    elif field := _RUN_BY_CLIENT.get(kind):
        draft.add_call(kind.removesuffix("_call"), item.get(field), item.get("call_id"))
    elif kind.removesuffix("_output") in _RUN_BY_CLIENT:
        output = item.get("output")
        output = [output] if kind == "computer_call_output" else output
        draft.add_result(_output(output, draft.notes), item.get("call_id") or item.get("id"))
    elif kind == "mcp_call":
        draft.add_call(item["name"], item.get("arguments"), item.get("id"))
        draft.add_result(as_text(item.get("output") or item.get("error")), item.get("id"))
    else:
        leave_out_item(item, draft.notes)


def _output(output: Any, notes: Notes) -> Content:
    """Convert a tool's result: typed parts, or else data of the tool's own."""
    listed = output if isinstance(output, list) else [None]
    are_parts = all(isinstance(part, dict) and part.keys() & {"type", "text"} for part in listed)
    return _parts(listed, notes) if are_parts else as_text(output)


def _parts(content: list[Any], notes: Notes) -> list[Json]:
    parts = []
    for given in content:
        if part := _part(given):
            parts.append(part)
        else:
            leave_out_part(given, notes)
    return parts


def _part(part: Any) -> Json | None:
    match part:
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return text_part(text)
        case {"type": "input_image" | "computer_screenshot", "image_url": str(url)}:
            return image_part(url, part.get("detail"))
        case {"type": "input_image" | "input_file"}:
            keys = ("file_id", "file_data", "filename")
            given = {key: part[key] for key in keys if part.get(key)}
            return {"type": "file", "file": given or {"file_id": part.get("file_url")}}
        case {"type": "input_audio" | "image_url" | "file"}:
            return dict(part)
    return None


DIALECT = Dialect("OpenAI Responses items", _recognises, _add)
