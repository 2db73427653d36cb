"""A session of the Gemini CLI: one JSON object, or in newer versions a journal in JSON Lines.

The journal repeats a message whenever it grows. `$rewindTo` undoes messages, and `$set` and
`$patch` say what the model holds after a compression or a masking. The JSON shows neither.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.draft import Draft
from memory_core.transcripts.fields import as_count, as_id
from memory_core.transcripts.parts import as_text
from memory_core.transcripts.readers import gemini
from memory_core.transcripts.readers.sessions.session import (
    ABANDONED,
    Session,
    entries_in,
    leave_out_kind,
    object_at,
    objects_in,
    skipping_faults,
    subagent_title,
)

_SPEAKERS = ("user", "gemini")
_NOTICES = ("info", "warning", "error")
_SUMMARY_TAG = "<state_snapshot>"


def _is_header(value: Any) -> bool:
    return isinstance(value, dict) and "sessionId" in value and "projectHash" in value


def _recognises(value: Any) -> bool:
    match value:
        case {"id": _, "timestamp": _, "type": "gemini"} | {"$set": {"lastUpdated": _}}:
            return True
    return _is_header(value)


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    journal = _Journal()
    for place, line in objects_in(records, notes):
        if _is_header(line) and journal.header.get("sessionId") not in (None, line["sessionId"]):
            yield journal.transcript()
            journal = _Journal()
        with skipping_faults(notes):
            journal.add(line, place)
    yield journal.transcript()


class _Journal:
    """Replays a session's lines into its original messages and the changes to what was held."""

    def __init__(self) -> None:
        self.header: Json = {}
        self._notes = Notes()
        self._history: dict[str, Record] = {}
        self._held: dict[str, Json] = {}
        self._changes: dict[str | None, list[Json]] = {}
        """All that was held after a change, by the id of the history's last message then."""
        self._new: list[str] = []
        """The ids that came since the last change."""

    def add(self, line: Json, place: str) -> None:
        match line:
            case {"$rewindTo": id}:
                self._rewind(str(id))
            case {"$patch": patch}:
                self._patch(patch)
            case {"$set": fields}:
                self._set(fields, place)
            case _ if _is_header(line):
                self._set(line, place)
            case _ if self._is_message(line):
                self._put(as_id(line.get("id")) or place, Record(place, line))

    def transcript(self) -> Transcript:
        session, answered = Session("A Gemini CLI session", self._notes), set[str]()
        self._compact(None, session)
        for id, (place, message) in self._history.items():
            if not _result_ids(message["content"]):
                session.begin()
            with skipping_faults(self._notes):
                session.add(place, message.get("timestamp"), partial(_add, message, answered))
                _note_answered(message, answered)
                if message["type"] == "gemini":
                    session.report(message.get("model"), _usage(object_at(message, "tokens")))
            self._compact(id, session)
        name, title = self.header.get("sessionId"), self.header.get("summary")
        is_subagent = self.header.get("kind") == "subagent"
        return session.transcript(subagent_title(name) if is_subagent else title, [name])

    def _is_message(self, line: Json) -> bool:
        kind = line.get("type", next(iter(line), ""))
        if kind not in (*_SPEAKERS, *_NOTICES):
            leave_out_kind(kind, self._notes)
        line.setdefault("content", "")
        return line.get("type") in _SPEAKERS

    def _put(self, id: str, record: Record) -> None:
        if id not in self._held:
            self._new.append(id)
        if id in self._history or id not in self._held:
            self._history[id] = record
        self._held[id] = record.value

    def _set(self, fields: Json, place: str) -> None:
        self.header |= fields
        if "messages" not in fields:
            return
        listed = entries_in(fields["messages"], place, self._notes)
        found = {
            as_id(x.value.get("id")) or x.place: x for x in listed if self._is_message(x.value)
        }
        is_first = not self._held
        if self._held.keys() <= found.keys():
            for id in [id for id in found if id not in self._held]:
                self._put(id, found[id])
        if not is_first:
            self._hold({id: record.value for id, record in found.items()})

    def _patch(self, patch: Json) -> None:
        held = self._held.copy()
        for update in (patch, *patch.get("updates", ())):
            if message := held.get(update.get("id", "")):
                results = {call["id"]: call for call in update.get("toolCalls", ())}
                calls = [x | results.get(x["id"], {}) for x in message.get("toolCalls") or ()]
                held[update["id"]] = message | update | {"toolCalls": calls}
        removed = set(patch.get("removeIds", ()))
        self._hold(
            {x: held[x] for x in patch.get("orderIds", held) if x in held and x not in removed}
        )

    def _hold(self, held: dict[str, Json]) -> None:
        """Record a change. A summary, and the copies of what it kept, were written just before."""
        if self._held.keys() - held.keys():
            new = [id for id in self._new if id in held and id in self._history]
            first = next((at for at, id in enumerate(new) if _is_summary(held[id])), len(new))
            for id in new[first:]:
                del self._history[id]
        self._held, self._new = held, []
        self._changes[next(reversed(self._history), None)] = list(held.values())

    def _rewind(self, id: str) -> None:
        if id not in self._held:
            self._notes.left_out("rewinds to a message that the log lacks")
            return
        while self._held:
            last, _ = self._held.popitem()
            if self._history.pop(last, None):
                self._notes.left_out(ABANDONED)
            if last == id:
                break
        if self._changes:
            self._hold(self._held)

    def _compact(self, after: str | None, session: Session) -> None:
        if after not in self._changes:
            return
        copies, answered = Draft(Notes()), set[str]()
        with skipping_faults(self._notes):
            for message in self._changes[after]:
                _add(message, answered, copies)
                _note_answered(message, answered)
            session.compact(session.find(copies.transcript().messages))


def _is_summary(message: Json) -> bool:
    is_users = message["type"] == "user"
    return (
        is_users
        and not _result_ids(message["content"])
        and _SUMMARY_TAG in as_text(message["content"])
    )


def _add(message: Json, answered: set[str], draft: Draft) -> None:
    """Add a message. A result may be both in its call and in the user message that follows."""
    parts = _parts(message["content"])
    if message["type"] == "user":
        draft.notes.left_out("hidden or empty messages", not parts)
        if parts := [part for part in parts if not _result_ids(part) & answered]:
            gemini.DIALECT.add({"role": "user", "parts": parts}, "", draft)
        return
    thoughts = [
        {"thought": True, "text": ": ".join(filter(None, map(x.get, ("subject", "description"))))}
        for x in message.get("thoughts") or ()
    ]
    calls = message.get("toolCalls") or []
    if not any("functionCall" in part for part in parts):
        parts += [{"functionCall": call} for call in calls]
    if parts := thoughts + parts:
        gemini.DIALECT.add({"role": "model", "parts": parts}, "", draft)
    # After a masking, each call has the results of them all.
    results = {as_text(part): part for call in calls for part in _results(call)}
    if results:
        gemini.DIALECT.add({"role": "user", "parts": list(results.values())}, "", draft)


def _results(call: Json) -> list[Json]:
    if isinstance(result := call.get("result"), str):
        named = {key: call.get(key) for key in ("id", "name")}
        return [{"functionResponse": named | {"response": result}}]
    return _parts(result)


def _note_answered(message: Json, answered: set[str]) -> None:
    """Keep in `answered` the ids of the last reply's calls that have their results."""
    if message["type"] == "gemini":
        answered.clear()
    answered |= _result_ids(message["content"])
    answered |= {
        str(call.get("id")) for call in message.get("toolCalls") or () if call.get("result")
    }


def _parts(content: Any) -> list[Json]:
    listed = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in listed if part]


def _result_ids(content: Any) -> set[str]:
    results = (object_at(part, "functionResponse") for part in _parts(content))
    return {str(result.get("id")) for result in results if result}


def _usage(tokens: Json) -> Json | None:
    if not tokens:
        return None
    output = sum(as_count(tokens.get(key)) or 0 for key in ("output", "thoughts"))
    sent, cached = tokens.get("input"), tokens.get("cached")
    return {"input_tokens": sent, "cached_tokens": cached, "output_tokens": output}


FORMAT = Format("Gemini CLI session", _recognises, _read, skips_broken_lines=True)
