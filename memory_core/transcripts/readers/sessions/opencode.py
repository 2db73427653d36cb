"""A session of opencode, as `opencode export` writes it, or the list that its server gives.

A message has `info` and `parts`. One reply may hold several steps, with the results in its calls.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.draft import Draft
from memory_core.transcripts.fields import as_count
from memory_core.transcripts.parts import as_text, media_part, text_part
from memory_core.transcripts.readers import anthropic
from memory_core.transcripts.readers.sessions.session import (
    ABANDONED,
    Sent,
    Session,
    entries_in,
    leave_out_kind,
    object_at,
    objects_in,
    skipping_faults,
    subagent_title,
    summary,
)

_UNSENT = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")
# The text of these files is in a part of its own.
_READ_AS_TEXT = ("text/plain", "application/x-directory")
_ASKS_FOR_SUMMARY = summary("What did we do so far?")


def _recognises(value: Any) -> bool:
    match value:
        case {"info": {"role": _}, "parts": list()}:
            return True
        case {"info": {"id": _}, "messages": list(messages)}:
            return not messages or any(
                "parts" in object_at(each) and "info" in each for each in messages
            )
    return False


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    loose: dict[str, list[Record]] = {}
    for place, value in objects_in(records, notes):
        info = object_at(value, "info")
        if "messages" in value:
            yield _session(info, entries_in(value["messages"], place, notes))
        else:
            loose.setdefault(str(info.get("sessionID", "")), []).append(Record(place, value))
    for id, messages in loose.items():
        yield _session({"id": id}, messages)


def _session(header: Json, messages: list[Record]) -> Transcript:
    notes = Notes()
    session, undone = Session("An opencode session", notes), object_at(header, "revert")
    request: Json = {}
    pruned: dict[int, list[Any]] = {}
    for at, (place, message) in enumerate(messages):
        with skipping_faults(notes):
            info = message["info"]
            parts = [part for _, part in entries_in(message["parts"], place, notes)]
            if undone and info.get("id") == undone.get("messageID") and not undone.get("partID"):
                notes.left_out(ABANDONED, len(messages) - at)
                break
            began = as_count(object_at(info, "time").get("created"))
            due = [time for time in pruned if time <= (began or 0)]
            session.clear_results([id for time in due for id in pruned.pop(time)])
            session.begin(info.get("id"))
            if info["role"] == "user":
                request = next((x for x in parts if x.get("type") == "compaction"), {})
                session.add(place, began, partial(_add_user, parts))
            elif info["role"] != "assistant":
                leave_out_kind(info["role"], notes, "messages of the role")
            elif _has_failed(info, parts):
                notes.left_out("replies that failed, which opencode does not send again")
            elif info.get("summary"):
                _compact(request, parts, session)
            else:
                _add_reply(info, parts, place, session)
            for part in parts:
                if time := as_count(object_at(part, "state", "time").get("compacted")):
                    pruned.setdefault(time, []).append(part.get("callID"))
    title = header.get("title")
    is_subagent = header.get("parentID")
    return session.transcript(subagent_title(title) if is_subagent else title, [header.get("id")])


def _has_failed(info: Json, parts: list[Json]) -> bool:
    """Tell a failed reply from one that the user stopped, whose text and calls are still sent."""
    was_stopped = object_at(info, "error").get("name") == "MessageAbortedError"
    has_output = any(part.get("type") in ("text", "tool") for part in parts)
    return bool(info.get("error")) and not (was_stopped and has_output and not info.get("summary"))


def _compact(request: Json, parts: list[Json], session: Session) -> None:
    text = "\n".join(part["text"] for part in parts if part.get("type") == "text")
    opening: list[Sent] = [_ASKS_FOR_SUMMARY] if request else []
    tail = session.since(request.get("tail_start_id"))
    session.compact([*opening, summary(text, "assistant"), *tail])


def _add_user(parts: list[Json], draft: Draft) -> None:
    content = []
    for part in parts:
        match part.get("type"):
            case "text":
                content += [] if part.get("ignored") else [text_part(part["text"])]
            case "file":
                content += [] if part.get("mime") in _READ_AS_TEXT else [_file(part)]
            case "subtask":
                content.append(text_part("The following tool was executed by the user"))
            case kind if kind not in _UNSENT:
                leave_out_kind(kind, draft.notes, "parts of the type")
    if content:
        draft.add_content("user", content)


def _add_reply(info: Json, parts: list[Json], place: str, session: Session) -> None:
    began, steps = object_at(info, "time").get("created"), _steps(parts)
    for step in steps:
        session.begin()
        for part in step:
            session.add(place, began, partial(_add_piece, part))
        for call in (part for part in step if part.get("type") == "tool"):
            ended = object_at(call, "state", "time").get("end")
            session.add(place, ended or began, partial(_add_result, call))
        # The message's own counts are those of its last step.
        finish = next((x for x in step if x.get("type") == "step-finish"), {})
        counts = finish if "tokens" in finish or step is not steps[-1] else info
        session.report(info.get("modelID"), _usage(counts), began if step is steps[0] else None)


def _steps(parts: list[Json]) -> list[list[Json]]:
    """Split a reply at its marks, or if it has none, wherever text follows a call."""
    kinds = [part.get("type") for part in parts]
    is_marked, steps = "step-start" in kinds, list[list[Json]]()
    for before, kind, part in zip([None, *kinds], kinds, parts, strict=False):
        follows_call = before == "tool" and kind in ("text", "reasoning")
        if not steps or (kind == "step-start" if is_marked else follows_call):
            steps.append([])
        steps[-1].append(part)
    return steps


def _add_piece(part: Json, draft: Draft) -> None:
    match part["type"]:
        case "text":
            draft.add_content("assistant", [text_part(part["text"])])
        case "reasoning":
            signature = object_at(part, "metadata", "anthropic").get("signature")
            draft.add_reasoning("text", anthropic.SIGNER, text=part["text"], signature=signature)
        case "tool":
            draft.add_call(part["tool"], part["state"].get("input"), part.get("callID"))
        case kind if kind not in _UNSENT:
            leave_out_kind(kind, draft.notes, "parts of the type")


def _add_result(call: Json, draft: Draft) -> None:
    state = object_at(call, "state")
    is_error = state["status"] != "completed"
    text = state.get("error", "[Tool execution was interrupted]") if is_error else state["output"]
    content = [text_part(as_text(text)), *map(_file, state.get("attachments") or ())]
    draft.add_result(content, call.get("callID"), is_error=is_error)


def _file(part: Json) -> Json:
    url = part["url"]
    data = url.partition(";base64,")[2] if url.startswith("data:") else None
    return media_part(part.get("mime"), data, url)


def _usage(counts: Json) -> Json | None:
    tokens, cache = object_at(counts, "tokens"), object_at(counts, "tokens", "cache")
    sent, read, written, output, reasoning = (
        as_count(count) or 0
        for count in (
            *(tokens.get("input"), cache.get("read"), cache.get("write")),
            *(tokens.get("output"), tokens.get("reasoning")),
        )
    )
    if not (prompt := sent + read + written):
        return None
    # Whether the output has the reasoning in it depends on the version and the provider.
    is_apart = reasoning > output or tokens.get("total") == prompt + output + reasoning
    return {
        "input_tokens": prompt,
        "cached_tokens": read,
        "cache_write_tokens": written,
        "output_tokens": output + reasoning if is_apart else output,
        "cost": counts.get("cost") or None,  # It is 0 under a subscription.
    }


FORMAT = Format("opencode session", _recognises, _read)
