"""Stored conversations as text, a conversation at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from memory_core.engine import (
    Conversation,
    Memory,
    Snapshot,
    dump,
    dump_lone_profiles,
    snapshot,
    step_in_words,
    version_of,
)
from memory_core.errors import InvalidInput, NewerDataError
from memory_core.messages import counted, data_of
from memory_core.transcripts import Transcript, to_line
from memory_core.transcripts.full import full_line
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.writers.langchain4j import langchain4j_line
from memory_core.transcripts.writers.markdown import markdown
from memory_core.transcripts.writers.spreadsheet import BYTE_ORDER_MARK, csv_rows
from memory_core.transfer.figures import COLUMNS, step_rows


class _Gone(InvalidInput):
    def __init__(self, chat: Conversation) -> None:
        super().__init__(f"The store has no conversation with the id {chat.id!r}.")


class ExportFormat(NamedTuple):
    title: str
    suffix: str
    holds: str
    lacks: str
    """What it never carries, as a sentence; or empty."""
    write: Callable[[Conversation, Notes], str]
    """One conversation, to the end of its last line; or nothing if the format has none for it."""
    opening: str
    """A regular expression that tells an earlier export in this format from any other file."""
    heading: str = ""
    """What a file starts with."""


def export_one(chat: Conversation, format: str, warn: Callable[[str], object]) -> str:
    """The text that follows the format's heading. `warn` is told what else was left out."""
    notes = Notes()
    text = FORMATS[format].write(chat, notes)
    for sentence in notes.sentences():
        warn(sentence)
    return text


def export_lines(
    memory: Memory, warn: Callable[[str], object], format: str = "openai"
) -> Iterator[str]:
    """As `export_one`, for each that can be read, the least recently written first.

    The full format ends with the profiles that no conversation carries.
    """
    notes, owners = Notes(), set[str | None]()
    for chat in reversed(memory.conversations()):
        try:
            if text := FORMATS[format].write(chat, notes):
                owners.add(chat.owner)
                yield text
        except _Gone:
            continue  # Deleted since it was listed.
        except NewerDataError as error:
            notes.warn(str(error))
    if format == "full":
        for profile in dump_lone_profiles(memory, owners):
            yield f"{full_line(Transcript('', [], log=profile))}\n"
    for sentence in notes.sentences():
        warn(sentence)


def _past(chat: Conversation, notes: Notes) -> Snapshot:
    past = snapshot(chat)
    if version_of(chat) is None:
        raise _Gone(chat)
    _note_damage(chat, past, notes)
    return past


def _note_damage(chat: Conversation, past: Snapshot, notes: Notes) -> None:
    if damaged := sum(message.damaged for message in past.messages):
        notes.warn(f"In {chat.id!r}, placeholders stand for damaged messages ({damaged:,}).")
    if past.state.tools and past.tools is None:
        notes.warn(f"In {chat.id!r}, the tool definitions are damaged, and are left out.")


def _history(past: Snapshot) -> Transcript:
    """Evicted messages included, with the latest tool definitions."""
    return Transcript("", [data_of(message) for message in past.messages], past.tools)


def _as_line(chat: Conversation, notes: Notes, write: Callable[[Transcript], str]) -> str:
    history = _history(_past(chat, notes))
    notes.left_out("conversations without messages", not history.messages)
    return f"{write(history)}\n" if history.messages else ""


def _openai(chat: Conversation, notes: Notes) -> str:
    return _as_line(chat, notes, to_line)


def _langchain4j(chat: Conversation, notes: Notes) -> str:
    return _as_line(chat, notes, lambda history: langchain4j_line(history, notes))


def _markdown(chat: Conversation, notes: Notes) -> str:
    past, remarks = _past(chat, notes), defaultdict[int, list[str]](list)
    for step in past.steps:
        source, tokens = ("Simulated", "Observed")[step.observed], step.prompt.tokens
        prompt = f"{source} at {step_in_words(step)}: a prompt of {counted(tokens, 'token')}"
        remarks[step.seq].append(prompt + ", which could not fit" * bool(step.too_large) + ".")
    for eviction in past.evictions:
        back = f" Came back at turn {eviction.returned_at}." * (eviction.returned_at is not None)
        remarks[eviction.seq].append(eviction.explanation + back)
    for seq, _ in past.state.pins:
        remarks[seq].append("Pinned.")
    facts = {"Id": chat.id, "Policy": past.state.spec, "Counter": past.state.counter}
    return markdown(chat.title or chat.id, facts, past.messages, remarks) + "\n"


def _csv(chat: Conversation, notes: Notes) -> str:
    rows = csv_rows(step_rows(chat.id, chat.title, _past(chat, notes)))
    notes.left_out("conversations without steps", not rows)
    return rows


def _full(chat: Conversation, notes: Notes) -> str:
    if (dumped := dump(chat)) is None:
        raise _Gone(chat)
    _note_damage(chat, dumped.past, notes)
    if dumped.sent_profile:
        notes.warn(
            "A profile's line travels with the conversation that it quotes. In past steps it will "
            'read "erased" unless that one is imported too, and the profile still has the line.'
        )
    times = [None if message.damaged else message.micros for message in dumped.past.messages]
    return f"{full_line(replace(_history(dumped.past), times=times, log=dumped.log))}\n"


FORMATS = {
    "openai": ExportFormat(
        "OpenAI JSON Lines",
        ".jsonl",
        "Every message as it was added, and the latest tool definitions.",
        "OpenAI JSON Lines holds no titles, times, metadata, steps, evictions or summaries.",
        _openai,
        r'\{"messages": \[\{',
    ),
    "langchain4j": ExportFormat(
        "LangChain4j JSON",
        ".json",
        "A list of messages for a Java chat memory store.",
        "LangChain4j JSON holds no titles, times, metadata, steps, evictions or summaries.",
        _langchain4j,
        r'\[\{"(text|name|contents|id|toolName|thinking|toolExecutionRequests)": ',
    ),
    "markdown": ExportFormat(
        "Markdown",
        ".md",
        "For people, not for importing: each message, and when and why it left.",
        "Markdown holds no images, files, metadata, tool definitions, summaries or whole prompts.",
        _markdown,
        r"# `.*`\n\n- Id: `",
    ),
    "csv": ExportFormat(
        "CSV of steps",
        ".csv",
        "For spreadsheets, not for importing: each step's tokens, evictions and problems.",
        "The CSV holds figures, and no message text.",
        _csv,
        BYTE_ORDER_MARK + "conversation,title,turn,step_in_turn,",
        BYTE_ORDER_MARK + csv_rows([COLUMNS]),
    ),
    "full": ExportFormat(
        "Memory Lab's full format",
        ".memory-lab.jsonl",
        "Loses nothing: imports again with its titles, times, steps and profile lines.",
        "",
        _full,
        r'\{"format": "memory-lab", ',
    ),
}
