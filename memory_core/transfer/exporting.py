"""Export stored conversations as text in each of `FORMATS`, one conversation at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from memory_core.analysis.timeline import MESSAGE_KINDS, Timeline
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
from memory_core.transcripts.base import Notes
from memory_core.transcripts.full import full_line
from memory_core.transcripts.writers import (
    BYTE_ORDER_MARK,
    Cell,
    csv_rows,
    langchain4j_line,
    markdown,
)

_TOKEN_COLUMNS = {
    **{kind: f"{kind}_tokens" for kind in MESSAGE_KINDS},
    "tools": "tool_definition_tokens",
    **{kind: f"{kind}_tokens" for kind in ("summary", "profile", "recalled", "context", "framing")},
}
_REPORTED = ("model", "input_tokens", "cached_tokens", "output_tokens", "first_token_seconds")

_COLUMNS = (
    *("conversation", "title", "turn", "step_in_turn", "source", "policy", "time", "reply_seq"),
    *("prompt_messages", "prompt_tokens", *_TOKEN_COLUMNS.values(), "reply_tokens"),
    *("max_tokens", "max_messages", "evicted", "eviction_reasons", "problems"),
    *(f"reported_{key}" for key in _REPORTED),
    "defects",
)


class _NoSuchConversation(InvalidInput):
    def __init__(self, chat: Conversation) -> None:
        super().__init__(f"The store has no conversation with the id {chat.id!r}.")


class ExportFormat(NamedTuple):
    """A file format to export to: its description for the user, and its writer."""

    title: str
    suffix: str
    holds: str
    """A sentence on what it carries."""
    lacks: str
    """A sentence on what it never carries, or ""."""
    write: Callable[[Conversation, Notes], str]
    """Returns one conversation with its final newline, or "" if the format has nothing for it."""
    opening: str
    """A regular expression that tells an earlier export in this format from any other file."""
    heading: str = ""
    """What a file starts with."""


def export_one(chat: Conversation, format: str, warn: Callable[[str], object]) -> str:
    """Export one conversation, without the format's heading. `warn` is told what was left out."""
    notes = Notes()
    text = FORMATS[format].write(chat, notes)
    for sentence in notes.sentences():
        warn(sentence)
    return text


def export_lines(
    memory: Memory, warn: Callable[[str], object], format: str = "openai"
) -> Iterator[str]:
    """Export each conversation that can be read, the least recently written first.

    The full format ends with the profiles that no conversation carries.
    """
    notes, owners = Notes(), set[str | None]()
    for chat in reversed(memory.conversations()):
        try:
            if text := FORMATS[format].write(chat, notes):
                owners.add(chat.owner)
                yield text
        except _NoSuchConversation:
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
        raise _NoSuchConversation(chat)
    _note_damage(chat, past, notes)
    return past


def _note_damage(chat: Conversation, past: Snapshot, notes: Notes) -> None:
    if damaged := sum(message.damaged for message in past.messages):
        notes.warn(f"In {chat.id!r}, placeholders stand for damaged messages ({damaged:,}).")
    if past.state.tools and past.tools is None:
        notes.warn(f"In {chat.id!r}, the tool definitions are damaged, and are left out.")


def _history(past: Snapshot) -> Transcript:
    """Return every message, evicted or not, with the latest tool definitions."""
    return Transcript("", [data_of(message) for message in past.messages], past.tools)


def _as_line(write: Callable[[Transcript, Notes], str], chat: Conversation, notes: Notes) -> str:
    history = _history(_past(chat, notes))
    notes.left_out("conversations without messages", not history.messages)
    return f"{write(history, notes)}\n" if history.messages else ""


def _markdown(chat: Conversation, notes: Notes) -> str:
    past, remarks = _past(chat, notes), defaultdict[int, list[str]](list)
    for step in past.steps:
        source, tokens = "Observed" if step.observed else "Simulated", step.prompt.tokens
        prompt = f"{source} at {step_in_words(step)}: a prompt of {counted(tokens, 'token')}"
        remarks[step.seq].append(prompt + (", which could not fit." if step.too_large else "."))
    for eviction in past.evictions:
        back = "" if eviction.returned_at is None else f" Came back at turn {eviction.returned_at}."
        remarks[eviction.seq].append(eviction.explanation + back)
    for seq, _ in past.state.pins:
        remarks[seq].append("Pinned.")
    facts = {"Id": chat.id, "Policy": past.state.spec, "Counter": past.state.counter}
    return markdown(chat.title or chat.id, facts, past.messages, remarks) + "\n"


def _csv(chat: Conversation, notes: Notes) -> str:
    rows = csv_rows(_step_rows(chat.id, chat.title, _past(chat, notes)))
    notes.left_out("conversations without steps", not rows)
    return rows


def _step_rows(id: str, title: str | None, past: Snapshot) -> Iterator[list[Cell]]:
    # Two numbers, since a spreadsheet would read the label 3.10 as 3.1.
    in_turn = Counter[int]()
    for moment in Timeline(past).moments:
        step, reply = moment.step, past.messages[moment.step.seq]
        in_turn[step.turn] += 1
        yield [
            *(id, title, step.turn, in_turn[step.turn]),
            "observed" if step.observed else "simulated",
            step.policy,
            None if reply.damaged else reply.created_at.isoformat(timespec="seconds"),
            *(step.seq, moment.size, step.prompt.tokens),
            *(moment.tokens_by_kind.get(kind, 0) for kind in _TOKEN_COLUMNS),
            *(reply.tokens, moment.max_tokens, moment.max_messages, len(moment.evicted)),
            " ".join(dict.fromkeys(eviction.reason for eviction in moment.evicted)),
            " ".join(problem.code for problem in moment.problems),
            *(step.report.get(key) for key in _REPORTED),
            past.defects,
        ]


def _full(chat: Conversation, notes: Notes) -> str:
    if (dumped := dump(chat)) is None:
        raise _NoSuchConversation(chat)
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
        partial(_as_line, lambda history, _: to_line(history)),
        r'\{"messages": \[\{',
    ),
    "langchain4j": ExportFormat(
        "LangChain4j JSON",
        ".json",
        "A list of messages for a Java chat memory store.",
        "LangChain4j JSON holds no titles, times, metadata, steps, evictions or summaries.",
        partial(_as_line, langchain4j_line),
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
        BYTE_ORDER_MARK + csv_rows([_COLUMNS]),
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
