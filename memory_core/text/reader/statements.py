"""Split the text of a prompt into statements and questions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from memory_core.blocks import parts_of
from memory_core.json_data import unescaped
from memory_core.messages import text_of
from memory_core.text.reader.normalisation import normalised
from memory_core.text.reader.topics import pattern
from memory_core.text.words import all_terms, is_chinese, sentences

_LONGEST_QUOTE = 300
_SPEAKERS = {
    "user": "user",
    "context": "user",
    "system": "system",
    "developer": "system",
    "summary": "summary",
    "assistant": "assistant",
}

_QUESTION_MARK = re.compile(r"[?？؟][^\w]*$")
_CLAUSE_BREAK = re.compile(
    r"[,;，；]\s*|\s[-–—]+\s|\.{3}|…|(?<=[\u4e00-\u9fff\d])\s+(?=[\u4e00-\u9fff]{2})"
)
# Where a question may begin with no punctuation before it.
_RUN_ON = re.compile(
    r"(?<=\s)(?:wh\w+|wa?h?[aou]ts?|how|do|did|can|could|am|remind|tell)\b", re.IGNORECASE
)
_WH = "(what|which|who|whom|whose|when|where|whereabouts|why|how)"
_VERB = "(is|are|was|were|am|do|does|did|can|could|should|will|would|have|has)"
_RECALL = "(remember|recall|know|forgot|forget|forgotten|wonder|wondering|idea|guess|say|repeat)"
# These open a question wherever they stand.
_ASKS_ANYWHERE = (
    rf"(?!(which|who) {_VERB} (my|our)){_WH}( (?!i |we |my |you |it )\w+){{0,4}}"
    rf"( {_VERB}|'s|(?<=time)s|(?<=old)s)( not)? (i|we|my|our|you)"
    r"|(do|did|can|could) you|(tell|remind) me|(do|did|am) i|i am how old"
)
# These do so only at the start of a clause.
_ASKS_AT_START = (
    rf"({{greeting}}[ ,:!]*)*({_ASKS_ANYWHERE}|who {_VERB} my|{_VERB} (i|my|we|there) (?!.*[.!]$)"
    rf"|{_WH}( (?!i |we )\w+){{0,2}}( {_VERB}|'s)(?!.* (is|was) )(?!.*[.!]$)"
    rf"|(what|where|who|how old|what \w+|which \w+) (i|my) (?!.*((is|was) {{word}}|[.!]$))"
    rf"|((i|you|any|let us see if you|have|can not|do not|want to|need to|would like to|was) )*"
    rf"{_RECALL}"
    rf"( me)? ({_WH}(?=.*\b(i|my|me)\b)|(my|our)( (?!is )[\w']+){{1,3}}(?<!\d)\W*$)"
    r"|what \w+s (me|off my|my)(?!.* (is|was) )(?!.*[.!]$)|any \w+ i (should|need to|can not)"
    r"|(give|show) me my|((read|say)( back)?|confirm|list|spell|state) my"
    r"|my( [\w']+){1,3} (again|is what|was what)\W*$)"
)
_ASKS_IN_CHINESE = (
    # A particle at the end.
    r"(吗|(?<![那这什多])么|[了婚]没|(记得|知道)我.{1,8}不|我的[^,是在]{1,6}呢)\W*$|来着"
    # A question word, except where it means "any" or "a few".
    r"|(?<!没)(?<!没有)什么(?![都也]|的(?<![做干学教卖搞]什么的))|哪(?![都也怕])|谁(?![都也])"
    r"|(?<![好十这前过没])几(?![乎天次句十百千分小]|年(?!级)|个月|个小时)"
    r"|多少|多大|干嘛|(怎么|如何)(称呼|联系|叫|加我|找)|(?<!免)贵[姓庚]|是不是|有没有"
    r"|((?<![不没很好太许差米斤])多[高重久远]了?|是怎么?样的|我(怎么|如何)(?!办)\w{2,3})\W*$"
    # "My name is" left open, or "tell me my name".
    r"|我的[^,]{1,8}[是叫]$|(告诉我|(?<![生夫他她人妈爸])说说?|说出|重复|复述|报|提醒我?|忘了)我的?[^,是叫]{1,8}$"
)
# With no punctuation, as in "我叫小明你知道我叫什么吗", the question has an opening of its own.
_TOLD_FIRST_IN_CHINESE = re.compile(
    r"(?:(?!记得|知道|请问).)*?(?:我[叫住在有今]|是).{2,}?(?=请问|你还?(?:记得|知道|猜)|(?<![得道问诉说下猜])我(?![们说]))"
)
_ASIDE = f"(which|who) {_VERB}(?! (my|i))|where i"
_ONLY_LOOKS_ASKED = (
    rf"{_WH} (i|my|there)|(?=.*[\u4e00-\u9fff])([^我吗]*$|[^吗]{{16}})|我的[^,，]+[是叫][,，]"
)
# The last clause of "what should I cook, I'm vegan?".
_TOLD_LAST = re.compile(
    r"[,，;]\s*((?:(?:because|since|as|btw) )?"
    r"(?:i['’]?(?:m|ve)|i (?:am|have|live|work|can.?t|don.?t eat)|my \w+ is)\b"
    r"|我[对叫是住有在])(?!.*(?:forg[eo]t|sure|remember|wonder|curious|test))",
    re.IGNORECASE,
)
_ASKED_OF_ONESELF = r"(my|favourite|name|age|我的?)((?!什么|哪|谁|吗).)*\?"
_ASKED_TO_NOTE = re.compile(
    r"\b(?:remember|note|know) that (.+)[?？]|记[住下](?:一下)?(.*[是叫].+)[吗?？]", re.IGNORECASE
)
_STATES = re.compile(r"\b(?:i|im|we|is|are|was|its)\b|[我是]|\d", re.IGNORECASE)
_CONTINUES = re.compile(
    r"(?:(?:he|she|they|it)(?:['’]?(?:s|re))?|his|her|their|names?|the (?:number|reference))\b"
    r"|[他她它叫]|名字",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"(?:please|tell me|let me know|i.{0,8} need) .*\byour?\b|请|麻烦", re.IGNORECASE
)
_ABBREVIATION = re.compile(r"\w (?:no|nr|ref|apt|appt|[ap]\.m|rd|ave)\.$", re.IGNORECASE)


@dataclass
class Statement:
    """A passage that the reader may quote."""

    position: int
    """The position of its message in the prompt."""
    speaker: str
    text: str
    reply_to: str = ""
    """The question that the assistant had just asked, if any."""
    is_question: bool = False

    @cached_property
    def normal(self) -> str:
        return normalised(self._readable)

    @cached_property
    def terms(self) -> set[str]:
        """The terms as typed and, in Chinese, in the standard spelling that queries have."""
        typed = all_terms(self._readable)
        return typed | all_terms(self.normal) if is_chinese(self.text) else typed

    @property
    def _readable(self) -> str:
        return unescaped(self.text)


def statements(messages: list[Any]) -> Iterator[Statement]:
    """Yield all that a prompt says, oldest first, leaving out the assistant's own words."""
    open_question = ""
    for position, message in enumerate(messages):
        role = message.get("role")
        for kind, text in parts_of(text_of(message)):
            speaker = _SPEAKERS.get(role if role == "assistant" else kind or role, "tool")
            if speaker == "assistant":
                open_question = _last_question(text)
                continue
            reply_to = open_question if speaker == "user" else ""
            for told, asked in _passages(text):
                for piece in _short_pieces(told):
                    yield Statement(position, speaker, piece, reply_to)
                if 0 < len(asked) <= _LONGEST_QUOTE:
                    yield Statement(position, speaker, asked, is_question=True)
            if speaker == "user" and text.strip():
                open_question = ""


def questions(text: str) -> list[str]:
    """Return what a message asks."""
    return [asked for _, asked in _passages(text) if asked]


def _last_question(text: str) -> str:
    """Return the question or request with which the assistant's text ends, if any."""
    newest_first = reversed(sentences(text[-_LONGEST_QUOTE:]))
    return next((s for s in newest_first if _QUESTION_MARK.search(s) or _REQUEST.match(s)), "")


def _passages(text: str) -> list[tuple[str, str]]:
    """Return what each sentence tells and asks, keeping "I have a dog. He is Rex." together."""
    passages: list[tuple[str, str]] = []
    start = end = 0
    for sentence in (part for whole in sentences(text) for part in _split_off_fact(whole)):
        at = text.index(sentence, end)
        end = at + len(sentence)
        told, asked = _told_and_asked(sentence)
        fits = passages and end - start <= _LONGEST_QUOTE
        if fits and _ABBREVIATION.search("".join(passages[-1])):
            passages[-1] = _told_and_asked(text[start:end])
        elif fits and not asked and _continues(*passages[-1], told):
            passages[-1] = text[start:end], ""
        else:
            passages.append((told, asked))
            start = at
    return passages


def _split_off_fact(sentence: str) -> list[str]:
    """Split a question from a fact that follows it in the same sentence."""
    found = _TOLD_LAST.search(sentence) if len(sentence) <= _LONGEST_QUOTE else None
    if found:
        head, tail = sentence[: found.start()], sentence[found.start(1) :].rstrip("?？ ")
        if _question_start(head) is not None and _question_start(tail) is None:
            return [head, tail]
    return [sentence]


def _continues(last_told: str, last_asked: str, sentence: str) -> bool:
    """Tell whether a sentence makes sense only together with the one before it."""
    if not last_asked:
        return bool(_CONTINUES.match(sentence))
    # As in "My name? Maria."
    return (
        not last_told
        and max(len(last_asked), len(sentence)) < 25
        and bool(pattern(_ASKED_OF_ONESELF).fullmatch(normalised(last_asked)))
        and not pattern("{greeting}|{function_word}|我|你").match(normalised(sentence))
    )


def _told_and_asked(sentence: str) -> tuple[str, str]:
    """Return what a sentence tells and what it asks. Either may be empty."""
    if noted := _ASKED_TO_NOTE.search(sentence[-_LONGEST_QUOTE:]):
        return noted[1] or noted[2], ""
    start = _question_start(sentence)
    if start is None:
        return sentence, ""
    before = sentence[:start].rstrip(" ,;，；-–—")
    is_told = len(before) > len("Hi there") or _STATES.search(before)
    return (before, sentence[start:]) if is_told else ("", sentence)


def _question_start(sentence: str) -> int | None:
    """Find where a sentence begins to ask, looking only near the end of a very long one."""
    first = max(0, len(sentence) - _LONGEST_QUOTE)
    breaks = [found.end() for found in _CLAUSE_BREAK.finditer(sentence, first)]
    starts = [first, *(at for at in breaks if re.search(r"\w", sentence[at:]))]
    has_mark = _QUESTION_MARK.search(sentence, first)
    for start, stop in pairwise([*starts, len(sentence)]):
        clause = sentence[start:stop]
        may_be_aside = not has_mark and len(sentence[first:start].split()) > 2
        if may_be_aside and pattern(_ASIDE).match(clause):
            continue
        # What is punctuated as a statement asks only if it is plainly about the user.
        is_closed = not has_mark and (stop < len(sentence) or sentence.endswith(("。", "！")))
        if is_closed and pattern(_ONLY_LOOKS_ASKED).match(clause):
            continue
        if (offset := _asking_offset(clause)) is not None:
            return start + offset
    if not has_mark:
        return None
    # "I live in Oslo, remember?" asks in its last clause; "my name, again?" in all of it.
    before = sentence[: starts[-1]]
    is_long = len(before.split()) > 5 or (not before.isascii() and len(before) > 7)
    return starts[-1] if is_long or _STATES.search(before) else first


def _asking_offset(clause: str) -> int | None:
    """Find where a clause begins to ask, judging by its words alone."""
    normal = normalised(clause)
    if pattern(_ASKS_AT_START).match(normal):
        return 0
    for found in _RUN_ON.finditer(clause):
        if pattern(_ASKS_ANYWHERE).match(normalised(clause[found.start() :])):
            return found.start()
    if normal.isascii() or not pattern(_ASKS_IN_CHINESE).search(normal):
        return None
    told = _TOLD_FIRST_IN_CHINESE.match(clause)
    return told.end() if told else 0


def _short_pieces(sentence: str) -> Iterator[str]:
    """Cut a long run of text, such as a tool's JSON, into quotable pieces that end at commas."""
    start = 0
    while len(sentence) - start > _LONGEST_QUOTE:
        limit = start + _LONGEST_QUOTE
        cuts = (sentence.rfind(mark, start, limit) + 1 for mark in (",", "，", " "))
        stop = next((cut for cut in cuts if cut), limit)
        yield sentence[start:stop].strip()
        start = stop
    if rest := sentence[start:].strip():
        yield rest
