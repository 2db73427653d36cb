"""Normalise text for matching: unify widths and digits, decode JSON escapes, drop field names.

No JSON is parsed, so a result that was cut short or quoted in a summary reads like a whole one.
"""

import re
import unicodedata

from memory_core.text.caches import text_cache

HAN = "\u3400-\u9fff"

# A field's name is no fact, but tells what its value is. One of these marks takes its place.
MONEY, NUMBERED, NAMED, PERSON = "\ue000", "\ue001", "\ue002", "\ue003"
_FIELDS = {
    PERSON: re.compile(r"(?:first|last|given|family|full|sur|nick)_?name$|customer$|姓名"),
    NAMED: re.compile(
        r"(?:name|city|country|product|item|brand|hotel|company|carrier|venue|origin|destination"
        r"|location|名称|商品|产品|城市|酒店)$"
    ),
    MONEY: re.compile(
        r"price|amount|cost|fee|fare|balance|refund|paid|discount|charge|total$|金额|价"
    ),
    NUMBERED: re.compile(r"(?:\b|_)(?:id|no|number|room|gate|seat|code)$|号$"),
}
_MARKS = re.compile(f"[{MONEY}-{PERSON}]")

_ESCAPE = re.compile(r'(?:\\{1,4}u[0-9a-fA-F]{4})++|\\{1,7}["/nrt]')
_ESCAPED = {'"': '"', "/": "/", "n": "; ", "r": " ", "t": " "}
_KEY = re.compile(r"""(["'])([\w$@][\w .#-]{0,63}+)\1 ?: ?["']?""")
# A map may be keyed by ids or dates. Such a key is data, not a field's name.
_DATA = re.compile(r"\d{5}|\d-\d\d-\d|^[A-Z]+-?\d{3}")

_NARROW = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
# The Chinese comma never groups digits, and the space keeps 602，350 two numbers.
_NARROW |= str.maketrans({"，": ", ", "￥": "¥", "’": "'", "‑": "-"})
_NARROW |= dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), " ")
_NARROW |= str.maketrans({"٫": ".", "٬": ",", "،": ", "})
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# Normalising takes quadratic time on a run of accents, so it is done in pieces.
_PIECE = re.compile(".{1,200}[\u0300-\u036f]{0,8}")


def normalise(line: str) -> str:
    if not line.isascii():
        line = _MARKS.sub(" ", line)
    if "\\" in line:
        line = _ESCAPE.sub(_unescaped, line)
    # Before the change of width, which would make “他说"好"：” look like a key.
    if '":' in line or "':" in line or '" :' in line:
        line = _KEY.sub(lambda found: _in_place_of(found[2]), line)
    if line.isascii():
        return line
    line = _OTHER_DIGIT.sub(lambda found: str(int(found[0])), line)
    return _PIECE.sub(lambda found: unicodedata.normalize("NFC", found[0]), line.translate(_NARROW))


def unmarked(text: str) -> str:
    """Remove the marks that `normalise` put in place of field names."""
    return _MARKS.sub("", text)


def _unescaped(found: re.Match[str]) -> str:
    escape = found[0]
    if "u" not in escape:
        return _ESCAPED[escape[-1]]
    return bytes.fromhex(escape.replace("\\", "").replace("u", "")).decode("utf-16-be", "replace")


@text_cache(maxsize=4096)
def _in_place_of(key: str) -> str:
    if _DATA.search(key):
        return f'"{key}" "'
    field = re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()
    return next((mark for mark, words in _FIELDS.items() if words.search(field)), '"')
