"""Join the events of a streamed reply of Anthropic's Messages API.

An event of the wrong shape raises `AttributeError`, `LookupError` or `TypeError`, which each caller
reports in its own terms.
"""

import json
from collections import defaultdict
from collections.abc import Iterable

from memory_core.json_data import Json

# A delta adds to these fields of its block, and replaces any other.
_JOINED = ("text", "thinking", "partial_json")


def merge_events(events: Iterable[Json]) -> Json | None:
    """Return the message that would have been sent without streaming, or the event of an error.

    Return None if the stream broke off. Events of unknown types are ignored, as Anthropic asks.
    """
    message: Json = {}
    blocks: list[_Block] = []
    by_index: dict[int, _Block] = {}
    for event in events:
        match event.get("type"):
            case "error":
                return {"error": event.get("error") or "unnamed"}
            case "message_start":
                message = dict(event["message"])
            case "content_block_start":
                by_index[event["index"]] = block = _Block(event["content_block"])
                blocks.append(block)
                if block.fields.get("type") == "fallback":  # Another model has taken over.
                    message["model"] = block.fields["to"]["model"]
            case "content_block_delta":
                by_index[event["index"]].add(event["delta"])
            case "content_block_stop" if event.get("incomplete"):
                blocks.remove(by_index.pop(event["index"]))
            case "message_delta":
                # Its counts are running totals, and it leaves out those that have not changed.
                usage = _given(message.get("usage") or {}) | _given(event.get("usage") or {})
                message |= _given(event, "type", "delta") | _given(event.get("delta") or {})
                message["usage"] = usage
            case "message_stop" if message:
                content = [*(message.get("content") or ()), *(each.merged() for each in blocks)]
                return message | {"content": content}
    return None


class _Block:
    """One content block, and the pieces that its deltas have brought."""

    def __init__(self, start: Json) -> None:
        self.fields = dict(start)
        self._pieces = defaultdict[str, list[str]](list)

    def add(self, delta: Json) -> None:
        for key, value in _given(delta, "type").items():
            if key in _JOINED:
                self._pieces[key].append(value)
            elif key == "citation":
                self.fields["citations"] = [*(self.fields.get("citations") or ()), value]
            else:
                self.fields[key] = value

    def merged(self) -> Json:
        block = dict(self.fields)
        for key, pieces in self._pieces.items():
            block[key] = "".join([block.get(key) or "", *pieces])
        if arguments := block.pop("partial_json", ""):
            try:
                block["input"] = json.loads(arguments)
            except (ValueError, RecursionError):  # The reply reached max_tokens inside the call.
                block["input"] = arguments
        return block


def _given(fields: Json, *but: str) -> Json:
    return {key: value for key, value in fields.items() if value is not None and key not in but}
