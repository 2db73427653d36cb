"""Text heuristics that guess how an application made a message: wrapped, cut, or summarised."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from memory_core.blocks import parts_of
from memory_core.edits import MASK
from memory_core.transcripts.call_logs.call import Call, LoggedMessage
from memory_core.transcripts.call_logs.rebuild.history import Entry, Step

Addition = Literal["summary", "context"]

_SUMMARY = re.compile(
    r"summary (of (the |our |this )?(earlier |previous |prior |past )?"
    r"(conversation|chat|dialog|discussion|messages)|so far)"
    r"|(conversation|chat|previous|running) summary|^\W{0,4}summary\W{0,3}[:>\]\n]"
    r"|^\W{0,4}(previously|earlier in (the|this) conversation)\W{0,3}:|(对话|历史)(摘要|总结)",
    re.IGNORECASE | re.MULTILINE,
)
_CONTEXT = re.compile(
    r"^\W{0,4}((retrieved|relevant|additional|reference) )?"
    r"(context|documents?|sources?|passages|articles|search results|knowledge|memories)"
    r"\W{0,3}[:>\]\n]|(following|this) (\w+ ){0,2}(context|information|documents)[^\n]{0,80}:"
    r"|context information is below|^\[(context for|recalled from|profile of) "
    r"|参考资料|已知信息|上下文[:\uff1a]",
    re.IGNORECASE | re.MULTILINE,
)
_ASKS_FOR_SUMMARY = re.compile(
    r"summari[sz]e|\b(write|create|generate|produce|update|extend|keep|maintain)\b.{0,60}\bsummary"
    r"|总结|摘要",
    re.IGNORECASE,
)
_ASKS_FOR_TITLE = re.compile(
    r"\b(write|create|generate|produce|give|make|suggest)\b.{0,60}\b(title|tags|follow-up)"
    r"|\btitle (for|this)\b|standalone question|标题",
    re.IGNORECASE,
)
_TRUNCATION_MARK = re.compile(r"\s*(\.\.\.|…|\[[^\[\]]{0,60}\]|\.\.\. ?\[[^\[\]]{0,60}\])$")
# Instructions stand at one end of a message, and a long document may say anything between.
_ENDS = 400
_DISTINCTIVE_LENGTH, _SHORTEST_QUOTE = 20, 10

Sentences = tuple[str, ...]
"""A text's sentences, each with the space before it, so that joined they are the text."""

_SENTENCE = re.compile(r"(?=[\s\S])\s*(?:[^\n.!?。\uff01\uff1f]+|[.!?](?!\s))*[.!?。\uff01\uff1f]?")


# Values and words long enough to mean something; in Chinese, each pair of characters.
_WORD = re.compile(r"[^\W㐀-鿿]+(?:-\d[^\W㐀-鿿]*)*")
_SHORTEST_WORD = 4
_PAIR = re.compile(r"(?=([㐀-鿿]{2}))")
# A clock repeats a year or a date by chance.
_VALUE = re.compile(r"(?!(?:19|20)\d\d(?:-|$)).*\d")
_FEWEST_WORDS = 3


def labelled_as(text: str) -> Addition | None:
    """Tell from a label, such as "Summary so far:", whether text is a summary or context."""
    if _SUMMARY.search(text):
        return "summary"
    return "context" if _CONTEXT.search(text) else None


def addition_kind(message: LoggedMessage) -> Addition | None:
    """Return the kind of addition that a message's opening words declare it to be, if any."""
    return labelled_as(message.text[:120])


def is_placeholder(message: LoggedMessage) -> bool:
    """Tell whether a message is only a mark such as "[redacted]"."""
    return bool(_TRUNCATION_MARK.fullmatch(message.text)) and not addition_kind(message)


def wrapping_of(outer: str, inner: str) -> tuple[str, str] | None:
    """Return the text before and after `inner`, if a template may have put it into `outer`."""
    if not inner or len(inner) >= len(outer):
        return None
    for start in (0 if outer.startswith(inner) else -1, outer.rfind(inner), outer.find(inner)):
        before, after = outer[:start], outer[start + len(inner) :]
        opens = not before or before[-1] in "\n\"'>]\uff1a" or before.endswith((": ", "] "))
        if start >= 0 and opens and (not after or after.lstrip(" ")[:1] in "\n\"'<[("):
            return before, after
    return None


def without_blocks(text: str) -> str:
    """Return a message's own words, without any of Memory Lab's marked blocks."""
    return "".join(part for kind, part in parts_of(text) if not kind).strip()


def may_be_same(held: LoggedMessage, sent: LoggedMessage) -> bool:
    """Tell whether one message could be the other: wrapped in more text, masked or cut."""
    if held.key == sent.key:
        return True
    if held.kind != sent.kind:
        return False
    if held.ids and held.ids == sent.ids:
        return True
    short, long = sorted((held.text, sent.text), key=len)
    if not short:
        return False
    if held.kind == "tool" and sent.text == MASK:
        return not (held.ids and sent.ids)
    kept = short[:-80] + _TRUNCATION_MARK.sub("", short[-80:])
    is_truncated = len(kept) >= _SHORTEST_QUOTE and _is_truncated(long, kept, short)
    if is_truncated or wrapping_of(long, short):
        return True
    last_lines = short.rpartition("\n")[2], long.rpartition("\n")[2]
    return held.kind == "user" and last_lines[0] == last_lines[1]


def common_prefix(one: str, other: str) -> str:
    pairs = enumerate(zip(one, other, strict=False))
    return one[: next((at for at, (a, b) in pairs if a != b), len(other))]


def same_instructions(one: LoggedMessage | None, other: LoggedMessage | None) -> bool:
    """Tell whether two system messages are one assistant's, whatever each has added to it."""
    if one is None or other is None:
        return one is other
    if one.key == other.key or one.text in other.text or other.text in one.text:
        return True
    shared = common_prefix(one.text, other.text)
    return "\n" in shared or 2 * len(shared) > min(len(one.text), len(other.text))


def instructions_of(call: Call) -> LoggedMessage | None:
    """Return a call's first system message, unless it is labelled as a summary or context."""
    first = next((message for message in call.prompt if message.kind == "system"), None)
    if first is None:
        return None
    # Short instructions may be followed at once by "Context:".
    opening = "".join(sentences(first.text[:40])[:1])
    return None if labelled_as(first.text[: min(40, len(opening) + 1)]) else first


def asks_for_summary(call: Call) -> bool:
    return bool(_ASKS_FOR_SUMMARY.search(_request_ends(call)))


def is_side_task(call: Call) -> bool:
    """Tell whether a call asks for a summary, title or the like about a conversation."""
    request = _request_ends(call)
    return bool(_ASKS_FOR_SUMMARY.search(request) or _ASKS_FOR_TITLE.search(request))


def quotes(text: str, message: LoggedMessage | None) -> bool:
    """Tell whether `text` holds all of a message that is too long to occur by chance."""
    return message is not None and len(message.text) >= _SHORTEST_QUOTE and message.text in text


def sentences(text: str) -> Sentences:
    """Split text into sentences, losing no character. A line break ends a sentence too."""
    return tuple(_SENTENCE.findall(text))


def added_to(base: str, text: str) -> str | None:
    """Return what `text` adds to `base`, even in its middle; None if it lacks some of `base`."""
    if base in text:
        return text.replace(base, "\n", 1)
    wanted = [each.strip() for each in reversed(sentences(base))]
    added = []
    for sentence in sentences(text):
        if wanted and sentence.strip() == wanted[-1]:
            wanted.pop()
        else:
            added.append(sentence)
    return None if wanted else "".join(added)


def aligned_columns(forms: Sequence[Sentences]) -> list[list[Sentences]]:
    """Diff several texts by sentence, into columns that all share and columns that differ."""
    keys = [[each.strip() for each in form] for form in forms]
    head = _common_length(keys)
    tail = _common_length([form[head:][::-1] for form in keys])
    middles = [form[head : len(form) - tail] for form in keys]
    once = set.intersection(*({k for k, n in Counter(form).items() if n == 1} for form in middles))
    places = [{key: at for at, key in enumerate(form, head)} for form in middles]
    cuts = [[0, head] for _ in forms]
    for key in middles[0]:
        if key in once and all(at[key] >= cut[-1] for at, cut in zip(places, cuts, strict=True)):
            for at, cut in zip(places, cuts, strict=True):
                cut += [at[key], at[key] + 1]
    for form, cut in zip(forms, cuts, strict=True):
        cut += [len(form) - tail, len(form)]
    return [
        [form[cut[at] : cut[at + 1]] for form, cut in zip(forms, cuts, strict=True)]
        for at in range(len(cuts[0]) - 1)
    ]


class WordIndex:
    """Detects a summary: added text that repeats the words of messages that are no longer sent.

    It is an inverted index of a thread's words, which catches up as the thread grows.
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


def _is_truncated(whole: str, kept: str, sent: str) -> bool:
    if kept == sent and len(kept) < _DISTINCTIVE_LENGTH:
        return False
    return whole.startswith(kept) or whole.endswith(kept)


def _request_ends(call: Call) -> str:
    ends = [message.text for message in (*call.prompt[:1], *call.prompt[-1:])]
    return "\n".join(f"{text[:_ENDS]}\n{text[-_ENDS:]}" for text in ends)


def _common_length(forms: list[list[str]]) -> int:
    rows = enumerate(zip(*forms, strict=False))
    return next((at for at, row in rows if len(set(row)) > 1), min(map(len, forms)))


def _words(text: str) -> set[str]:
    words = {word for word in set(_WORD.findall(text.lower())) if len(word) >= _SHORTEST_WORD}
    return words if text.isascii() else words.union(_PAIR.findall(text))
