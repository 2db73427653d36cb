"""A rollout of the Codex CLI: the Responses API's items, a line each, among events and settings."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.draft import Draft
from memory_core.transcripts.fields import as_count, as_id
from memory_core.transcripts.parts import as_text
from memory_core.transcripts.readers import responses
from memory_core.transcripts.readers.sessions.session import (
    ABANDONED,
    UNREADABLE_SUMMARY,
    Session,
    leave_out_kind,
    object_at,
    objects_in,
    skipping_faults,
    subagent_title,
    summary,
)

# Events repeat the items for the terminal. The others are settings.
_UNSENT = (
    *("event_msg", "session_meta", "world_state", "token_usage_record"),
    "inter_agent_communication_metadata",
)
_ENCRYPTED = ("compaction", "compaction_summary", "context_compaction")
# Codex writes these as user messages, but they begin no turn.
_INJECTED = re.compile(r"\s*(?:<[a-z_]+>|# AGENTS\.md instructions)")


def _recognises(value: Any) -> bool:
    match value:
        case {"type": "session_meta" | "response_item" | "turn_context" | "event_msg"}:
            return isinstance(value.get("payload"), dict)
        case {"record_type": "state"}:
            return True
    return _is_early_header(value)


def _is_early_header(value: Any) -> bool:
    """Tell the first line of the early rollouts, whose other lines are bare items."""
    return isinstance(value, dict) and value.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    meta: Json = {}
    lines: list[Record] = []
    turns: list[int] = []
    own = Notes()
    for place, line in objects_in(records, notes):
        if "record_type" in line:
            continue
        if _is_early_header(line):
            line = {"type": "session_meta", "payload": line}
        elif "payload" not in line:
            line = {"type": "response_item", "payload": line}
        payload = object_at(line, "payload")
        if line.get("type") == "session_meta":
            # A fork has its parent's header right after its own.
            if turns and payload.get("id") != meta.get("id"):
                yield _Rollout(meta, own).read(lines)
                meta, lines, turns, own = {}, [], [], Notes()
            meta = meta or payload
        elif payload.get("type") == "thread_rolled_back":
            if (count := as_count(payload.get("num_turns"))) and turns:
                start = turns[-count:][0]
                own.left_out(ABANDONED, len(lines) - start)
                del lines[start:], turns[-count:]
        elif _begins_turn(payload):
            turns.append(len(lines))
        lines.append(Record(place, line))
    yield _Rollout(meta, own).read(lines)


def _begins_turn(item: Json) -> bool:
    match item:
        case {"role": "user", "content": [{"text": str(text)}, *_]}:
            return not _INJECTED.match(text)
    return item.get("role") == "user"


class _Rollout:
    """Reads one rollout's lines, and gives each count of tokens to the reply that it is for."""

    def __init__(self, meta: Json, notes: Notes) -> None:
        self._meta, self._session = meta, Session("A Codex CLI session", notes)
        self._model: Any = None
        self._title: Any = None
        self._total: Any = None
        self._early_usage: Any = None
        self._thoughts: list[Json] = []
        """Reasoning that events have shown, in case the reply has no item for it."""
        self._is_replying = self._awaits_usage = False

    def read(self, lines: list[Record]) -> Transcript:
        if text := object_at(self._meta, "base_instructions").get("text"):
            item = {"role": "system", "content": text}
            self._add_item(item, "The instructions", self._meta.get("timestamp"))
        for place, line in lines:
            with skipping_faults(self._session.notes):
                self._add_line(line, place)
        id = as_id(self._meta.get("id"))
        if "subagent" in object_at(self._meta, "source"):
            return self._session.transcript(
                subagent_title(self._meta.get("agent_nickname") or id), [id]
            )
        return self._session.transcript(self._title, [id])

    def _add_line(self, line: Json, place: str) -> None:
        payload = line["payload"]
        match line["type"]:
            case "response_item":
                self._add_item(payload, place, line.get("timestamp"))
            case "turn_context":
                self._model = payload.get("model")
            case "compacted":
                self._is_replying, self._awaits_usage, self._early_usage = False, False, None
                _compact(payload, place, self._session)
            case "event_msg" if payload["type"] == "token_count" and payload.get("info"):
                self._count(payload["info"])
            case "event_msg" if payload["type"] == "agent_reasoning" and not self._is_replying:
                self._thoughts.append(payload)
            case "event_msg" if payload["type"] == "thread_name_updated":
                self._title = payload.get("thread_name")
            case kind if kind not in _UNSENT:
                leave_out_kind(kind, self._session.notes)

    def _add_item(self, item: Json, place: str, time: Any) -> None:
        kind = item.get("type", "message")
        # A call without an id, such as a web search, is the provider's and gives no message.
        is_call = kind.endswith("_call") and "call_id" in item
        if item.get("role") == "assistant" or kind == "reasoning" or is_call:
            if not self._is_replying:
                self._session.begin()
                self._session.report(self._model, self._early_usage)
                self._awaits_usage, self._early_usage = not self._early_usage, None
                if self._thoughts and kind != "reasoning":
                    shown = {"type": "reasoning", "summary": self._thoughts}
                    self._session.add(place, time, partial(_add_item, shown, place))
            self._is_replying = True
        elif kind.endswith("_output"):
            self._is_replying = False
        elif kind in ("message", "agent_message"):
            self._session.begin()
            self._is_replying, self._awaits_usage, self._early_usage = False, False, None
        self._thoughts = []
        self._session.add(place, time, partial(_add_item, item, place))

    def _count(self, info: Json) -> None:
        """Take a count, which is written before its reply or after it, and often twice."""
        usage, total = info["last_token_usage"], info.get("total_token_usage") or info
        if total == self._total or not usage["input_tokens"]:
            return
        self._total = total
        if self._awaits_usage:
            self._session.report(self._model, usage)
            self._awaits_usage = False
        else:
            self._early_usage = usage


def _add_item(item: Json, place: str, draft: Draft) -> None:
    match item:
        case {"type": "ghost_snapshot"}:  # A commit for undoing edits, which is never sent.
            pass
        case {"type": "agent_message"}:  # From another agent.
            responses.DIALECT.add(item | {"type": "message", "role": "user"}, place, draft)
        case {"type": "tool_search_call"}:
            draft.add_call("tool_search", item.get("arguments"), item.get("call_id"))
        case {"type": "tool_search_output"}:
            draft.add_result(as_text(item.get("tools")), item.get("call_id"))
        case {"output": {"content": text} | {"text": text}}:
            responses.DIALECT.add(item | {"output": text}, place, draft)
        case _:
            responses.DIALECT.add(item, place, draft)


def _compact(compaction: Json, place: str, session: Session) -> None:
    text, items = compaction.get("message") or "", compaction.get("replacement_history")
    if items is None:
        session.notes.warn(
            "An early Codex does not log what a compaction kept. It is taken to be the summary "
            "and the user's messages, as when Codex resumes."
        )
        session.compact([*session.window("developer", "user"), summary(text)])
        return
    copies = Draft(Notes())
    for item in items:
        if item.get("type") in _ENCRYPTED:
            copies.add_message(UNREADABLE_SUMMARY.message)
        else:
            _add_item(item, place, copies)
    session.compact(session.find(copies.transcript().messages))


FORMAT = Format("Codex CLI session", _recognises, _read, skips_broken_lines=True)
