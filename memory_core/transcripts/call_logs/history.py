"""The history while it is being rebuilt, when later prompts may still correct it."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

from memory_core.transcripts.call_logs.call import Call, Said

# How many equal messages are weighed against each other. It keeps a chat of "ok"s linear.
_REPEATS = 64


@dataclass(eq=False, slots=True)
class Entry:
    said: Said
    """Its plainest form so far."""
    micros: int | None
    index: int = 0
    """Its place in the history; -1 once it has turned out not to belong there."""
    settled: bool = False
    """Whether a later turn has shown what the application keeps of it."""


@dataclass(eq=False, slots=True)
class Step:
    call: Call
    entries: list[Entry | None]
    """What each message of the prompt stands for."""
    new_from: int
    """Where the messages begin that this prompt was the first to show."""
    reply: Entry
    anchored: bool
    """Whether the prompt holds an earlier reply."""
    rivals: list[Call] = field(default_factory=list)
    """Earlier attempts at the same step."""

    @property
    def added(self) -> list[Entry]:
        return [entry for entry in self.entries[self.new_from :] if entry]

    @property
    def asks(self) -> bool:
        """Whether its prompt has a new user message."""
        return any(entry.said.kind == "user" for entry in self.added)

    def held(self) -> list[Entry]:
        """The application's window once it had the reply."""
        return [each for each in (*self.entries, self.reply) if each and each.index >= 0]


class History:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.corrected: list[Entry] = []
        """Each entry that was restated or removed, in order."""
        self._by_key: dict[int, list[Entry]] = {}

    def append(self, said: Said, micros: int | None) -> Entry:
        entry = Entry(said, micros)
        self._put(entry)
        return entry

    def remove(self, gone: Iterable[Entry]) -> None:
        """It costs as much as the messages that follow them."""
        if unwanted := {entry for entry in gone if entry.index >= 0}:
            self.corrected += unwanted
            for entry in self.cut(min(entry.index for entry in unwanted)):
                if entry not in unwanted:
                    self._put(entry)

    def restate(self, entry: Entry, said: Said) -> None:
        tail = self.cut(entry.index) if said.key != entry.said.key else []
        entry.said = said
        self.corrected.append(entry)
        for each in tail:
            self._put(each)

    def cut(self, size: int) -> list[Entry]:
        tail = self.entries[size:]
        del self.entries[size:]
        for entry in tail:
            self._by_key[entry.said.key].pop()
            entry.index = -1
        return tail

    def equals(self, said: Said, below: int) -> list[Entry]:
        """The entries with its key before the place `below`, nearest first."""
        found = self._by_key.get(said.key, [])
        stop = bisect_left(found, below, key=lambda entry: entry.index)
        return found[max(0, stop - _REPEATS) : stop][::-1]

    def _put(self, entry: Entry) -> None:
        entry.index = len(self.entries)
        self.entries.append(entry)
        self._by_key.setdefault(entry.said.key, []).append(entry)
