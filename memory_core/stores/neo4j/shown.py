"""The messages in an entry, as a person sees them in a graph browser.

They are a copy for looking at: the store reads back only the entry's own bytes. So whatever is not
a message in the record frame that docs/architecture.md describes is passed over.
"""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from memory_core.json_data import Json, encodable, from_bytes
from memory_core.messages import text_of

_SHOWN_CHARACTERS = 10_000
_MESSAGE = re.compile(rb'\[[12],"m",')


def shown_messages(body: bytes) -> Iterator[Json]:
    for line in body.split(b"\n"):
        if _MESSAGE.match(line, 8) and line[:8] == b"%08x" % zlib.crc32(line[8:]):
            with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
                yield _properties(line[8:])


def _properties(payload: bytes) -> Json:
    _, _, seq, turn, _, micros, tokens, message, *_ = json.loads(from_bytes(payload))
    numbers = {"seq": seq, "turn": turn, "tokens": tokens, "created_at": micros}
    role, text = message["role"], text_of(message)
    if not all(type(number) is int and abs(number) < 2**63 for number in numbers.values()):
        raise ValueError
    if not isinstance(role, str) or not isinstance(text, str):
        raise TypeError
    return {**numbers, "role": _shown(role), "text": _shown(text)}


def _shown(text: str) -> str:
    return str(encodable(text[:_SHOWN_CHARACTERS])) + "…" * (len(text) > _SHOWN_CHARACTERS)
