"""Learn the names in a history, and find them in a line: people, places, products and codes.

Names in scripts with capitals are detected here, and Chinese ones in `chinese_names`. In other
scripts without capitals, a name is known only by an introduction or an honorific.
"""

import re
from collections.abc import Iterable, Iterator

from memory_core.analysis.facts.chinese_names import chinese_names
from memory_core.analysis.facts.lexicon import is_rare, is_word, word_class
from memory_core.analysis.facts.normalise import HAN, NAMED, PERSON
from memory_core.analysis.facts.values import Mention
from memory_core.text.extractive.tagging import WORD_CLASSES

_UPPER = "A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-Я"
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΆ-ώЀ-ӿ"

_WORD = re.compile(rf"([{_LETTER}]++(?:_[{_LETTER}]++)*+)")
_HAN_RUN = re.compile(f"[{HAN}]{{2,}}")
_JOINT = re.compile("[-' ]")
_CAPITALISED = rf"[a-z]?[{_UPPER}][{_LETTER}]{{0,30}}+(?![{_LETTER}_]|'t\b)"
_RUN = re.compile(
    rf"(?<![{_LETTER}_]){_CAPITALISED}"
    rf"(?:(?:[-']| (?:(?:de|da|do|del|van|von|la) )?){_CAPITALISED}){{0,5}}"
)
_KIN = "|".join(word for word in WORD_CLASSES["kin"].split() if word.isascii())
_PERSON_NEXT = re.compile(
    rf"(?:{PERSON}|(?i:\b(?:name is|name's|named|called|call me|i'm|i am|mrs?\.?|ms\.?|dr\.?"
    rf"|friend|colleague|boss|neighbou?r|dog|cat|{_KIN}"
    r"|hei(?:ß|ss)[et]|name ist|herrn?|me llamo|m'appelle|mi chiamo|зовут),? ))$"
)
_CODE_NEXT = re.compile(r"(?i)(?:code|codename|word|phrase|reference|\bid)(?: is|:)? [\"'*]*$")
_IN_SENTENCE = re.compile(rf"(?:[a-z,|] \(?|[{HAN}] ?)$")
_TITLES = frozenset({"Mr", "Mrs", "Ms", "Miss", "Dr", "Prof"})
_LONGEST_GAP = 6
"""The most characters between a name's words, which may be in two fields: "Mia", "Li"."""

_KATAKANA = "[ァ-ヺー]"
_JAPANESE_NAME = f"(?:[{HAN}]{{2,5}}|[ァ-ヺー・]{{2,24}})"
_ARABIC, _HEBREW, _DEVANAGARI = "[ء-ْ]", "[א-ת]", "[ऀ-ॣ]"
_SPACED_LETTER = re.compile(f"{_ARABIC}|{_HEBREW}|{_DEVANAGARI}")
_CASELESS_SCRIPT = re.compile("[\u05d0-\u0e7f\u3041-\u30ff\uac00-\ud7af]")
_CASELESS_NAMES = tuple(
    re.compile(pattern)
    for pattern in (
        f"(?:名前は|名は)、? ?({_JAPANESE_NAME})",
        f"(?<![{HAN}ァ-ヺー・])(?<![おご])({_JAPANESE_NAME})"
        "(?:と申します|といいます|と言います|さん|(?<![仕同模多])様(?![々子式]))",
        f"(?<![ァ-ヺー・])({_KATAKANA}{{2,12}}・{_KATAKANA}{{2,12}})",
        r"(?:이름은|성함은) (?!뭐|무엇|어떻)([가-힣]{2,5}?)"
        r"(?:입니다|이에요|예요|이고|이야|이라고|라고|\b)",
        r"\b([가-힣]{2,4}?)(?:이?라고 합니다| 씨| 님)",
        # A second word belongs to the name only if the clause ends there.
        *(
            rf"\b(?:{cue}) ({letter}{{2,15}}+(?: {letter}{{2,15}}+(?= ?(?:[.,!]|$|है)))?)"
            for cue, letter in (
                ("اسمي|اسمه|اسمها|أدعى|السيد|السيدة|الدكتور", _ARABIC),
                ("שמי|קוראים לי", _HEBREW),
                ("मेरा नाम(?! क्या)", _DEVANAGARI),
            )
        ),
        "(?:ฉัน|ผม|หนู|เขา|เธอ|เรา)ชื่อ(?:ว่า)?+ ?(?!อะไร)([ก-๎]{2,20}?)(?=ครับ|ค่ะ|คะ|นะ|[^ก-๎]|$)",
    )
)

# German gives every noun a capital, so there a name must be shown by something else.
_GERMAN_WORD = re.compile(
    r"\b(?:ich|und|ist|nicht|eine[nmr]?|ein|mit|für|das|der|sie|wir|auch|bitte|meine?|habe|sind)\b"
)
_GERMAN_PLACE_NEXT = re.compile(r"\b(?:in|nach|aus) $")
_GERMAN_DETERMINER = re.compile(
    r"(?i)\b(?:d(?:e[mnrs]|ie|as)|(?:[dkms]?ein|ihr|unser|dies)(?:e[mnrs]?)?|[aiz]u?m|zur) $"
)
_GERMAN_NOUN = re.compile(r".*(?:ung|heit|keit|schaft|tion|tät|nis|kunft|e)(?:en)?")

_Span = tuple[int, int, Mention]


def is_german(texts: Iterable[str]) -> bool:
    """Tell whether at least a third of the texts that have a few words are in German."""
    openings = [text[:300].lower() for text in texts if text.count(" ", 0, 300) > 1]
    german = sum(len(set(_GERMAN_WORD.findall(text))) > 1 for text in openings)
    return german > 0 and 3 * german >= len(openings)


class Names:
    """The names seen in one history. Call `learn` on every line before the first `find`."""

    def __init__(self, in_german: bool) -> None:
        self._in_german = in_german
        self._keys: set[str] = set()
        self._unspaced_names: dict[str, Mention] = {}
        # By a name's first word, or its first two characters: how long such names are.
        self._words: dict[str, set[int]] = {}
        self._characters: dict[str, set[int]] = {}

    def learn(self, line: str, kind: str) -> None:
        for name in _capitalised_names(line, kind, self._in_german):
            first, *rest = name.lower().split()
            self._keys.add(name.lower() if rest or not _needs_capital(name) else name)
            self._words.setdefault(first, set()).add(1 + len(rest))
        if kind != "assistant" and not line.isascii():
            for name in _caseless_names(line):
                self._unspaced_names[name] = Mention(name, "name", name)
                self._characters.setdefault(name[:2], set()).add(len(name))

    def find(self, line: str) -> list[tuple[Mention, ...]]:
        """Return the overlapping names at each place in the line that has any, longest first."""
        found = dict.fromkeys(_grouped(self._spaced(line)))
        if self._characters and not line.isascii():
            found |= dict.fromkeys(_grouped(self._unspaced(line)))
        return list(found)

    def _spaced(self, line: str) -> Iterator[_Span]:
        if not self._words or self._words.keys().isdisjoint(_WORD.findall(line.lower())):
            return
        # Words at the odd places, and what parts them at the even ones.
        parts = _WORD.split(line)
        for start in range(1, len(parts), 2):
            for length in self._words.get(parts[start].lower(), ()):
                end = start + 2 * length - 1
                if end < len(parts) and (name := self._name(parts, start, end)):
                    # Reaching over the space makes "Klaus Weber" one mention, however it was given.
                    yield start, end + 2 * (parts[end] == " "), name

    def _name(self, parts: list[str], start: int, end: int) -> Mention | None:
        words, gaps = parts[start:end:2], parts[start + 1 : end : 2]
        written = " ".join(words)
        key = next((key for key in (written.lower(), written) if key in self._keys), None)
        if key is None or any(len(gap) > _LONGEST_GAP or "." in gap for gap in gaps):
            return None
        if all(map(_JOINT.fullmatch, gaps)):
            written = "".join(parts[start:end])
        kind = "code" if written.isupper() and not gaps else "name"
        return Mention(written, kind, key, is_weak=written.islower() and is_word(written))

    def _unspaced(self, line: str) -> Iterator[_Span]:
        for start in range(len(line) - 1):
            for length in self._characters.get(line[start : start + 2], ()):
                end = start + length
                name = self._unspaced_names.get(line[start:end])
                if name and not (
                    _SPACED_LETTER.match(line, end - 1) and _SPACED_LETTER.match(line, end)
                ):
                    yield start, end, name


def _caseless_names(line: str) -> Iterator[str]:
    """Yield the likely names in scripts without capitals, whole and part by part."""
    if _HAN_RUN.search(line):
        yield from chinese_names(line)
    for pattern in _CASELESS_NAMES if _CASELESS_SCRIPT.search(line) else ():
        for name in pattern.findall(line):
            name = name.removesuffix(" है")
            yield from (part for part in (name, *re.split("[ ・]", name)) if len(part) > 1)


def _needs_capital(word: str) -> bool:
    """Tell whether it is a name only when capitalised, as Mark and SEA are."""
    return is_word(word.lower()) and (word.isupper() or word_class(word) != "proper")


def _grouped(spans: Iterator[_Span]) -> Iterator[tuple[Mention, ...]]:
    group: dict[Mention, None] = {}
    reach = 0
    for start, end, mention in spans:
        if group and start >= reach:
            yield _longest_first(group)
            group = {}
        group[mention] = None
        reach = max(reach, end)
    if group:
        yield _longest_first(group)


def _longest_first(group: Iterable[Mention]) -> tuple[Mention, ...]:
    return tuple(sorted(group, key=lambda mention: -len(mention.written)))


def _capitalised_names(line: str, kind: str, in_german: bool) -> Iterator[str]:
    """Yield the likely names, whole and word by word, in a line of a message of that kind."""
    runs = {(run[0], line[max(run.start() - 16, 0) : run.start()]) for run in _RUN.finditer(line)}
    for run, before in runs:
        if word_class(run) != "generic" and (not in_german or _is_german_name(run, before)):
            yield from _names_in_run(run, before, kind)


def _is_german_name(run: str, before: str) -> bool:
    """Tell a name from a noun: by an introduction, a second word, or "in" without an article."""
    first, *rest = run.split()
    if _PERSON_NEXT.search(before) or before.endswith(NAMED) or not first.istitle():
        return True
    if first in ("Herr", "Frau"):
        return bool(rest)
    if rest:
        is_inside = bool(_IN_SENTENCE.search(before)) and first != "Sie"
        return is_inside and not any(map(_GERMAN_DETERMINER.search, (before, f"{first} ")))
    return bool(_GERMAN_PLACE_NEXT.search(before)) and not _GERMAN_NOUN.fullmatch(run)


def _names_in_run(run: str, before: str, kind: str) -> Iterator[str]:
    words = _JOINT.split(run)
    given = kind != "assistant"
    if given and run.isupper() and len(run) > 3 and " " not in run and _CODE_NEXT.search(before):
        yield " ".join(words)
        return
    if len(words) > 1 and run.isupper() and not before.endswith((NAMED, PERSON)):
        return  # Shouting, or a heading.
    person = given and (words[0] in _TITLES or bool(_PERSON_NEXT.search(before)))
    field = given and before.endswith(NAMED)
    inside = person or field or bool(_IN_SENTENCE.search(before))
    # The capital that opens a sentence says nothing.
    if not inside and word_class(words[0]) == "ordinary" and len(words) > 1:
        if word_class(words[1]) == "proper":
            yield " ".join(words)
        del words[0]
    while words and word_class(words[0]) == "generic":
        del words[0]
        inside = True
    while words and word_class(words[-1]) == "generic":
        del words[-1]
    # A reply writes headings in title case, so there an unknown word counts only by itself.
    trusted = inside and (given or len(words) == 1)
    proper = [
        word
        for word in words
        if word[0].isupper() or not word.islower()
        if word_class(word) == "proper" or (trusted and word_class(word) == "unknown")
    ]
    yield from (word for word in words if word.istitle()) if person else ()
    yield from proper
    if inside and len(words) == 1 and is_rare(words[0]):
        yield words[0]
    if len(words) > 1:
        coined = given and word_class(words[0]) == "unknown"
        if proper or person or field or coined or (inside and kind == "user"):
            yield " ".join(words)
