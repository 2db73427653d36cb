"""`LineRanking`, the base of the policies that weigh each line, and shorten before they evict."""

from abc import abstractmethod
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from math import inf
from operator import attrgetter, itemgetter, truediv
from typing import NamedTuple

from memory_core.edits import Edit, texts_of
from memory_core.messages import Message, data_of
from memory_core.policies.agents import greetings, is_output
from memory_core.policies.decisions import Evict, Shorten
from memory_core.policies.evicting import Evicting
from memory_core.policies.mentions import line_key, names_in, odd_lines
from memory_core.policies.parts import Part, Parts, finest
from memory_core.policies.shortening import Line, lines_of
from memory_core.policies.window import Window

_MARK_TOKENS = 8
# A smaller saving is not worth a changed message.
_LEAST_SAVING = 0.1
# More cuts are planned than are needed, since marks and overheads eat into each.
_PLANNED_SURPLUS = 1.3

Names = frozenset[str]


class Cut(NamedTuple):
    """A decision that could be made, and its cost."""

    loss: float
    """The worth that it loses for each token that it saves."""
    decision: Evict | Shorten


class Lines(NamedTuple):
    """What a held message still has, line by line."""

    lines: list[Line]
    names: list[Names]
    keys: list[str]
    """Each line's `line_key`."""
    costs: list[float]
    """In tokens, estimated from the line's length."""
    rest_names: Names
    """Those in texts too short to shorten, such as a call's path."""
    all_names: Names
    original_names: Names
    """Including those that shortening has taken out."""
    terms: Names
    """`all_names` and `keys` together."""
    odd: set[str]
    """The keys of the lines that stand out from a log."""


class Worth(NamedTuple):
    """What a message is worth keeping, in any unit."""

    lines: list[float]
    rest: float
    """Of all that goes only with its part."""
    why: str
    """The explanation's clause, should it be evicted."""

    @property
    def total(self) -> float:
        return sum(self.lines) + self.rest


@dataclass(frozen=True)
class LineRanking(Evicting):
    """Keeps the lines that are worth most for their tokens, as a subclass weighs them.

    It finds the one price for a token at which the window would shrink enough. Each message keeps
    the runs of lines that are worth that price and the marks between them, and a part that is not
    worth its overhead is evicted. The cheapest of those cuts are made first.
    """

    offers_kept_rounds = True
    tells_observations = True
    why_shortened = ""

    evict_to: float = 0.8
    keep_first: int = 1
    shorten_oversize: bool = True

    @abstractmethod
    def weigh(
        self, messages: Sequence[Message], held: Mapping[int, Lines], window: Window
    ) -> dict[int, Worth]:
        """Give the worth of each of these messages, by seq. `held` covers the whole window."""

    def names_in(self, text: str) -> Names:
        return names_in(text)

    def choose(self, candidates: Sequence[Part], window: Window) -> list[Evict | Shorten]:
        parts, held = finest(candidates), self._held_lines(window)
        messages = [message for part in parts for message in part.messages]
        worths = self.weigh(messages, held, window)
        planned = window.excess * _PLANNED_SURPLUS
        price = _price(messages, held, worths, planned) if planned else 0
        cuts = [cut for part in parts for cut in self._cuts(part, held, worths, price, window)]
        return [cut.decision for cut in sorted(cuts, key=attrgetter("loss"))]

    def _parts(self, window: Window) -> Parts:
        """Keep the task's turn too, if only a greeting came before it."""
        kept = self.keep_first and max(self.keep_first, greetings(window) + 1)
        return Parts(window, kept, self.offers_kept_rounds)

    def _evicts_batch(self, window: Window) -> bool:
        """After a command, wait for its output. The observation before can then be weighed too."""
        before, newest = window.held[-2:] if window.held[1:] else (None, None)
        is_command = before and newest and (before.kind, newest.kind) == ("user", "assistant")
        return not (before and is_command and is_output(window, before))

    def _held_lines(self, window: Window) -> dict[int, Lines]:
        """Take each held message apart, by seq. Each is read only once, however often it is cut."""
        originals = [message.whole or message for message in window.held]
        divided = window.derived(originals, lambda each: _Divided(each, self.names_in))
        edits = {edit.seq: edit for edit in window.edits}
        return {seq: each.remaining(edits.get(seq)) for seq, each in divided.items()}

    def _cuts(
        self,
        part: Part,
        held: Mapping[int, Lines],
        worths: Mapping[int, Worth],
        price: float,
        window: Window,
    ) -> Iterator[Cut]:
        """Yield what a part gives up at this price: some lines of its messages, or all of it."""
        totals, size = [worths[each.seq].total for each in part.messages], part.tokens
        worth = whole = sum(totals)
        tokens = float(size)
        shortenings: list[Cut] = []
        for message in part.messages:
            own, values = held[message.seq], worths[message.seq].lines
            gains = [value - price * cost for value, cost in zip(values, own.costs, strict=True)]
            if min(gains, default=0) >= 0:
                continue
            stays, gaps = _best_runs(gains, own.lines, price * _MARK_TOKENS)
            saved = sum(own.costs) - sum(compress(own.costs, stays)) - gaps * _MARK_TOKENS
            if saved >= max(_LEAST_SAVING * message.tokens, _MARK_TOKENS):
                lost = sum(values) - sum(compress(values, stays))
                worth, tokens = worth - lost, tokens - saved
                kept = list(compress(own.lines, stays))
                decision = Shorten(message, keep=kept, why=self.why_shortened)
                shortenings.append(Cut(lost / saved, decision))
        why = worths[part.messages[totals.index(max(totals))].seq].why
        in_lines = [sum(held[each.seq].costs) for each in part.messages]
        if not shortenings and 0 < window.excess < max(in_lines) / 2:
            longest = part.messages[in_lines.index(max(in_lines))]
            # Its lines are much alike, but it need not all go for so little.
            ends = Shorten(longest, longest.tokens - window.excess, why="its lines were much alike")
            shortenings.append(Cut(worth / tokens * 0.999, ends))
        first = part.messages[0]
        has_speech = first.kind == "user" and not is_output(window, first)
        shortens_first = shortenings and (has_speech or size > window.excess)
        if worth <= price * tokens and not shortens_first:
            yield Cut(whole / max(size, 1), Evict(part, why=why))
        else:  # What is left of it goes only if the cheaper cuts fall short.
            yield from (*shortenings, Cut(worth / max(tokens, 1), Evict(part, why=why)))


class _Divided:
    """A whole message's lines, and those of them that its latest edit leaves."""

    def __init__(self, message: Message, names_of: Callable[[str], Names]) -> None:
        lines, rest = lines_of(texts_of(data_of(message)), ())
        keys = [line_key(line.text) for line in lines]
        sizes = [len(line.text.strip()) + 4 for line in lines]  # Indentation costs almost nothing.
        share = max(message.tokens, 1) / (sum(sizes) + len(rest) + 20)
        names, rest_names = list(map(names_of, keys)), names_of(rest)
        # Lines near the middle count as a little dearer, so that equal ones do not all go at once.
        middle = len(sizes) / 2
        costs = [
            size * share * (1.05 - 0.1 * abs(at + 0.5 - middle) / middle)
            for at, size in enumerate(sizes)
        ]
        every = rest_names.union(*names)
        terms, odd = every.union(keys), odd_lines(keys)
        self._whole = Lines(lines, names, keys, costs, rest_names, every, every, terms, odd)
        self._latest: tuple[Edit | None, Lines] = None, self._whole

    def remaining(self, edit: Edit | None) -> Lines:
        whole, (known_edit, known) = self._whole, self._latest
        if edit == known_edit:
            return known
        if edit and edit.kind == "mask":
            none = Names()
            return Lines([], [], [], [], none, none, whole.original_names, none, set())
        gaps = [(-1, 0, 0), *(edit.gaps if edit else ())]
        before = (gaps[bisect(gaps, (*line[:2], inf)) - 1] for line in whole.lines)
        stays = [
            (n, stop) <= line[:2] for (n, _, stop), line in zip(before, whole.lines, strict=True)
        ]
        names, keys = list(compress(whole.names, stays)), list(compress(whole.keys, stays))
        all_names = whole.rest_names.union(*names)
        remaining = whole._replace(
            lines=list(compress(whole.lines, stays)),
            names=names,
            keys=keys,
            costs=list(compress(whole.costs, stays)),
            all_names=all_names,
            terms=all_names.union(keys),
        )
        self._latest = edit, remaining
        return remaining


def _price(
    messages: Sequence[Message],
    held: Mapping[int, Lines],
    worths: Mapping[int, Worth],
    tokens: float,
) -> float:
    """Find the worth for a token, below which these messages have so many tokens."""
    rates: list[tuple[float, float]] = []
    for message in messages:
        costs, worth = held[message.seq].costs, worths[message.seq]
        rates += zip(map(truediv, worth.lines, costs), costs, strict=True)
        rates.append((worth.total / max(message.tokens, 1), message.tokens - sum(costs)))
    rates.sort(key=itemgetter(0))
    price = next((rate for rate, cost in rates if (tokens := tokens - cost) <= 0), rates[-1][0])
    return price * 1.001 + 1e-9  # Just above, so that a tie goes.


def _best_runs(
    gains: Sequence[float], lines: Sequence[Line], mark: float
) -> tuple[list[bool], int]:
    """Choose the lines whose gains add up to most, less `mark` for each new gap among them.

    This is Viterbi's algorithm over two states. Return whether each line stays, and the new gaps.
    """
    kept, dropped, end = 0.0, -mark, 0
    steps: list[tuple[bool, bool]] = []
    for gain, line in zip(gains, lines, strict=True):
        opening = mark if line.start == end else 0  # Else it follows a gap that is there already.
        follows_kept, opens_gap = kept >= dropped, kept - opening > dropped
        steps.append((follows_kept, opens_gap))
        kept, dropped = (
            (kept if follows_kept else dropped) + gain,
            kept - opening if opens_gap else dropped,
        )
        end = line.stop
    chosen, stays, gaps = [], kept >= dropped, 0
    for follows_kept, opens_gap in reversed(steps):
        chosen.append(stays)
        gaps += not stays and opens_gap
        stays = follows_kept if stays else opens_gap
    return chosen[::-1], gaps
