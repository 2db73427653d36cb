"""`lru`: a message stays fresh for as long as the conversation keeps mentioning it."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from memory_core.edits import texts_of
from memory_core.messages import Message, data_of
from memory_core.policies.agents import is_output
from memory_core.policies.decisions import Evict
from memory_core.policies.evicting import Evicting
from memory_core.policies.mentions import names_in
from memory_core.policies.parts import Part, finest
from memory_core.policies.window import Window
from memory_core.text.words import phrases

_SEQ = attrgetter("seq")


@dataclass(frozen=True)
class LeastRecentlyUsed(Evicting):
    name = "lru"
    title = "Least recently mentioned"
    description = (
        "Evicts the turn or round whose words and names have gone longest without a mention by "
        "the user or the model. Among equals, the oldest goes."
    )

    tells_observations = True

    def choose(self, candidates: Sequence[Part], window: Window) -> list[Evict]:
        terms = window.derived(window.held, lambda message: _terms_of(message, window))
        sources: dict[str, int] = {}
        uses: dict[int, Message] = {}
        for message in window.held:
            # A mention counts for the oldest holder alone, or every echo would stay fresh too.
            mentioned = {sources.setdefault(term, message.seq) for term in terms[message.seq]}
            if message.kind != "system" and not is_output(window, message):
                uses.update(dict.fromkeys(mentioned, message))

        def last_use(part: Part) -> Message:
            return max([uses.get(message.seq, message) for message in part.messages], key=_SEQ)

        by_use = sorted(((last_use(p), p) for p in finest(candidates)), key=lambda x: x[0].seq)
        return [Evict(part, why=_why(part, use, window)) for use, part in by_use]


def _terms_of(message: Message, window: Window) -> frozenset[str]:
    """Find a message's names, and the words too of what a person says or is answered."""
    text = "\n".join(texts_of(data_of(message)))
    is_talk = message.is_bare and not is_output(window, message) and "```" not in text
    words = (word for phrase in phrases(text) for word in phrase) if is_talk else ()
    return frozenset((*names_in(text), *words))


def _why(part: Part, use: Message, window: Window) -> str:
    if use is part.messages[-1]:
        return "nothing has mentioned it since it came"
    return f"nothing has mentioned it since {window.when(use)}"
