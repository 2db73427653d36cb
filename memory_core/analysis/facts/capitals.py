"""Names in scripts with capitals: people, places, products and codes made of letters."""

import re
from collections.abc import Iterator

from memory_core.analysis.facts.lexicon import is_rare, word_class
from memory_core.analysis.facts.plain import HAN, NAMED, PERSON
from memory_core.text.extractive.classes import CLASSES

_UPPER = "A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-Я"
LETTER = "A-Za-zÀ-ÖØ-öø-ɏΆ-ώЀ-ӿ"
_WORD = rf"[a-z]?[{_UPPER}][{LETTER}]{{0,30}}+(?![{LETTER}_]|'t\b)"
_RUN = re.compile(
    rf"(?<![{LETTER}_]){_WORD}(?:(?:[-']| (?:(?:de|da|do|del|van|von|la) )?){_WORD}){{0,5}}"
)
_SPLIT = re.compile("[-' ]")
_KIN = "|".join(word for word in CLASSES["kin"].split() if word.isascii())
_PERSON_NEXT = re.compile(
    rf"(?:{PERSON}|(?i:\b(?:name is|name's|named|called|call me|i'm|i am|mrs?\.?|ms\.?|dr\.?"
    rf"|friend|colleague|boss|neighbou?r|dog|cat|{_KIN}),? ))$"
)
_CODE_NEXT = re.compile(r"(?i)(?:code|codename|word|phrase|reference|\bid)(?: is|:)? [\"'*]*$")
_IN_SENTENCE = re.compile(rf"(?:[a-z,|] \(?|[{HAN}] ?)$")
_TITLES = frozenset({"Mr", "Mrs", "Ms", "Miss", "Dr", "Prof"})


def capitalised_names(line: str, kind: str) -> Iterator[str]:
    """What may be a name in a line of a message of that kind, whole and word by word."""
    runs = {(run[0], line[max(run.start() - 16, 0) : run.start()]) for run in _RUN.finditer(line)}
    for run, before in runs:
        if word_class(run) != "generic":
            yield from _names(run, before, kind)


def _names(run: str, before: str, kind: str) -> Iterator[str]:
    words = _SPLIT.split(run)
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
