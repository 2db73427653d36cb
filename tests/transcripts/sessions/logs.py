"""Write the lines of agents' logs, and read them back."""

import json
from pathlib import Path

from memory_core.calls import Altered
from tests.transcripts.reading import opened

FILES = Path(__file__).with_name("files")
TIME = "2026-01-05T10:00:00Z"


def jsonl(lines):
    return b"\n".join(x if isinstance(x, bytes) else json.dumps(x).encode() for x in lines)


def read(content):
    """Return the transcripts and notes of a list of lines, or of one JSON object."""
    reading = opened(jsonl(content) if isinstance(content, list) else content)
    return list(reading), " ".join(reading.notes.sentences())


def texts(transcript):
    return [message["content"] for message in transcript.messages]


def last_prompt(transcript):
    """List the last step's prompt: a seq, or the kind and text of what the agent put in."""
    sent = transcript.calls[-1].sent
    return [(x.kind, x.message["content"]) if isinstance(x, Altered) else x for x in sent]


def claude(id, parent, role, content, message=(), **fields):
    said = {"role": role, "content": content, **dict(message)}
    line = {"type": role, "uuid": id, "parentUuid": parent, "sessionId": "s", "timestamp": TIME}
    return line | {"message": said} | fields


def boundary(id, after, **metadata):
    line = {"type": "system", "subtype": "compact_boundary", "uuid": id, "parentUuid": None}
    return line | {"logicalParentUuid": after, "compactMetadata": metadata}


def codex(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def item(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def said(role, text):
    return codex("response_item", **item(role, text))


def gemini(id, kind, content, **fields):
    return {"id": id, "timestamp": TIME, "type": kind, "content": content, **fields}


def opencode(id, role, *parts, at=1, **info):
    parts = [{"type": "text", "text": x} if isinstance(x, str) else x for x in parts]
    time = {"created": 1_767_000_000_000 + at}
    return {"info": {"id": id, "role": role, "time": time, **info}, "parts": parts}


def pi(id, role, text):
    message = {"role": role, "content": [{"type": "text", "text": text}], "timestamp": 1}
    return {"type": "message", "id": id, "timestamp": TIME, "message": message}


def atif(*steps, **fields):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "a"}, "steps": list(steps), **fields}


def step(source, message, **fields):
    return {"source": source, "message": message, **fields}


FACT, SUMMARY = "My locker is 4417.", "<state_snapshot>We spoke of a gym.</state_snapshot>"
HISTORY = [FACT, "Noted.", "Which locker?", "I do not know."]
REPLACE = {"context_management": {"type": "compaction", "boundary": "replace"}}

COMPACTED = {
    "Claude Code": [
        claude("1", None, "user", FACT),
        claude("2", "1", "assistant", "Noted."),
        boundary("b", "2"),
        claude("s", "b", "user", SUMMARY, isCompactSummary=True),
        claude("3", "s", "user", HISTORY[2]),
        claude("4", "3", "assistant", HISTORY[3]),
    ],
    "Codex CLI": [
        codex("session_meta", id="s"),
        said("user", FACT),
        said("assistant", "Noted."),
        codex("compacted", message=SUMMARY, replacement_history=[item("user", SUMMARY)]),
        said("user", HISTORY[2]),
        said("assistant", HISTORY[3]),
    ],
    "Gemini CLI": [
        {"sessionId": "s", "projectHash": "h"},
        gemini("1", "user", FACT),
        gemini("2", "gemini", "Noted."),
        gemini("s", "user", [{"text": SUMMARY}]),
        {"$patch": {"removeIds": ["1", "2"]}},
        gemini("3", "user", HISTORY[2]),
        gemini("4", "gemini", HISTORY[3]),
    ],
    "pi": [
        {"type": "session", "id": "s", "cwd": "/"},
        pi("1", "user", FACT),
        pi("2", "assistant", "Noted."),
        pi("3", "user", HISTORY[2]),
        {"type": "compaction", "id": "s", "summary": SUMMARY, "firstKeptEntryId": "3"},
        pi("4", "assistant", HISTORY[3]),
    ],
    "opencode": {
        "info": {"id": "s"},
        "messages": [
            opencode("1", "user", FACT),
            opencode("2", "assistant", "Noted."),
            opencode("3", "user", HISTORY[2]),
            opencode("c", "user", {"type": "compaction", "tail_start_id": "3"}),
            opencode("s", "assistant", SUMMARY, summary=True),
            opencode("4", "assistant", HISTORY[3]),
        ],
    },
    "ATIF": atif(
        step("user", FACT),
        step("agent", "Noted."),
        step("system", "Compacted", extra=REPLACE, observation={"results": [{"content": SUMMARY}]}),
        step("user", HISTORY[2]),
        step("agent", HISTORY[3]),
    ),
}


def encoded_logs():
    """Yield a small file of each format, for the fuzzer."""
    yield from (path.read_bytes() for path in sorted(FILES.iterdir()))
    yield from (jsonl(log if isinstance(log, list) else [log]) for log in COMPACTED.values())
