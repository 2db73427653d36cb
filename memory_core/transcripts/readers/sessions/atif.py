"""A trajectory in Harbor's Agent Trajectory Interchange Format (ATIF), with its subagents'."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.bodies import read_tools
from memory_core.transcripts.draft import Draft
from memory_core.transcripts.fields import without_none
from memory_core.transcripts.parts import Content, content_of, leave_out_part, media_part, text_part
from memory_core.transcripts.readers.sessions.session import (
    UNREADABLE_SUMMARY,
    Session,
    entries_in,
    leave_out_kind,
    object_at,
    objects_in,
    skipping_faults,
    subagent_title,
    summary,
)


def _recognises(value: Any) -> bool:
    return str(object_at(value).get("schema_version")).startswith("ATIF")


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    for record in objects_in(records, notes):
        waiting = [record]
        for place, run in waiting:
            yield _trajectory(run, place, is_subagent=run is not record.value)
            waiting += entries_in(run.get("subagent_trajectories"), place, notes)


def _trajectory(run: Json, place: str, is_subagent: bool) -> Transcript:
    notes = Notes()
    session, agent, tools = Session("An ATIF trajectory", notes), object_at(run, "agent"), None
    with skipping_faults(notes):
        tools = read_tools({"tools": agent.get("tool_definitions")}, place, notes)
    awaits_summary = False
    for where, step in entries_in(run.get("steps"), place, notes):
        session.begin()
        with skipping_faults(notes):
            source, change = step["source"], object_at(step, "extra", "context_management")
            is_handoff, awaits_summary = awaits_summary and source == "user", False
            if is_handoff:
                session.compact([summary(_content(step["message"], notes))])
            elif change and source == "system":
                awaits_summary = _compact(change, step, session)
            elif source in ("system", "user", "agent"):
                session.add(where, step.get("timestamp"), partial(_add_step, step))
                model = step.get("model_name") or agent.get("model_name")
                session.report(model, _usage(object_at(step, "metrics")))
            else:
                leave_out_kind(source, notes, "steps from the source")
    title = subagent_title(agent.get("name")) if is_subagent else None
    return session.transcript(title, [run.get("session_id"), run.get("trajectory_id")], tools)


def _compact(change: Json, step: Json, session: Session) -> bool:
    """Follow a change of context. Tell whether its summary is still to come, as a user's step."""
    contents = [_content(each.get("content"), session.notes) for each in _results(step)]
    summaries = [summary(content) for content in contents if content]
    match change.get("boundary"):
        case "replace":
            session.compact(summaries or [UNREADABLE_SUMMARY])
            return not summaries
        case "append":
            session.compact([*session.window(), *summaries])
        case _:
            session.lose_track()
    return False


def _add_step(step: Json, draft: Draft) -> None:
    content, results = _content(step.get("message"), draft.notes), _results(step)
    if step["source"] == "agent":
        draft.add_reasoning("text", text=step.get("reasoning_content"))
        draft.add_content("assistant", content)
    elif content:
        draft.add_content(step["source"], content)
    else:
        draft.notes.left_out("hidden or empty messages", not results)
    for call in step.get("tool_calls") or ():
        draft.add_call(call["function_name"], call.get("arguments"), call.get("tool_call_id"))
    others = []
    for result in sorted(results, key=lambda each: not each.get("source_call_id")):
        output = _content(result.get("content"), draft.notes)
        if draft.unanswered_calls():
            draft.add_result(output, result.get("source_call_id"))
        elif output:
            others.append(output)
    if results:
        draft.close_unanswered_calls()
    # An agent that calls no tools is told in a user message what its commands gave.
    for output in others:
        draft.add_content("user", output)


def _results(step: Json) -> list[Json]:
    return object_at(step, "observation").get("results") or []


def _content(given: Any, notes: Notes) -> Content:
    if given is None or isinstance(given, str):
        return given or ""
    parts = []
    for part in given:
        match part:
            case {"type": "text", "text": text}:
                parts.append(text_part(text))
            case {"source": {"path": path} as source}:
                parts.append(media_part(source.get("media_type"), None, path))
            case _:
                leave_out_part(part, notes)
    return content_of(parts)


def _usage(metrics: Json) -> Json:
    """Pick the counts from a step's metrics, which may also list every token."""
    return without_none(
        **{
            key: metrics.get(key) for key in ("prompt_tokens", "completion_tokens", "cached_tokens")
        },
        cache_write_tokens=object_at(metrics, "extra").get("cache_creation_input_tokens"),
        cost=metrics.get("cost_usd"),
    )


FORMAT = Format("ATIF trajectory", _recognises, _read)
