"""Puts into words what a provider reported taking out of a prompt, and a call's cache markers."""

from collections.abc import Callable, Iterator

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.json_data import Json
from memory_core.messages import Message, calls_of, counted, data_of, excerpt, readable

_DROPPED_SINCE = {
    "prefix_binding_mismatch": "the conversation before it has changed",
    "model_binding_mismatch": "another model wrote it",
    "organization_binding_mismatch": "it was written for another organisation",
    "end_user_binding_mismatch": "it was written for another user",
}
_MARKED = {"tools": "the tools", "system": "the system prompt", "": "the end of the prompt"}


def provider_edits(report: Json) -> str:
    """Say what the provider did to a step's prompt before its model read it; "" if nothing."""
    return " ".join(_sentences(report.get("provider_edits", [])))


def doubt(timeline: Timeline, moment: Moment, has_text: Callable[[str], bool]) -> str:
    """Warn if a prompt has a text only where the provider may have removed it; else return ""."""
    if not (edits := moment.step.report.get("provider_edits")):
        return ""
    earlier = (each.step for each in timeline.moments[: moment.index])
    summaries = (x.seq for x in earlier if _has_compacted(x.report.get("provider_edits", [])))
    read_from = max(summaries, default=moment.step.seq)
    copies = [message for message in timeline.sent(moment) if has_text(readable(message))]
    if not copies or not all(any(_may_remove(x, m, read_from) for x in edits) for m in copies):
        return ""
    return (
        f"The provider edited the prompt of turn {moment.step.turn}, so the model may not have "
        f"read it. {provider_edits(moment.step.report)}"
    )


def cache_markers(report: Json) -> str:
    """List where a step's request had cache markers; "" if it had none."""
    return ", ".join(dict.fromkeys(map(_marker, report.get("cache_markers", []))))


def _has_compacted(edits: list[Json]) -> bool:
    return any(each.get("type") == "compaction" for each in edits)


def _may_remove(edit: Json, message: Message, read_from: int) -> bool:
    """`read_from` is the seq of the reply that has the provider's last summary."""
    if message.kind == "system" or "thinking" in str(edit.get("type")):
        return False
    if "cleared_tool_uses" in edit:
        return message.kind == "tool" or any(calls_of(data_of(message)))
    return edit.get("type") != "earlier_compaction" or message.seq < read_from


def _sentences(edits: list[Json]) -> Iterator[str]:
    dropped = [str(each.get("reason")) for each in edits if each.get("type") == "thinking_dropped"]
    yield from (_sentence(each) for each in edits if each.get("type") != "thinking_dropped")
    for reason in dict.fromkeys(dropped):
        why = f", because {_DROPPED_SINCE[reason]}" if reason in _DROPPED_SINCE else ""
        yield f"It dropped {counted(dropped.count(reason), 'block')} of thinking{why}."


def _sentence(edit: Json) -> str:
    tokens = edit.get("cleared_input_tokens")
    saved = f" ({counted(tokens, 'token')})" if type(tokens) is int else ""
    match edit:
        case {"cleared_tool_uses": int(count)}:
            return f"It cleared {counted(count, 'tool result')}{saved}, and does not say which."
        case {"cleared_thinking_turns": int(count)}:
            return f"It cleared the thinking of {counted(count, 'turn')}{saved}."
        case {"type": "compaction", "messages": int(count)}:
            messages = counted(count, "message")
            return f"It replaced the request's {messages} with the summary that opens the reply."
        case {"type": "earlier_compaction", "messages": int(count)}:
            messages = counted(count, "message")
            return f"Its earlier summary stands in for the request's first {messages}."
    return f"It made an edit of the type {excerpt(str(edit.get('type')), 60)!r}{saved}."


def _marker(marker: Json) -> str:
    part, _, rest = str(marker.get("path")).partition(".")
    number = rest.partition(".")[0]
    is_message = part == "messages" and number.isdecimal() and len(number) < 10
    place = f"the request's message {int(number) + 1:,}" if is_message else _MARKED.get(part, part)
    match marker:
        case {"cache_control": {"ttl": str(lifetime)}}:
            return f"{place} ({excerpt(lifetime, 12)})"
    return place
