"""Read a watched call of Anthropic's Messages API, with what only that API tells of it."""

from collections.abc import Iterator
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.call_logs import Call, MessagePool, read_call
from memory_core.transcripts.fields import as_count, as_id
from memory_core.transcripts.parts import content_of
from memory_core.transcripts.usage import usage_in

_MARKER = "cache_control"
_OF_A_RESPONSE = ("id", "model", "stop_reason", "usage")


def read_anthropic_call(
    request: Json, response: Any, place: str, pool: MessagePool, notes: Notes
) -> Call | None:
    """Like `read_call`. Cache markers and the provider's edits go into the call's report.

    Markers move from call to call. Left in the messages, they would make those look rewritten.
    """
    if response.get("error"):
        return None
    rounds, content = _split_at_last_round(response["content"])
    messages = [_plain(message) for message in request["messages"]]
    reply = _plain({"role": "assistant", "content": content})
    if rounds:
        messages.append(_plain({"role": "assistant", "content": rounds}))
    match messages, reply["content"]:
        case [_, *_, {"role": "assistant", "content": str(prefill)}], str(rest):
            # The application began the reply, and will send the two parts back as one message.
            messages, reply["content"] = messages[:-1], prefill + rest
    body = {
        "model": request.get("model"),
        "system": _unmarked(request.get("system")),
        "tools": request.get("tools"),
        "messages": messages,
    }
    reply |= {key: response.get(key) for key in _OF_A_RESPONSE}
    if (call := read_call(body, reply, place, pool, notes)) is None:
        return None
    usage, thread = response.get("usage") or {}, request.get("thread") or {}
    told = {
        "written_tokens": as_count(usage.get("cache_creation_input_tokens")),
        **_compaction_usage(usage),
        "cache_markers": list(_markers(request)),
        "provider_edits": list(_edits(request, response)),
        "response_id": call.id if thread else None,  # A later call may name it.
    }
    report = call.report | {key: value for key, value in told.items() if value}
    return call._replace(report=report, follows=as_id(thread.get("previous_message_id")))


def _split_at_last_round(content: list[Json]) -> tuple[list[Json], list[Json]]:
    """Split a reply into the rounds of tools that the provider ran itself, and what followed.

    The model read those rounds before it wrote the rest, so they count as part of its prompt.
    """
    is_result = [block["type"].endswith("tool_result") for block in content]
    ends = (at for at in range(1, len(content)) if is_result[at - 1] and not is_result[at])
    end = max(ends, default=0)
    return content[:end], content[end:]


def _plain(message: Json) -> Json:
    """Give a message one form, whether it is sent as text or as blocks, with a marker or not."""
    return {"role": message["role"], "content": _unmarked(message["content"])}


def _unmarked(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return content_of([{k: v for k, v in block.items() if k != _MARKER} for block in content])


def _markers(request: Json) -> Iterator[Json]:
    """Yield each cache marker with its path, written as in Anthropic's error messages."""
    holders = [*_blocks("tools", request.get("tools")), *_blocks("system", request.get("system"))]
    for number, message in enumerate(request["messages"]):
        holders += _blocks(f"messages.{number}.content", message["content"])
    for path, holder in (*holders, ("", request)):
        if isinstance(marker := holder.get(_MARKER), dict):
            yield {"path": path, _MARKER: _scalars(marker)}


def _blocks(path: str, content: Any) -> Iterator[tuple[str, Json]]:
    for number, block in enumerate(content if isinstance(content, list) else ()):
        if isinstance(block, dict):
            yield from _blocks(f"{path}.{number}.content", block.get("content"))
            yield f"{path}.{number}", block


def _edits(request: Json, response: Json) -> Iterator[Json]:
    """Yield what the provider took out of the prompt before its model read it."""
    messages = request["messages"]
    compacted = [at for at, message in enumerate(messages) if _has_summary(message["content"])]
    if _has_summary(response["content"]):
        yield {"type": "compaction", "messages": len(messages)}
    elif compacted and compacted[-1]:
        # The provider reads from the last compaction block on, and does not report it again.
        yield {"type": "earlier_compaction", "messages": compacted[-1]}
    yield from map(_scalars, (response.get("context_management") or {}).get("applied_edits") or ())
    for each in response.get("input_transformations") or ():
        if each.get("type") == "thinking_dropped":  # The others leave the prompt as it was.
            yield _scalars(each)


def _has_summary(content: Any) -> bool:
    """Tell whether content has a compaction block. One without text failed, and does nothing."""
    blocks = content if isinstance(content, list) else ()
    return any(block.get("type") == "compaction" and block.get("content") for block in blocks)


def _compaction_usage(usage: Json) -> Json:
    """Add up the tokens of writing a summary, which the call's own counts leave out."""
    runs = [usage_in(x) for x in usage.get("iterations") or () if x.get("type") == "compaction"]
    keys = ("input_tokens", "output_tokens")
    return {f"summariser_{key}": sum(run.get(key, 0) for run in runs) for key in keys}


def _scalars(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if type(value) in (str, int)}
