"""Build tiktoken's encodings from the vocabulary files in this package."""

import binascii
import hashlib
import lzma
import re
import threading
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from memory_core.errors import InvalidInput, MemoryCoreError

if TYPE_CHECKING:
    from tiktoken import Encoding


class Vocabulary(NamedTuple):
    sha256: str
    pattern: str


_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"

# An encoding is its vocabulary and its pattern; a test holds both equal to tiktoken's.
ENCODINGS = {
    "o200k_base": Vocabulary(
        "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
        rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
    "cl100k_base": Vocabulary(
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}++"
        r"|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ),
}

_loaded: dict[str, "Encoding"] = {}
_loading = threading.Lock()


def encoding_name(name: str) -> str:
    """Return the name of the encoding for an encoding's or a model's name."""
    if name in ENCODINGS:
        return name
    if gpt_version(name) >= (5, 0):  # tiktoken learns of a new model only at its next release.
        return "o200k_base"
    from tiktoken.model import encoding_name_for_model

    try:
        found = encoding_name_for_model(name)
    except KeyError:
        found = name
    # Harmony differs only in special tokens, which message text never becomes.
    found = "o200k_base" if found == "o200k_harmony" else found
    if found not in ENCODINGS:
        raise InvalidInput(
            f"There is no token counter for {name!r}: use {' or '.join(ENCODINGS)}, "
            "an OpenAI model's name such as gpt-4o, or a function."
        )
    return found


def gpt_version(model: str) -> tuple[int, int]:
    """Return (5, 6) for "gpt-5.6-mini", and (0, 0) for a name that is not of that form."""
    # A single digit, since Azure calls GPT-3.5 "gpt-35-turbo".
    found = re.match(r"(?:ft:)?gpt-(\d)(?:\.(\d{1,2}))?(?!\d)", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def encoding(name: str) -> "Encoding":
    """Return an encoding, which each process builds once, on first use."""
    if name not in _loaded:
        with _loading:
            if name not in _loaded:
                _loaded[name] = _build(name)
    return _loaded[name]


def _build(name: str) -> "Encoding":
    from tiktoken import Encoding

    vocabulary = ENCODINGS[name]
    try:
        table = lzma.decompress((files(__package__) / "vocab" / f"{name}.tiktoken.xz").read_bytes())
    except (OSError, lzma.LZMAError):
        table = b""
    if hashlib.sha256(table).hexdigest() != vocabulary.sha256:
        raise MemoryCoreError(f"The {name} vocabulary is missing or damaged; reinstall Memory Lab.")
    cells = table.split()
    ranks = dict(zip(map(binascii.a2b_base64, cells[::2]), map(int, cells[1::2]), strict=True))
    return Encoding(name, pat_str=vocabulary.pattern, mergeable_ranks=ranks, special_tokens={})
