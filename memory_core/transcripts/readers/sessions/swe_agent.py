"""A trajectory of SWE-agent: its `history`, and steps that show what it elided from each prompt."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.fields import parse_if_json
from memory_core.transcripts.parts import Content, content_of
from memory_core.transcripts.readers import openai_chat
from memory_core.transcripts.readers.sessions.session import (
    Session,
    entries_in,
    object_at,
    objects_in,
    skipping_faults,
    subagent_title,
)


def _recognises(value: Any) -> bool:
    match value:
        case {"trajectory": list(), "history": list()}:
            return True
        case {"attempts": [{"trajectory": list(), "history": list()}, *_]}:
            return True
    return False


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    for record in objects_in(records, notes):
        attempts = entries_in(record.value.get("attempts"), record.place, notes)
        for place, run in attempts or [record]:
            agents: dict[str, list[Record]] = {}
            name = ""
            for entry in entries_in(run.get("history"), place, notes):
                # A demonstration is sent to the agent at work, whoever recorded it.
                if not entry.value.get("is_demo"):
                    name = str(entry.value.get("agent", name))
                agents.setdefault(name, []).append(entry)
            prompts = _prompts(entries_in(run.get("trajectory"), place, notes))
            config = object_at(parse_if_json(run.get("replay_config")))
            id = object_at(config, "problem_statement").get("id")
            for number, (name, history) in enumerate(agents.items()):
                session = Session("A SWE-agent trajectory", Notes())
                model = object_at(config, "agent", "model").get("name")
                _add_history(history, {} if number else prompts, model, session)
                yield session.transcript(subagent_title(name) if number else id, [id, name])


def _prompts(steps: list[Record]) -> dict[int, list[Any]]:
    """Index the logged prompts by length, which is the place in the history of their replies.

    A step has its own as `query`, or in version 1.0 the next step's as `messages`.
    """
    logged = (step.get("query") or step.get("messages") for _, step in steps)
    return {len(prompt): prompt for prompt in logged if isinstance(prompt, list)}


def _add_history(
    history: list[Record], prompts: dict[int, list[Any]], model: Any, session: Session
) -> None:
    for at, (place, message) in enumerate(history):
        if message.get("role") == "assistant" and at in prompts:
            with skipping_faults(session.notes):
                _follow(prompts[at], history, session)
        session.begin(at)
        session.add(place, None, partial(openai_chat.DIALECT.add, message, place))
        session.report(model, None)


def _follow(prompt: list[Json], history: list[Record], session: Session) -> None:
    """Send from now on what a prompt has in place of each of the history's messages."""
    pairs = list(zip(prompt, (message for _, message in history), strict=False))
    if any(sent["role"] != original["role"] for sent, original in pairs):
        session.lose_track()
        return
    contents: dict[int, Content] = {}
    for at, (sent, original) in enumerate(pairs):
        text = content_of(sent.get("content") or "")
        for seq in session.since(at, at)[:1]:
            is_whole = text == content_of(original.get("content") or "")
            contents[seq] = original.get("content", "") if is_whole else text
    session.rewrite(contents)


FORMAT = Format("SWE-agent trajectory", _recognises, _read)
