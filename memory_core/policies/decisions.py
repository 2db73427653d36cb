"""What a policy's `choose` may answer, and how an answer is checked and put into words."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from inspect import signature
from numbers import Real

from memory_core.errors import InvalidInput
from memory_core.messages import Message, excerpt
from memory_core.policies.parts import Candidates, Part
from memory_core.policies.shortening import Line, Rank


@dataclass(frozen=True)
class Evict:
    """What `choose` returns to evict a part and say why it was this one."""

    part: Part
    _: KW_ONLY
    why: str = ""
    """A clause for the explanation, such as "nothing has mentioned it since turn 4"."""
    score: float | None = None

    def __post_init__(self) -> None:
        _check_number(self.score or 0, "A score")


@dataclass(frozen=True)
class Shorten:
    """What `choose` returns to have a candidate's message cut down to `tokens`.

    Whole lines stay, word for word, and each gap is marked. If the message cannot be made any
    shorter, its part is evicted instead.
    """

    message: Message
    tokens: int = 0
    _: KW_ONLY
    keep: Sequence[Line] | None = None
    """In place of `tokens`, the very lines that stay, from among `Window.lines`."""
    rank: Rank | None = None
    """Gives each line's worth. Without it, the message's start and end stay."""
    why: str = ""
    score: float | None = None

    def __post_init__(self) -> None:
        _check_number(self.tokens, "The tokens to shorten to")
        try:
            if self.rank and hasattr(self.rank, "__code__"):
                signature(self.rank).bind("a line")
        except TypeError:
            raise InvalidInput("rank must take one argument, a line's text.") from None
        _check_number(self.score or 0, "A score")


Decision = Part | Evict | Shorten


def part_for(decision: object, candidates: Candidates) -> Part | None:
    """Find the candidate that a decision is about, or return None if it is about none."""
    if isinstance(decision, Shorten) and isinstance(decision.message, Message):
        return candidates.find(decision.message, narrowest=True)
    part = decision.part if isinstance(decision, Evict) else decision
    return candidates.find(part.messages[0], narrowest=False) if isinstance(part, Part) else None


def reason_in_words(decision: Evict | Shorten) -> str:
    """Put a decision's own clause and its score into words."""
    why = str(decision.why).strip().rstrip(".")
    if decision.score is None:
        return why
    value = float(decision.score)
    score = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{why} (score {score})" if why else f"its score was {score}"


def decision_in_words(refused: object) -> str:
    if isinstance(refused, Shorten) and isinstance(refused.message, Message):
        return f"to shorten message {refused.message.seq}, which is in no candidate"
    return excerpt(repr(refused), 80)


def _check_number(value: object, what: str) -> None:
    if not isinstance(value, (int, float, Real)):  # The abstract class is slow to ask.
        raise InvalidInput(f"{what} must be a number, not {value!r}.")
