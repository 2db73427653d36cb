"""Detect a summary: added text that repeats the words of messages that are no longer sent."""

import re
from collections.abc import Callable

from memory_core.transcripts.call_logs.call import LoggedMessage
from memory_core.transcripts.call_logs.rebuild.history import Entry, Step

# Values and words long enough to mean something; in Chinese, each pair of characters.
_WORD = re.compile(r"[^\W㐀-鿿]+(?:-\d[^\W㐀-鿿]*)*")
_SHORTEST_WORD = 4
_PAIR = re.compile(r"(?=([㐀-鿿]{2}))")
# A clock repeats a year or a date by chance.
_VALUE = re.compile(r"(?!(?:19|20)\d\d(?:-|$)).*\d")
_FEWEST_WORDS = 3


class WordIndex:
    """An inverted index of a thread's words, which catches up as the thread grows.

    `form_of` gives an entry's message, or None for one that is no part of the history.
    """

    def __init__(
        self,
        entries: list[Entry],
        steps: list[Step],
        form_of: Callable[[Entry], LoggedMessage | None],
    ) -> None:
        self._entries, self._steps, self._form_of = entries, steps, form_of
        self._holders: dict[str, list[Entry]] = {}
        self._system_words: set[str] = set()
        self._indexed = 0
        """How many steps are indexed."""

    def mentions_unsent(self, text: str, step: Step) -> bool:
        """Tell whether `text` has any word of an earlier message that the step did not send."""
        return bool(self._unsent(_words(text), step))

    def retells_unsent(self, text: str, step: Step) -> bool:
        """Tell whether `text` has a value that only unsent messages have, or mostly their words."""
        words = _words(text)
        unsent = self._unsent(words, step)
        if len(unsent) >= max(_FEWEST_WORDS, len(words) / 2):
            return True
        sent = [entry.message.text.lower() for entry in step.entries if entry and entry.index >= 0]
        return any(_VALUE.match(word) and all(word not in each for each in sent) for word in unsent)

    def _unsent(self, words: set[str], step: Step) -> set[str]:
        if not words:
            return words
        self._index_new_steps()
        sent = set(step.entries)
        return {
            word
            for word in words
            if next((x for x in self._holders.get(word, ()) if x not in sent), step.reply).index
            < step.reply.index
        }

    def _index_new_steps(self) -> None:
        """Index each word's messages, unless a system message had the word first.

        Such a word is from a profile or a retrieved document that the chat went on to quote.
        """
        for at in range(self._indexed, len(self._steps)):
            step, before = self._steps[at], self._steps[at - 1] if at else None
            opening = step.call.prompt[0]
            if opening.kind == "system" and not (before and before.call.prompt[0] is opening):
                self._system_words |= {x for x in _words(opening.text) if x not in self._holders}
            start = before.reply.index + 1 if before else 0
            for entry in self._entries[start : step.reply.index + 1]:
                message = self._form_of(entry)
                for word in _words(message.text) - self._system_words if message else ():
                    self._holders.setdefault(word, []).append(entry)
        self._indexed = len(self._steps)


def _words(text: str) -> set[str]:
    words = {word for word in set(_WORD.findall(text.lower())) if len(word) >= _SHORTEST_WORD}
    return words if text.isascii() else words.union(_PAIR.findall(text))
