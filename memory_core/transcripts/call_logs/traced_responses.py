"""Responses as frameworks and tracers record them, made fit for `replies` to read."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.bodies import dialect_of
from memory_core.transcripts.call_logs.fields import fields_of, structured
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.parts import function_call
from memory_core.transcripts.readers import responses

# An object with one of these wraps a reply, and is not JSON that a model wrote.
_OF_AN_ENVELOPE = {"finishreason", "stopreason", "usage", "usagemetadata", "generations"}
_OF_AN_ENVELOPE |= {"toolcalls", "toolcallid", "choices", "candidates", "parts", "role"}


def standard_response(response: Any, notes: Notes) -> Any:
    """Give the provider's own form of a response that a framework has reshaped."""
    body = structured(response)
    match body:
        case {"content": {"parts": list()}}:  # Google's ADK records one candidate.
            return body | {"candidates": [body]}
        case list([_, *_]) if all(map(_is_vercel_call, body)):
            calls = [
                function_call(
                    call["toolName"], call.get("input", call.get("args")), call["toolCallId"]
                )
                for call in body
            ]
            return {"role": "assistant", "content": None, "tool_calls": calls}
        case {"object": "response", "output": list(items)}:
            return body | {"output": _known_items(items, notes)}
    return response


def echoed_request(response: Any) -> Json:
    """Give what a Responses API answer repeats of its request; a tracer may keep it only there."""
    body = structured(response)
    if not isinstance(body, dict) or body.get("object") != "response":
        return {}
    keys = ("instructions", "tools", "previous_response_id")
    return {key: body[key] for key in keys if body.get(key)}


def is_unread_envelope(response: Any, reply: Json) -> bool:
    """Tell whether the reply's text is merely the JSON of a response of an unknown shape."""
    body = structured(response)
    if not isinstance(body, dict | list) or structured(reply.get("content")) != body:
        return False
    objects = body if isinstance(body, list) else [body]
    return any(not _OF_AN_ENVELOPE.isdisjoint(fields_of(each)) for each in objects)


def _is_vercel_call(item: Any) -> bool:
    return isinstance(item, dict) and "toolCallId" in item and "toolName" in item


def _known_items(items: list[Any], notes: Notes) -> list[Any]:
    known = []
    for item in items:
        if responses.may_be_item(item) and not dialect_of(item):
            responses.leave_out_item(item, notes)
        else:
            known.append(item)
    return known
