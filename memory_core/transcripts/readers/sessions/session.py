"""Build an agent's conversation from the entries of its log, with what its compactions changed.

The history keeps every original message. Beside it runs the agent's own window, which grows with
the history until the log says that the agent replaced a part of it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from memory_core.calls import Altered, LoggedCall
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import checked_message, excerpt
from memory_core.transcripts.base import Notes, Record, Transcript
from memory_core.transcripts.containers.log_lines import UNREADABLE
from memory_core.transcripts.draft import Draft, shaped_as
from memory_core.transcripts.fields import as_id, as_name, without_none
from memory_core.transcripts.parts import Content, as_text
from memory_core.transcripts.times import micros
from memory_core.transcripts.usage import ReportedUsage, reported_usage

Sent = int | Altered
"""A message of a prompt: a seq of the history, or what the agent put in beside or for one."""

ABANDONED = "entries on abandoned branches"
LOST_PARENT = (
    "An entry's parent is missing, so it is taken to follow the line before it. If the session "
    "branched just there, the abandoned branch has been read too."
)
CLEARED = "[Old tool result content cleared]"
"""What Claude Code and opencode send for a result that they have pruned."""

UNREADABLE_SUMMARY = Altered(
    {"role": "user", "content": "[The log does not show this summary.]"}, "summary"
)

_REPORTED = ("model", "input_tokens", "output_tokens", "cached_tokens")


class Session:
    """A conversation under construction, in which a faulty entry costs only itself.

    Entries are added in groups, such as a reply's pieces with its results. Only if the agent
    changed its window do the steps count as observed: any other log is a plain transcript.
    """

    def __init__(self, name: str, notes: Notes) -> None:
        """`name` is what a note calls the log, such as "A pi session".

        `notes` are this conversation's alone, and its transcript carries them.
        """
        self.notes, self._name = notes, name
        self._messages: list[Json] = []
        self._times: list[int | None] = []
        self._usage: dict[int, ReportedUsage] = {}
        self._draft: Draft | None = None
        self._report: tuple[Json, int | None] | None = None
        self._starts = [0]
        """The seq at which each group begins."""
        self._groups: dict[str | None, int] = {}
        self._results: dict[str, int] = {}
        self._rewritten: dict[int, Altered] = {}
        self._window: list[Sent] = []
        """Only ever appended to, so that steps can share it. A change makes a new list."""
        self._first_window = self._window
        self._steps: list[tuple[int, list[Sent], int]] = []
        """Each reply's seq, its window, and how long that was then."""
        self._is_window_known = True

    def begin(self, *ids: Any) -> None:
        """Start a new group, which `since` will know by these ids."""
        self._end_group()
        self._groups.update(dict.fromkeys(filter(None, map(as_id, ids)), len(self._starts)))
        self._starts.append(len(self._messages))

    def add(self, place: str, time: Any, build: Callable[[Draft], object]) -> None:
        """Have `build` add an entry to the group. If it fails, it leaves nothing but a note."""
        with skipping_faults(self.notes):
            build(trial := Draft(Notes()))
            trial.transcript()
            self._draft = self._draft or Draft(self.notes)
            self._draft.set_origin(place, time_of(time))
            build(self._draft)

    def report(self, model: Any, usage: Any, began: Any = None) -> None:
        """Set what was reported of the group's last reply, in a shape that `usage.py` reads."""
        with skipping_faults(self.notes):
            given = without_none(model=as_name(model), usage=usage or None)
            checked_message({"role": "assistant", "attributes": given})
            self._report = given, time_of(began)

    def since(self, first: Any, last: Any = None) -> range:
        """Return the seqs from one group to another, or to the end. Empty if `first` is unknown."""
        self.begin()
        end = len(self._starts) - 1
        start, stop = self._groups.get(as_id(first), end), self._groups.get(as_id(last), end - 1)
        return range(self._starts[start], self._starts[stop + 1])

    def window(self, *roles: str) -> list[Sent]:
        """Return what the agent holds now, or only the history's messages of some roles in it."""
        self._end_group()
        if not roles:
            return self._window.copy()
        seqs = (each for each in self._window if isinstance(each, int))
        return [seq for seq in seqs if self._messages[seq]["role"] in roles]

    def compact(self, kept: Iterable[Sent]) -> None:
        """Make this the window, after the system prompt, which no agent compacts."""
        self._end_group()
        has_system = bool(self._messages) and self._messages[0]["role"] == "system"
        window: list[Sent] = [0] if has_system else []
        for each in kept:
            if not (has_system and _seq_of(each) == 0):
                window.append(self._rewritten.get(each, each) if isinstance(each, int) else each)
        if window != self._window:
            self._window = window

    def find(self, messages: Sequence[Json]) -> list[Sent]:
        """Find in the window the messages of a prompt that the log has written out again.

        Whatever is new counts as summary, since "context" would be sent under every policy.
        """
        held = defaultdict[Hashable, list[int]](list)
        for seq in map(_seq_of, self.window()):
            if seq is not None:
                held[_identity(self._messages[seq])].append(seq)
        found: list[Sent] = []
        # From the end, since of two equal messages an agent keeps the newer.
        for message in reversed(messages):
            if not (seqs := held[_identity(message)]):
                found.append(Altered(message, "summary"))
            elif message["role"] == "tool":
                found.append(self._with_content(seqs.pop(), message["content"]))
            else:
                found.append(seqs.pop())
        return found[::-1]

    def rewrite(self, contents: Mapping[int, Content]) -> None:
        """From now on, send these messages with other contents."""
        window = self.window()
        for seq, content in contents.items():
            self._rewritten.pop(seq, None)
            if isinstance(sent := self._with_content(seq, content), Altered):
                self._rewritten[seq] = sent
        seqs = map(_seq_of, window)
        self.compact(
            at if at is not None and at in contents else each
            for at, each in zip(seqs, window, strict=True)
        )

    def clear_results(self, call_ids: Iterable[Any]) -> None:
        """From now on, send a mark in place of these calls' results."""
        self._end_group()
        if seqs := [self._results[id] for id in call_ids if id in self._results]:
            self.rewrite(dict.fromkeys(seqs, CLEARED))

    def lose_track(self) -> None:
        """Stop observing, since the agent changed its window and the log does not say how."""
        self._end_group()
        self._is_window_known = False
        self.notes.warn(
            "The log does not show what one of the agent's compactions kept, so the steps after "
            "it are simulated."
        )

    def transcript(
        self, title: Any, ids: Iterable[Any], tools: list[Json] | None = None
    ) -> Transcript:
        """Finish, and say what the log lacks. `ids` are what it identifies the conversation by."""
        self._end_group()
        if self._messages:
            self._note_what_lacks(tools)
        return replace(
            Draft(self.notes).transcript(title, tools, ids),
            messages=self._messages,
            times=self._times if any(self._times) else None,
            usage=self._usage or None,
            calls=self._calls(tools),
            notes=self.notes,
        )

    def _end_group(self) -> None:
        draft, report, first = self._draft, self._report, len(self._messages)
        self._draft = self._report = None
        if draft is None:
            return
        with skipping_faults(self.notes):
            group = draft.transcript()
            self._messages += group.messages
            self._times += group.times or [None] * len(group.messages)
        reply = None
        for seq, message in enumerate(self._messages[first:], first):
            if message["role"] == "assistant":
                reply = seq
                if self._is_window_known:
                    self._steps.append((seq, self._window, len(self._window)))
            elif message["role"] == "tool":
                self._results[message["tool_call_id"]] = seq
            self._window.append(seq)
        if report and report[0] and reply is not None:
            given, began = report
            self._usage[reply] = reported_usage(given.get("usage"), given.get("model"), began)
            # Under "attributes" they are stored with an import, and never sent.
            self._messages[reply]["attributes"] = (
                self._messages[reply].get("attributes", {}) | given
            )

    def _with_content(self, seq: int, content: Content) -> Sent:
        message = self._messages[seq]
        if content == message["content"]:
            return seq
        return Altered(checked_message(message | {"content": content}), "rewritten", seq)

    def _calls(self, tools: list[Json] | None) -> list[LoggedCall] | None:
        last = self._steps[-1][1] if self._steps else self._first_window
        if self._is_window_known and self._window is not last:
            self.notes.left_out("compactions after the last reply")
        if last is self._first_window:
            return None
        self.notes.warn(
            "The agent compacted its history. Every original message is kept, and the observed "
            "steps have what the log says that the agent still held."
        )
        windows = {id(window): window for _, window, _ in self._steps}
        if any(UNREADABLE_SUMMARY in window for window in windows.values()):
            self.notes.warn(
                "A summary is encrypted or missing in the log. A mark stands for it, so what "
                "seems lost there may have been in it."
            )
        return [
            LoggedCall(seq, tuple(window[:size]), tools, self._report_of(seq))
            for seq, window, size in self._steps
        ]

    def _report_of(self, seq: int) -> Json:
        usage = self._usage.get(seq, ReportedUsage())
        return without_none(**{key: getattr(usage, key) for key in _REPORTED})

    def _note_what_lacks(self, tools: list[Json] | None) -> None:
        lacks = [] if self._messages[0]["role"] == "system" else ["the system prompt"]
        lacks += [] if tools else ["the tool definitions"]
        if lacks:
            verb = "was" if tools else "were"
            self.notes.warn(f"{self._name} lacks {' and '.join(lacks)} that {verb} sent.")


@contextmanager
def skipping_faults(notes: Notes) -> Iterator[None]:
    """Let a reader assume an entry's shape, and leave the entry out with a note if it errs."""
    try:
        with shaped_as("", "an entry"):
            yield
    except InvalidInput:
        notes.left_out(UNREADABLE)


def objects_in(records: Iterable[Record], notes: Notes) -> Iterator[Record]:
    """Yield the records that are JSON objects, and leave out the others with a note."""
    for record in records:
        if isinstance(record.value, dict):
            yield record
        else:
            notes.left_out(UNREADABLE)


def entries_in(listed: Any, place: str, notes: Notes) -> list[Record]:
    """Return the objects of a list inside a record, each with its place."""
    items = listed if isinstance(listed, list) else []
    numbered = (Record(f"{place}, entry {n}", item) for n, item in enumerate(items, 1))
    return list(objects_in(numbered, notes))


def object_at(value: Any, *keys: str) -> Json:
    """Return the object under these keys, one inside the other; an empty one if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def leave_out_kind(kind: Any, notes: Notes, what: str = "entries of the type") -> None:
    notes.left_out(f"{what} {excerpt(str(kind), 40)!r}")


def summary(content: Content, role: str = "user") -> Altered:
    """Make the message in which an agent sends its summary."""
    if not content:
        return UNREADABLE_SUMMARY
    return Altered(checked_message({"role": role, "content": content}), "summary")


def subagent_title(name: Any) -> str:
    return f"Subagent {as_id(name) or ''}".strip()


def time_of(value: Any) -> int | None:
    """Parse a time. An ambiguous date, which no agent writes, is none."""
    try:
        return micros(value)
    except InvalidInput:
        return None


def _seq_of(sent: Sent) -> int | None:
    return sent if isinstance(sent, int) else sent.seq


def _identity(message: Json) -> Hashable:
    """Return what a message has in common with its copy, which may lack reasoning or be masked."""
    if ids := message.get("tool_call_id") or [x["id"] for x in message.get("tool_calls", ())]:
        return message["role"], str(ids)
    # A reply's copy may be in other pieces, which are joined by line breaks.
    return message["role"], "".join(as_text(message["content"]).split())
