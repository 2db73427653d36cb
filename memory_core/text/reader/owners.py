"""Works out whom a fact is about: the user, a relative, a pet, or something else."""

import re
from functools import cache
from typing import NamedTuple

from memory_core.text.reader.topics import entries, pattern, word_table

Owner = tuple[str, ...]
"""The way from the user to someone: ("sibling.sister", "pet.dog") is "my sister's dog"."""

ME: Owner = ()
ASSISTANT: Owner = ("assistant",)
STRANGER: Owner = ("stranger",)

# In "allergic to cats", "I am a mum" and "热狗" the word stands for nobody in particular.
_NOBODY = (
    r"((allergic to|around|likes?|loves?|hates?|scared of|afraid of"
    r"|((?<=i )am|as) an?( \w+)?(?! \w+ of)|hot|oh|at home) "
    r"|对|喜欢|讨厌|怕|[属热熊天]|全职|像){owner}s?(?!'s)"
    r"|(eldest|youngest) of|{owner}s? (allerg(y|ies)|person|lover|food|hair)"
    r"|[猫狗]([毛粮]|过敏)|(?<=\w)[比小大陪]我"
)
_ME = (
    r"(i|me) and my {owner}(?! {Name})|我[和跟与]我?{owner}(?!{mandarin_name})"
    r"|i|we|me|us|my|our|myself|(the )?user|我们?|用户"
    # In "I have a dog and live in Oslo", the form of the verb says who does.
    r"|((?<=and |but )|(?<=, ))(?=(live|work|love|like|hate|have|am)\b)"
)
_YOU = (
    r"your|(you are|are you)(?! (talking|speaking|chatting|able|sure))"
    r"|(?<![给诉发])你的|你(?=[叫是住今多几喜])(?!是[否不]|叫我)"
)
_PRONOUN = "he|she|him|his|her|they|them|their|it(?= is (called|named))|(?<!其)[他她它]们?"
_MENTION = f"{_NOBODY}|<<{{owner}}>>s?|<<{_ME}>>|<<{_YOU}>>|<<{_PRONOUN}>>"
_POSSESSES = r"('?s|'?s? {have}{words}|的|家的?|家?[有养生].{0,5})( {modifier})* ?"


class Mention(NamedTuple):
    """Where a text speaks of someone."""

    start: int
    end: int
    owner: Owner


def mentions(text: str, earlier: Owner = STRANGER) -> list[Mention]:
    """Find everyone that a normalised text mentions. "He" is `earlier` until it names another."""
    found: list[Mention] = []
    for match in pattern(_MENTION).finditer(text):
        word, me, you, pronoun = match.groups()
        if word:
            kind = _kinds().get(word.lower(), "stranger")
            earlier = (*_possessor(found[-1], match, kind), kind) if found else (kind,)
        if word or pronoun:
            found.append(Mention(*match.span(), earlier))
        elif you or me is not None:
            found.append(Mention(*match.span(), ASSISTANT if you else ME))
    return found


def is_same(one: Owner, other: Owner) -> bool:
    """Tell whether two owners may be one, as "my pet" and "my dog" may."""
    return len(one) == len(other) and all(
        f"{a}.".startswith(f"{b}.") or f"{b}.".startswith(f"{a}.")
        for a, b in zip(one, other, strict=True)
    )


def _possessor(last: Mention, match: re.Match[str], kind: str) -> Owner:
    """Return whose relative or pet has been matched: the last one mentioned's, or the user's."""
    before, between = match.string[last.start : last.end], match.string[last.end : match.start()]
    if last.owner and last.owner[-1].startswith("pet"):
        # "A beagle puppy" is one pet, and not the pet of a pet.
        return ME if between.strip() else last.owner[:-1]
    if between.strip():
        return last.owner if pattern(_POSSESSES).fullmatch(between) else ME
    # As in "her son", "my sisters son" and "我姐猫", but not "my baby son".
    is_possessive = pattern(f"{_PRONOUN}|your|.*s").fullmatch(before) or kind.startswith("pet")
    return last.owner if is_possessive else ME


@cache
def _kinds() -> dict[str, str]:
    return {word: kind for kind, words in word_table("owners").items() for word in entries(words)}
