"""What `summary`, `recall` and `hybrid` share: a window that leaves room for more than itself."""

from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from memory_core.errors import InvalidInput
from memory_core.messages import Message
from memory_core.policies.parameters import Flag, Share, parameter, parameters_of, with_default
from memory_core.policies.parts import Part, Parts
from memory_core.policies.sliding_window import SlidingWindow
from memory_core.policies.window import Window

_BUDGET_WITHOUT_LIMIT = 2000
_MOST_SHARED = 0.95
# A long turn before the newest may borrow the rest, since a follow-up needs it more.
_RECALL_NEVER_LENT = 1 / 3

_SOMETHING_LEFT = "something_left"


class Rooms(NamedTuple):
    """Tokens set aside beside the window."""

    profile: int
    summary: int
    recall: int


@dataclass(frozen=True)
class ExtendedWindow(SlidingWindow):
    """Decides what leaves and how the budget is shared. The engine fills the rooms."""

    evict_to: float = with_default(SlidingWindow, "evict_to", 0.75)
    profile: bool = parameter(
        Flag(),
        "Profile",
        "Send what the conversation's owner said in their other conversations.",
        default=False,
    )
    profile_share: float = parameter(
        Share(),
        "Profile's share",
        "The most of the budget that the profile takes.",
        default=0.15,
        phrase="profile up to {}",
        needs=("profile", True),
    )

    def __post_init__(self) -> None:
        described = parameters_of(self)
        for key, each in described.items():
            if each.needs and getattr(self, key) != each.default:
                other, value = each.needs
                if getattr(self, other) != value:
                    setting = f"{other}={described[other].kind.write(value)}"
                    raise InvalidInput(f"In the policy {self.name}, {key} needs {setting}.")
        if (shared := round(sum(self._shares()), 6)) > _MOST_SHARED:
            keys = [key for key in described if key.endswith("_share")]
            named = " and ".join(key for key in keys if self.profile or key != "profile_share")
            raise InvalidInput(
                f"In the policy {self.name}, {named} would take {shared:.0%} of the budget; keep "
                f"to {_MOST_SHARED:.0%}, so that the window has some."
            )

    def rooms(self, window: Window, reserved: int) -> Rooms:
        """Shares of what the instructions and `reserved` tokens leave of the limit."""
        budget = _BUDGET_WITHOUT_LIMIT
        if self.max_tokens:
            budget = max(self.max_tokens - reserved - _instruction_tokens(window), 0)
        return Rooms(*(int(share * budget) for share in self._shares()))

    def _shares(self) -> tuple[float, float, float]:
        summary, recall = getattr(self, "summary_share", 0), getattr(self, "recall_share", 0)
        return self.profile_share * self.profile, summary, recall

    def _evict(self, window: Window, part: Part, reason: str, *numbers: int) -> list[Message]:
        gone = super()._evict(window, part, reason, *numbers)
        window.departed += [message.whole or message for message in gone]
        window.notes[_SOMETHING_LEFT] = 1
        return gone

    def _is_full(self, window: Window) -> bool:
        if self.max_tokens and window.tokens + sum(self._beside(window)) > self.max_tokens:
            return True
        return super()._is_full(window)

    def _slide(self, window: Window) -> bool:
        return False  # How much must leave depends on the rooms.

    def _make_room(self, window: Window) -> None:
        if self.max_tokens:
            self._make_room_for_sections(window, self.max_tokens)
        super()._make_room(window)

    def _beside(self, window: Window) -> tuple[int, int]:
        """Return the tokens that are sent beside the window, and those kept free for recall."""
        rooms = self.rooms(window, window.reserved)
        profile = min(window.profile_tokens, rooms.profile)
        sent = window.reserved + profile + min(window.summary_tokens, rooms.summary)
        # Until something has left there is nothing to recall, and the window has that room too.
        return sent, rooms.recall if _SOMETHING_LEFT in window.notes else 0

    def _make_room_for_sections(self, window: Window, limit: int) -> None:
        """Only earlier turns give way. Against the current one, it is the rooms that shrink."""
        beside, kept_free = self._beside(window)
        needed = window.tokens + beside + kept_free
        if needed <= limit:
            return
        rooms = self.rooms(window, window.reserved)
        fixed = window.reserved + _instruction_tokens(window)
        profile = min(window.profile_tokens, rooms.profile)
        for_turns = max(limit - fixed - profile - rooms.summary - rooms.recall, 0)
        target = fixed + int(for_turns * self.evict_to)
        reason, number = ("recall_room", kept_free) if kept_free else ("make_room", target)
        numbers = (needed, limit, number)

        parts = Parts(window, self.keep_first)
        previous = parts.previous_turn()
        older = takewhile(lambda part: part.turn != previous, parts.earlier())
        self._evict_while(window, older, lambda tokens, _: tokens > target, reason, numbers)
        with_loan = limit - beside + window.reserved - rooms.recall * _RECALL_NEVER_LENT
        rest, most = Parts(window, self.keep_first).earlier(), max(target, with_loan)
        self._evict_while(window, rest, lambda tokens, _: tokens > most, reason, numbers)


def _instruction_tokens(window: Window) -> int:
    return sum([message.tokens for message in window.instructions.values()])
