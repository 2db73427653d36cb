"""Finds the names in a text, by which a policy sees that one message refers to another.

A name is a path, an identifier that is no plain word, or a number of some length. The measure of
needed facts has rules of its own, so that no policy is judged by the rules that it follows.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from memory_core.text.caches import text_cache

_TOKEN = re.compile(r"[A-Za-z0-9_./@-]{3,120}")
_IDENTIFIER = re.compile(r"\w{3,}")
_HYPHENATED_ID = re.compile(r"[A-Za-z]+-\d+")
_SHORTEST_LOG = 20
_NO_DIGITS = str.maketrans("", "", "0123456789")
_NO_PLAIN_WORD = re.compile(r"[_\d]|[a-z][A-Z]|^[A-Z]+$")


def names_in(text: str) -> frozenset[str]:
    return frozenset(chain.from_iterable(map(_names_in_token, _TOKEN.findall(text))))


def odd_lines(lines: Sequence[str]) -> set[str]:
    """Find the lines that stand out among many that differ only in their digits, as in a log."""
    if len(lines) < _SHORTEST_LOG:
        return set()
    shapes = [line.translate(_NO_DIGITS) for line in lines]
    counts = Counter(shapes)
    if len(counts) * 4 > len(lines):
        return set()
    return {line for line, shape in zip(lines, shapes, strict=True) if counts[shape] == 1}


def line_key(line: str) -> str:
    """Strip a line of its indentation and numbering, which a copy of it need not share."""
    return line.lstrip("0123456789:|→+- \t").rstrip()


@text_cache(maxsize=16384)
def _names_in_token(token: str) -> tuple[str, ...]:
    """List a token's identifiers, and all of it if it is a path, an address, a date or an id."""
    names = list(filter(_NO_PLAIN_WORD.search, _IDENTIFIER.findall(token)))
    whole = token.strip("./-")
    is_code = (whole[:1].isdigit() and not whole.isalnum()) or _HYPHENATED_ID.fullmatch(whole)
    if "/" in whole or "@" in whole or is_code:
        names.append(whole)
    return tuple(names)
