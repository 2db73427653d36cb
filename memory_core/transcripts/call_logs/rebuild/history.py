"""A conversation's history and steps during rebuilding, when later prompts may correct them."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

from memory_core.transcripts.call_logs.call import Call, LoggedMessage

# How many equal messages are weighed against each other. It keeps a chat of "ok"s linear.
_REPEATS = 64


@dataclass(eq=False, slots=True)
class Entry:
    """One message of the history. Entries compare by identity, since texts repeat."""

    message: LoggedMessage
    """The form with the fewest additions that has been seen so far."""
    micros: int | None
    index: int = 0
    """Its place in the history; -1 once it has turned out not to belong there."""
    confirmed: bool = False
    """Whether a later turn has shown what the application keeps of it."""


@dataclass(eq=False, slots=True)
class Step:
    """One call, with its prompt aligned to the history."""

    call: Call
    entries: list[Entry | None]
    """The entry for each message of the prompt; None for one that is not in the history."""
    new_from: int
    """The position in the prompt of the first message that no earlier prompt had."""
    reply: Entry
    anchored: bool
    """Whether the prompt holds an earlier reply."""
    attempts: list[Call] = field(default_factory=list)
    """Earlier attempts at the same step."""

    @property
    def added(self) -> list[Entry]:
        """The entries that this step's prompt added to the history."""
        return [entry for entry in self.entries[self.new_from :] if entry]

    @property
    def asks(self) -> bool:
        """Whether its prompt has a new user message."""
        return any(entry.message.kind == "user" for entry in self.added)

    def held(self) -> list[Entry]:
        """Return the application's window as it was once it had the reply."""
        return [each for each in (*self.entries, self.reply) if each and each.index >= 0]


class History:
    """The entries in order, indexed by their messages' keys. It keeps `Entry.index` right."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.corrected: list[Entry] = []
        """Each entry whose message was replaced or which was removed, in order."""
        self._by_key: dict[int, list[Entry]] = {}

    def append(self, message: LoggedMessage, micros: int | None) -> Entry:
        entry = Entry(message, micros)
        self._put(entry)
        return entry

    def remove(self, gone: Iterable[Entry]) -> None:
        """Remove entries, in time proportional to the number that follow them."""
        if unwanted := {entry for entry in gone if entry.index >= 0}:
            self.corrected += unwanted
            for entry in self.cut(min(entry.index for entry in unwanted)):
                if entry not in unwanted:
                    self._put(entry)

    def replace_message(self, entry: Entry, message: LoggedMessage) -> None:
        tail = self.cut(entry.index) if message.key != entry.message.key else []
        entry.message = message
        self.corrected.append(entry)
        for each in tail:
            self._put(each)

    def cut(self, size: int) -> list[Entry]:
        """Truncate the history to `size` entries, and return those removed."""
        tail = self.entries[size:]
        del self.entries[size:]
        for entry in tail:
            self._by_key[entry.message.key].pop()
            entry.index = -1
        return tail

    def has(self, message: LoggedMessage) -> bool:
        """Tell whether any entry has the message's key."""
        return bool(self._by_key.get(message.key))

    def equal_entries(self, message: LoggedMessage, below: int) -> list[Entry]:
        """Return the entries before position `below` with the message's key, nearest first."""
        found = self._by_key.get(message.key, [])
        stop = bisect_left(found, below, key=lambda entry: entry.index)
        return found[max(0, stop - _REPEATS) : stop][::-1]

    def _put(self, entry: Entry) -> None:
        entry.index = len(self.entries)
        self.entries.append(entry)
        self._by_key.setdefault(entry.message.key, []).append(entry)
