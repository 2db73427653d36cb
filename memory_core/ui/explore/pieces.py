"""Work out and cache what Explore shows, as pieces of JSON that the browser puts together.

The plan says which rows there are. The history, each row and each budget of the curves follow as
they are ready. Only the page's own run works on them, so a newer run drops what is half done.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.explore.exploration import Exploration
from memory_core.analysis.replay import Tick
from memory_core.analysis.timeline import Timeline
from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.json_data import Json
from memory_core.policies.budgets import takes_budget
from memory_core.policies.spec import in_words, parse_spec
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.session import current_auth
from memory_core.ui.common.styles import INK, POLICY_STYLES
from memory_core.ui.common.widgets import counting_up, stoppable
from memory_core.ui.explore.address import RowChoice, at_budget
from memory_core.ui.sources import History

_READING = "Finding what each step needs"
_NO_EMBEDDER = "It needs the embedder; see above."
# Every run sends the messages' text again. Beyond this much, the longest are cut.
_MOST_CHARACTERS = 4_000_000
_LEAST_OF_A_MESSAGE = 400

_explorations = TenantCache[Exploration]("explorations", 6, holds_conversations=True)
_json = TenantCache[str]("explore_json", 128 * 1024 * 1024, len, holds_conversations=True)
_misses = TenantCache[int]("explore_misses", 10_000, holds_conversations=True)


class Piece(NamedTuple):
    id: str
    """Pieces with the same id are the same, except for the plan."""
    json: str


def load(history: History) -> Exploration:
    """Prepare a source, with a progress bar if that is slow."""

    def prepare() -> Exploration:
        with stoppable(history.source) as progress:
            past = history.recorded(lambda: progress(0, _READING))
            script = history.script(past)
            tick = counting_up(progress, 2 * len(script.counted), _READING)
            conversation = PreparedConversation("", "", script, past, tick)
            if not conversation.keep_all.steps:
                is_unknown = past is not None and not past.state.entries
                fact = "No such conversation is stored" if is_unknown else "It has no reply yet"
                raise InvalidInput(f"{fact}, so there is no step to explore. Choose another.")
            return Exploration(conversation, history.embedder)

    return _explorations.get_or_make(history.key, prepare, is_public=history.is_public)


class Pieces:
    """Makes the pieces of one conversation. `tick` is called during the work, and may raise."""

    def __init__(
        self, history: History, exploration: Exploration, may_embed: bool, tick: Tick
    ) -> None:
        self._history, self._exploration = history, exploration
        self._may_embed, self._tick = may_embed, tick

    def plan(self, rows: Sequence[RowChoice], budget: int, **more: object) -> Piece:
        plan = {
            "history": self._id("history"),
            "budget": budget,
            "budgets": self._exploration.curve_budgets,
            "rows": list(map(self._heading, rows)),
            **more,
        }
        return Piece("plan", json.dumps(plan))

    def history(self) -> Piece:
        id = self._id("history")
        return Piece(id, _json.get_or_make(id, self._outline, is_public=self._history.is_public))

    def row(self, row: RowChoice, *, only_if_ready: bool = False) -> Piece | None:
        """Return a row, or the sentence that says why its policy cannot run."""
        id, is_public = self._row_id(row.spec), self._history.is_public
        if not self._may_run(row.spec):
            return Piece(id, json.dumps({"error": _NO_EMBEDDER}))
        if only_if_ready:
            ready = _json.get(id, is_public=is_public)
            return Piece(id, ready) if ready else None
        try:
            return Piece(
                id, _json.get_or_make(id, partial(self._row, row.spec), is_public=is_public)
            )
        except MemoryCoreError as error:
            sentence = redact_error(error, current_auth().guest)
            return Piece(id, json.dumps({"error": sentence}))

    def curves(self, rows: Sequence[RowChoice], *, only_if_ready: bool = False) -> Iterator[Piece]:
        """Yield the points that are known already, and then those of one more budget at a time."""
        policies = dict.fromkeys(row.policy for row in rows if takes_budget(row.policy))
        runnable = list(filter(self._may_run, policies))
        known, waiting = list[tuple[str, int, int | None]](), dict[int, list[str]]()
        for budget in self._exploration.curve_budgets:
            for policy in runnable:
                key = self._id(at_budget(policy, budget))
                misses = _misses.get(key, is_public=self._history.is_public)
                if misses is None:
                    waiting.setdefault(budget, []).append(policy)
                else:
                    known.append((self._id(policy), budget, misses))
        yield _points(known)
        for budget, missing in () if only_if_ready else waiting.items():
            yield _points([(self._id(p), budget, self._point(p, budget)) for p in missing])

    def timelines(self, rows: Sequence[RowChoice]) -> dict[str, Timeline]:
        """Replay the rows that can run, for their whole prompts. Return them by title."""
        found, size = {}, len(self._exploration.conversation)
        with stoppable((self._history.key, tuple(rows))) as progress:
            tick = counting_up(progress, size * len(rows), "Making each row's prompt")
            for row in filter(lambda row: self._may_run(row.spec), rows):
                with suppress(MemoryCoreError):  # Its row says why.
                    found[row.title] = Timeline(self._exploration.past(row.spec, tick))
        return found

    def _point(self, policy: str, budget: int) -> int | None:
        """Count a policy's misses at one budget. None if it cannot run there."""
        try:
            spec = at_budget(policy, budget)
            count = partial(self._exploration.misses, spec, self._tick)
            return _misses.get_or_make(self._id(spec), count, is_public=self._history.is_public)
        except MemoryCoreError:
            return None

    def _may_run(self, spec: str) -> bool:
        return self._may_embed or not parse_spec(spec).needs_embedder

    def _heading(self, row: RowChoice) -> Json:
        policy = parse_spec(row.policy)
        colour, symbol = (INK, "star") if row.number is None else POLICY_STYLES[row.number]
        notes = in_words(row.policy).split(" · ")[1:]
        if row.number is None:
            notes = ["as recorded"]
        elif not takes_budget(row.policy):
            notes.append("ignores the budget")
        elif policy.needs_future:
            notes.append("knows the future")
        return {
            "id": self._row_id(row.spec),
            "curve": self._id(row.policy),
            "has_curve": takes_budget(row.policy) and self._may_run(row.spec),
            "number": row.number,
            "title": row.title,
            "about": " · ".join(notes),
            "hint": f"{row.spec}\n{policy.description}",
            "colour": colour,
            "symbol": symbol,
        }

    def _outline(self) -> str:
        outline = self._exploration.outline
        most = _longest_kept([len(message.text) for message in outline.messages])
        messages = [
            {**each._asdict(), "text": printable(each.text[:most]), "is_cut": len(each.text) > most}
            for each in outline.messages
        ]
        return json.dumps(
            {"messages": messages, "steps": _plain(outline.steps), "task": outline.task}
        )

    def _row(self, spec: str) -> str:
        return json.dumps(_plain(self._exploration.row(spec, self._tick)))

    def _row_id(self, spec: str) -> str:
        return self._id(f"row {spec} {self._may_run(spec)}")

    def _id(self, name: str) -> str:
        return hashlib.sha256(ascii((self._history.key, name)).encode()).hexdigest()[:24]


def _points(points: Sequence[tuple[str, int, int | None]]) -> Piece:
    text = json.dumps(points)
    return Piece(f"points {hashlib.sha256(text.encode()).hexdigest()[:24]}", text)


def _longest_kept(lengths: Sequence[int]) -> int:
    """Return the greatest length to which texts can be cut and come to `_MOST_CHARACTERS`."""
    room = _MOST_CHARACTERS
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return max(share, _LEAST_OF_A_MESSAGE)
        room -= length
    return max(lengths)


def _plain(value: object) -> object:
    """Turn named tuples into dicts, at any depth. JSON would make lists of them."""
    if hasattr(value, "_asdict"):
        return {name: _plain(item) for name, item in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
