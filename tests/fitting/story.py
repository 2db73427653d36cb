"""One agent's run, as chat messages and in the other shapes."""

import json

from tests.mock_openai import as_items
from tests.talk import assistant, call, result, user

RULES = "You track parcels. Be brief."
MARK = {"cache_control": {"type": "ephemeral"}}


def log_of(parcel):
    return "".join(f"scan {parcel}-{n}: left depot number {n} on its way\n" for n in range(14))


def story(turns=5):
    messages = []
    for turn in range(turns):
        fact = "My order number is 0048213. " if turn == 0 else ""
        asked = "What is my order number? " if turn == turns - 1 else ""
        ids = [f"c{turn}{side}" for side in "ab"[: 1 + turn % 2]]
        note = "Please look at each of the depots that this parcel has been through.\n" * 6
        arguments = json.dumps({"parcel": f"P{turn}", "note": note}, separators=(",", ":"))
        messages += [
            user(f"{fact}{asked}Where is parcel P{turn}?"),
            call(*ids, arguments=arguments),
            *(result(id, log_of(f"P{turn}")) for id in ids),
            assistant(f"Parcel P{turn} has left depot 13."),
        ]
    return messages


def as_anthropic(messages, signed=False):
    """Every block has a cache marker, and every message an unknown field."""
    converted = []
    for message in messages:
        text = message["content"]
        if message["role"] == "tool":
            block = {"type": "tool_result", "tool_use_id": message["tool_call_id"], **MARK}
            if converted[-1]["role"] != "user":
                converted.append(user([], mine=1))
            converted[-1]["content"].append({**block, "content": text, "is_error": False})
            continue
        blocks = [{"type": "text", "text": text, **MARK}] if text else []
        for each in message.get("tool_calls", ()):
            name, arguments = each["function"].values()
            used = {"type": "tool_use", "id": each["id"], "name": name}
            blocks.append({**used, "input": json.loads(arguments), **MARK})
        if signed and message["role"] == "assistant":
            blocks.insert(0, {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"})
        converted.append({"role": message["role"], "content": blocks, "mine": 1})
    return converted


def as_responses(messages):
    items = []
    for number, message in enumerate(messages):
        text = message["content"]
        if message["role"] == "assistant":
            items += as_items(message, number)
        elif message["role"] == "tool":
            id = message["tool_call_id"]
            items.append({"type": "function_call_output", "call_id": id, "output": text})
        else:
            items.append(user([{"type": "input_text", "text": text}]))
    return items
