"""Short ways to move conversations, and to compare them."""

from dataclasses import astuple

from memory_core import Memory
from memory_core.transcripts import read_bytes
from memory_core.transfer import FORMATS, export_lines, import_all


def exported(memory, format, warnings=None):
    warn = [].append if warnings is None else warnings.append
    return FORMATS[format].heading + "".join(export_lines(memory, warn, format))


def imported(memory, text, name="moved.jsonl", **options):
    return import_all(memory, read_bytes(text.encode(), name), **options)


def moved(memory, into=None):
    into = Memory() if into is None else into
    imported(into, exported(memory, "full"))
    return into


def everything_in(memory):
    """Return all that the memory holds as plain data, in the order of its conversations."""
    return {
        "conversations": [_everything_of(chat) for chat in memory.conversations()],
        "profiles": {p.owner: [astuple(line) for line in p.lines()] for p in memory.profiles()},
    }


def _everything_of(chat):
    return {
        "names": [chat.id, chat.title, chat.owner, chat.policy],
        "history": [
            [m.to_openai(), m.turn, m.tokens, m.created_at.isoformat(), m.metadata]
            for m in chat.history()
        ],
        "window": [message.to_openai() for message in chat.window()],
        "evictions": [[e.seq, e.turn, e.reason, e.returned_at] for e in chat.evictions()],
        "steps": [
            [s.label, s.policy, s.observed, s.too_large and s.too_large.args, s.report, s.damaged]
            for s in chat.steps()
        ],
        "prompts": [
            [s.prompt.messages, s.prompt.tools, s.prompt.tokens, s.prompt.recalled]
            for s in chat.steps()
        ],
        "summaries": [astuple(summary) for summary in chat.summaries()],
    }
