"""A session of Claude Code: a line for each block of a reply, linked into trees by `parentUuid`.

Each tree is a conversation, and a subagent's lines form their own. The conversation is the branch
that has the tree's last message.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from memory_core.json_data import Json, to_json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.draft import Draft
from memory_core.transcripts.fields import as_id
from memory_core.transcripts.parts import Content, content_of, text_part
from memory_core.transcripts.readers import anthropic
from memory_core.transcripts.readers.sessions.session import (
    ABANDONED,
    UNREADABLE_SUMMARY,
    Sent,
    Session,
    leave_out_kind,
    object_at,
    objects_in,
    skipping_faults,
    subagent_title,
    summary,
)

_SPEAKERS = ("user", "assistant")
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}
# Settings, bookmarks and what only the terminal shows, which no model is sent.
_UNSENT = (
    *("summary", "system", "progress", "result", "file-history-snapshot", "queue-operation"),
    *("permission-mode", "mode", "agent-name", "last-prompt", "tag", "pr-link", "worktree-state"),
    *_TITLES,
)
# How the user lines begin that Claude Code writes itself, beside those that it marks `isMeta`.
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:(?:local-)?command-[a-z]+|bash-(?:input|stdout|stderr))>"
    r"|\[Request interrupted by user)"
)


class _Line(NamedTuple):
    """A line with its place in a tree. `parent` and `root` count the lines of the file."""

    place: str
    entry: Json
    parent: int | None
    root: int


def _recognises(value: Any) -> bool:
    match value:
        case {"type": "user" | "assistant", "message": {"role": _}}:
            return not value.keys().isdisjoint(("parentUuid", "sessionId", "parent_tool_use_id"))
        case {"type": "system" | "attachment" | "progress", "uuid": _, "parentUuid": _}:
            return "sessionId" in value
        case {"type": "queue-operation" | "permission-mode", "sessionId": _}:
            return True
        case {"type": "summary", "leafUuid": _} | {"type": "file-history-snapshot"}:
            return True
    return False


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    lines = _linked(objects_in(records, notes), notes)
    trees: dict[int, dict[int, _Line]] = {}
    titles: dict[tuple[str, str | None], Any] = {}
    for at, line in enumerate(lines):
        entry, kind = line.entry, str(line.entry.get("type"))
        trees.setdefault(line.root, {})[at] = line
        if kind in _TITLES:
            titles[kind, as_id(entry.get("sessionId"))] = entry.get(_TITLES[kind])
        elif kind == "summary":
            titles[kind, as_id(entry.get("leafUuid"))] = entry.get("summary")
    for tree in trees.values():
        session = Session("A Claude Code session", Notes())
        if not (branch := _last_branch(tree, session.notes)):
            continue
        _add_branch(branch, session)
        last = branch[-1].entry
        id, agent = as_id(last.get("sessionId") or last.get("session_id")), _agent(last)
        keys = [(kind, id) for kind in _TITLES]
        keys += [("summary", as_id(line.entry.get("uuid"))) for line in reversed(branch)]
        title = next(filter(None, map(titles.get, keys)), None)
        yield session.transcript(title if agent is None else subagent_title(agent), [id, agent])


def _agent(entry: Json) -> str | None:
    """Name the subagent that wrote a line: None for the main agent, and "" if it has no id."""
    if entry.get("isSidechain"):
        return as_id(entry.get("agentId")) or ""
    return as_id(entry.get("parent_tool_use_id"))  # As `--output-format stream-json` has it.


def _linked(records: Iterable[Record], notes: Notes) -> list[_Line]:
    """Find each line's parent. One whose parent is lost follows its agent's last message."""
    lines: list[_Line] = []
    places: dict[tuple[bool, str | None], int] = {}
    latest: dict[str | None, int] = {}
    for place, entry in records:
        kind, agent, id = entry.get("type"), _agent(entry), as_id(entry.get("uuid"))
        is_main, is_boundary = agent is None, entry.get("subtype") == "compact_boundary"
        if (is_main, id) in places and _said(lines[places[is_main, id]].entry) == _said(entry):
            continue  # Resuming a session writes its lines again.
        if kind not in (*_SPEAKERS, "attachment", *_UNSENT):
            leave_out_kind(kind, notes)
        named = entry.get("parentUuid", "") or entry.get("logicalParentUuid")
        is_root = not named and "parentUuid" in entry and not is_boundary
        parent = None if is_root else places.get((is_main, as_id(named)), latest.get(agent))
        if id:
            places[is_main, id] = len(lines)
        if kind in _SPEAKERS or is_boundary:
            latest[agent] = len(lines)
        entry.pop("toolUseResult", None)  # A copy for the terminal, often of a whole file.
        lines.append(
            _Line(place, entry, parent, len(lines) if parent is None else lines[parent].root)
        )
    return lines


def _said(entry: Json) -> tuple[Any, ...]:
    return entry.get("type"), entry.get("subtype"), object_at(entry, "message").get("content")


def _last_branch(tree: dict[int, _Line], notes: Notes) -> list[_Line]:
    """Walk back from the last message, and take in parallel calls and results, which fork."""
    spoken = [at for at, line in tree.items() if line.entry.get("type") in _SPEAKERS]
    at, kept = spoken[-1] if spoken else None, set[int]()
    while at is not None:
        kept.add(at)
        at = tree[at].parent
    replies = {_reply_id(tree[at].entry) for at in kept} - {None}
    answered = {id for at in kept for id in _ids(tree[at].entry, "tool_result", "tool_use_id")}
    waiting = set[str]()
    for at in spoken:
        entry = tree[at].entry
        results = _ids(entry, "tool_result", "tool_use_id")
        if at in kept or _reply_id(entry) in replies or results & waiting:
            kept.add(at)
            waiting -= results
            waiting |= _ids(entry, "tool_use", "id") - answered
    notes.left_out(ABANDONED, sum(at not in kept for at in spoken))
    return [tree[at] for at in sorted(kept)]


def _reply_id(entry: Json) -> str | None:
    id = as_id(object_at(entry, "message").get("id"))
    return id and f"{id} {entry.get('requestId')}"


def _ids(entry: Json, kind: str, key: str) -> set[str]:
    content = object_at(entry, "message").get("content")
    blocks = map(object_at, content) if isinstance(content, list) else ()
    return {str(block.get(key)) for block in blocks if block.get("type") == kind}


def _add_branch(branch: list[_Line], session: Session) -> None:
    """Add each reply whole, then its results, and then whatever else was written among them."""
    kept: tuple[list[Sent], list[Sent]] = [], []
    for reply, others in _rounds(branch):
        _add_reply(reply, session)
        for place, entry, *_ in others:
            if _ids(entry, "tool_result", "tool_use_id"):
                session.add(place, entry.get("timestamp"), partial(_add_results, entry))
        has_compacted = False
        question = _Question(session)
        for place, entry, *_ in others:
            with skipping_faults(session.notes):
                restored = _restored(entry) if has_compacted else ""
                if _compacts(entry):
                    question.end()
                if entry.get("subtype") == "compact_boundary":
                    kept = _preserved(entry, session)
                    session.compact([*kept[0], UNREADABLE_SUMMARY, *kept[1]])
                elif entry.get("isCompactSummary"):
                    text = _content(entry["message"]["content"], session.notes)
                    session.compact([*kept[0], summary(text), *kept[1]])
                    kept, has_compacted = ([], []), True
                elif restored:
                    session.compact([*session.window(), summary(restored)])
                else:
                    question.add(place, entry, _user_content(entry, session))
            question.include(entry)
        question.end()


class _Question:
    """Joins a prompt with the lines that Claude Code wrote around it, as it does to send them.

    A slash command alone is three lines, which would otherwise be three turns.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ids: list[Any] = []
        self._contents: list[Content] = []
        self._origin: tuple[str, Any] = "", None
        self._has_prompt = False

    def include(self, entry: Json) -> None:
        """Let a compaction find the message by this line's id."""
        self._ids.append(entry.get("uuid"))
        if not self._contents:
            self.end()

    def add(self, place: str, entry: Json, content: Content) -> None:
        if not content:
            return
        is_prompt = not (entry.get("isMeta") or _NOT_TYPED.match(_first_text(content)))
        if is_prompt and self._has_prompt:
            self.end()
        if not self._has_prompt:
            self._origin, self._has_prompt = (place, entry.get("timestamp")), is_prompt
        self._contents.append(content)

    def end(self) -> None:
        self._session.begin(*self._ids)
        if contents := self._contents:
            joined = contents[0]
            if contents[1:]:
                joined = [part for each in contents for part in _blocks(each)]
            self._session.add(*self._origin, lambda draft: draft.add_content("user", joined))
        self._ids, self._contents, self._has_prompt = [], [], False


def _compacts(entry: Json) -> bool:
    return entry.get("subtype") == "compact_boundary" or bool(entry.get("isCompactSummary"))


def _first_text(content: Content) -> str:
    return str(_blocks(content)[0].get("text", ""))


def _rounds(branch: list[_Line]) -> Iterator[tuple[list[_Line], list[_Line]]]:
    """Yield the lines of each reply, with all others up to the next reply."""
    reply: list[_Line] = []
    others: list[_Line] = []
    for line in branch:
        if line.entry.get("type") != "assistant":
            others.append(line)
        elif reply and (id := _reply_id(line.entry)) and id == _reply_id(reply[0].entry):
            reply.append(line)
        else:
            yield reply, others
            reply, others = [line], []
    yield reply, others


def _add_reply(lines: list[_Line], session: Session) -> None:
    session.begin(*(line.entry.get("uuid") for line in lines))
    seen = set[str]()
    for place, entry, *_ in lines:
        with skipping_faults(session.notes):
            message = entry["message"]
            if entry.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
                session.notes.left_out("errors and notices that no model wrote")
                continue
            # Some versions repeat the earlier blocks on each line.
            blocks = [x for x in _blocks(message["content"]) if to_json(x) not in seen]
            seen.update(map(to_json, blocks))
            session.add(place, entry.get("timestamp"), partial(_add_blocks, blocks))
            session.report(message.get("model"), message.get("usage"))


def _add_blocks(blocks: Iterable[Json], draft: Draft) -> None:
    for block in blocks:
        anthropic.add_block(block, draft)


def _add_results(entry: Json, draft: Draft) -> None:
    _add_blocks(filter(_is_result, entry["message"]["content"]), draft)


def _user_content(entry: Json, session: Session) -> Content:
    """Return what a line sends in the user's name. Any other line takes effect or is noted."""
    match entry:
        case {"type": "user"}:
            given = entry["message"]["content"]
        case {"attachment": {"type": "queued_command", "prompt": given}}:
            pass
        case {"subtype": "local_command", "content": given}:
            pass
        case {"microcompactMetadata": {"compactedToolIDs": ids}}:
            session.clear_results(ids)
            return ""
        case _:
            is_added = entry.get("type") == "attachment"
            session.notes.left_out("reminders and files that Claude Code attached", is_added)
            return ""
    return _content(given, session.notes)


def _preserved(boundary: Json, session: Session) -> tuple[list[Sent], list[Sent]]:
    """Return the messages that a compaction keeps before its summary, and those after it."""
    segment = object_at(boundary, "compactMetadata", "preservedSegment")
    seqs: list[Sent] = list(session.since(segment.get("headUuid"), segment.get("tailUuid")))
    return (seqs, []) if segment.get("anchorUuid") == boundary.get("uuid") else ([], seqs)


def _restored(entry: Json) -> str:
    """Return the text of a file, plan or skill that is attached again after a summary."""
    match entry.get("attachment"):
        case {"content": {"file": {"content": str(text)}}} | {"planContent": str(text)}:
            return text
        case {"type": "invoked_skills", "skills": skills}:
            return "\n\n".join(skill["content"] for skill in skills)
    return ""


def _content(given: Any, notes: Notes) -> Content:
    return content_of(anthropic.parts_of([x for x in _blocks(given) if not _is_result(x)], notes))


def _blocks(content: Any) -> list[Json]:
    return [text_part(content)] if isinstance(content, str) else list(content)


def _is_result(block: Json) -> bool:
    return block.get("type") == "tool_result"


FORMAT = Format("Claude Code session", _recognises, _read, skips_broken_lines=True)
