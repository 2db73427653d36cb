"""`Profile`: how a person reads and edits a profile."""

from collections.abc import Callable
from dataclasses import dataclass

from memory_core.engine.profiles.records import Item, StoredProfile
from memory_core.engine.profiles.store import ProfileStore, new_item_id
from memory_core.engine.profiles.view import ProfileView
from memory_core.errors import InvalidInput

_MOST_CHARACTERS = 500


@dataclass(frozen=True)
class ProfileLine:
    id: str
    text: str
    conversation: str | None
    """The id of the one that it came from. None, like `seq` and `turn`, if it was added."""
    seq: int | None
    turn: int | None
    edited: bool
    """True if a person wrote these words."""


class Profile:
    """An owner's profile, from `Memory.profile`. Every call sees the store as it stands."""

    def __init__(self, profiles: ProfileStore, owner: str) -> None:
        self._profiles = profiles
        self.owner = owner

    def lines(self) -> list[ProfileLine]:
        """List the lines, oldest first, without those that a later one repeats or replaces."""
        view = self._profiles.view(self.owner)
        return [_line(item, view.texts[item.id]) for item in view.standing()]

    def add(self, text: str) -> ProfileLine:
        """Add a line of your own. Such lines are sent first, and never give way to others."""
        item = Item(new_item_id(), None, (_checked(text),))
        self._profiles.change(
            self.owner, lambda view: view.stored._replace(items=(*view.stored.items, item))
        )
        return _line(item, item.typed[-1])

    def edit(self, id: str, text: str) -> None:
        """Reword a line. It still goes when the conversation that it came from is deleted.

        Words typed earlier are erased, unless a past step sent them.
        """
        wording = _checked(text)
        self._replace(id, lambda item: item._replace(typed=(*item.typed, wording)))

    def remove(self, id: str) -> None:
        """Erase a line, in past steps too. The message that it came from stays."""
        self._replace(id, lambda _: None)

    def erase(self) -> None:
        """Erase every line, in past steps too. Only what is said from now on starts a new one."""
        self._profiles.erase(self.owner)

    def __repr__(self) -> str:
        return f"Profile({self.owner!r})"

    def _replace(self, id: str, successor: Callable[[Item], Item | None]) -> None:
        def build(view: ProfileView) -> StoredProfile:
            # The hidden lines go too, or one that this line repeats or replaces would come back.
            standing = view.standing()
            if all(item.id != id for item in standing):
                raise InvalidInput(f"The profile of {self.owner!r} has no line with the id {id!r}.")
            items = [successor(item) if item.id == id else item for item in standing]
            twins = [other for other, text in view.texts.items() if text == view.texts[id]]
            removed = (*view.stored.removed, *(twins if None in items else ()))
            return StoredProfile(tuple(filter(None, items)), removed)

        self._profiles.revise(self.owner, build)


def _line(item: Item, text: str) -> ProfileLine:
    if source := item.source:
        return ProfileLine(
            item.id, text, source.conversation, source.seq, source.turn, bool(item.typed)
        )
    return ProfileLine(item.id, text, None, None, None, True)


def _checked(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InvalidInput(f"A profile's line must be some text, not {text!r}.")
    if len(line := " ".join(text.split())) > _MOST_CHARACTERS:
        raise InvalidInput(
            f"A profile's line may have {_MOST_CHARACTERS} characters, and this has {len(line):,}."
        )
    return line
