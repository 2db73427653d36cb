"""Find the paths, identifiers and whole lines that replies repeat, in any text that has them.

They match exactly, apart from spacing, JSON's escapes and what stands around them, such as a line
number. So replies are read first, for what they use, and then every text is searched for just that.
"""

import builtins
import re
from collections.abc import Iterable, Iterator, Sequence

from memory_core.analysis.agent_runs import actions_of, split_at_fences
from memory_core.analysis.facts.lexicon import is_common_identifier
from memory_core.analysis.facts.values import Mention
from memory_core.messages import Message

_SOURCE_TYPES = (
    "py|pyi|pyx|ipynb|js|jsx|mjs|ts|tsx|vue|java|kt|scala|go|rs|rb|php|cs|swift|c|cc|cpp|h|hpp"
    "|sh|sql|css|lua|dart|ex|tf"
)
_OTHER_TYPES = "md|rst|txt|json|jsonl|toml|ya?ml|ini|cfg|conf|xml|html|csv|lock|pdf|xlsx|docx|png"
# The share of an agent's actions that must name a source file, for its work to be programming.
_CODING_SHARE = 0.1

_SHORTEST_LINE, _LONGEST_LINE = 25, 400
_SHORTEST_IDENTIFIER = 4
_DEEPEST_PATH = 16
_LEVELS_OF_ESCAPES = 2

_URL = re.compile(r"(?:://|\bwww\.|@(?=[\w-]++\.))\S++")
# A word, or words joined as a path or a dotted name joins them.
_TERM = re.compile(r"(?:[\w.@~/-]|\\(?=\w))++", re.ASCII)
_SEPARATOR = re.compile(r"[/\\]+")
_SOURCE_FILE = re.compile(rf"\w\w\.(?:{_SOURCE_TYPES})(?![\w(.])")
_FILE = re.compile(rf"(?![A-Z][a-z]+\.js$)[\w.-]+[A-Za-z\d]\.(?:{_SOURCE_TYPES}|{_OTHER_TYPES})")
_EXTENSION = re.compile(r"\w\w\.[a-z]{1,5}$")
_SIGN_OF_PATH = re.compile(r"/|\.[a-z]")
_SYSTEM_FOLDERS = ("/dev/", "/bin/", "/usr/bin/")
_WORD = re.compile(r"\w++", re.ASCII)
_COMPOUND = re.compile(r"[A-Za-z\d]_+[A-Za-z\d]|^_[A-Za-z]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
_CODE_SPAN = re.compile(r"`([^`\n]++)`")
_LINE_PREFIX = re.compile(r"^(?:\d+[:|\t]|\d+ {2}|[+-](?![+-])|>>>)")
# Anyone could write these without having seen them.
_BOILERPLATE = re.compile(
    r"if __name__ ==|#!|import [\w.]+(?: as \w+)?$|from [\w.]+ import [a-z]+$"
)
_LINE_START = re.compile(r"(?<!\w)\S")
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})++|\\["\\/nrt]')
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}

Readings = tuple[Mention, ...]


def is_coding(messages: Sequence[Message], by_commands: bool) -> bool:
    """Tell whether an agent is programming here, judged by the files that its actions name."""
    replies = (message for message in messages if message.kind == "assistant")
    actions = ["\n".join(actions_of(reply, by_commands) or ()) for reply in replies]
    naming = [bool(_SOURCE_FILE.search(action)) for action in actions if action]
    return any(naming) and sum(naming) >= _CODING_SHARE * len(naming)


class Code:
    """The paths, identifiers and lines that the replies of one history use."""

    def __init__(self, messages: Sequence[Message], coding: bool, by_commands: bool) -> None:
        self._coding = coding
        self.used: dict[int, list[Readings]] = {
            message.seq: list(dict.fromkeys(self._used_by(message, by_commands)))
            for message in messages
            if message.kind == "assistant"
        }
        """By a reply's seq, the ways to read each thing that it uses, the best first."""
        self._sought: dict[str, dict[str, Mention]] = {"path": {}, "identifier": {}, "line": {}}
        for places in self.used.values():
            for mention in (mention for place in places for mention in place):
                text = mention.written.lstrip("/") if mention.kind == "path" else mention.written
                self._sought[mention.kind].setdefault(text, mention)
        self._first_folders = {path.partition("/")[0] for path in self._sought["path"]}
        self._line_lengths: dict[str, set[int]] = {}
        for line in self._sought["line"]:
            self._line_lengths.setdefault(line[:_SHORTEST_LINE], set()).add(len(line))

    def find(self, line: str) -> list[Mention]:
        """Return what a line has of all that the replies use. It may be JSON, or a part of it."""
        found: list[Mention] = []
        identifiers = self._sought["identifier"]
        for text in _decodings(line):
            if identifiers:
                found += (identifiers[word] for word in _WORD.findall(text) if word in identifiers)
            if self._first_folders:
                found += self._paths_in(text)
            if self._line_lengths and len(text) >= _SHORTEST_LINE:
                found += self._lines_in(" ".join(text.split()))
        return list(dict.fromkeys(found))

    def _used_by(self, reply: Message, by_commands: bool) -> Iterator[Readings]:
        prose, blocks = split_at_fences(reply.text)
        for text in dict.fromkeys([*blocks, *(actions_of(reply, by_commands) or ())]):
            yield from self._names_in(text, is_code=True)
            # Elsewhere an argument of one line, such as an address, is known by its values.
            if self._coding or "\n" in text:
                yield from ((_mention(line, "line"),) for line in _whole_lines(text))
        for text in prose:
            for span in _CODE_SPAN.findall(text):
                yield from self._names_in(span, is_code=True)
            yield from self._names_in(text, is_code=False)

    def _names_in(self, text: str, is_code: bool) -> Iterator[Readings]:
        """Yield the paths and identifiers. In a chat's prose, PayPal is only a name."""
        if not (is_code or self._coding or _SIGN_OF_PATH.search(text)):
            return
        for term in dict.fromkeys(_TERM.findall(_URL.sub(" ", text))):
            if term.isalpha() and term[1:].islower():
                continue
            if readings := _path_readings(term, is_code and self._coding):
                yield readings
            elif is_code or self._coding:
                for word in _WORD.findall(term):
                    # Outside programming, a word with a digit is an id, whose spelling may vary.
                    if _is_identifier(word) and (self._coding or word.replace("_", "").isalpha()):
                        yield (_mention(word, "identifier"),)

    def _paths_in(self, text: str) -> Iterator[Mention]:
        """Yield each path that is a whole path of the text, or some folders in a row of one."""
        paths = self._sought["path"]
        for term in _TERM.findall(text):
            parts = _parts(term) if "/" in term or "\\" in term else [term.rstrip(".")]
            for start, part in enumerate(parts):
                if part in self._first_folders:
                    for stop in range(start + 1, min(start + _DEEPEST_PATH, len(parts)) + 1):
                        if path := paths.get("/".join(parts[start:stop])):
                            yield path

    def _lines_in(self, text: str) -> Iterator[Mention]:
        lines = self._sought["line"]
        for found in _LINE_START.finditer(text, 0, len(text) - _SHORTEST_LINE + 1):
            start = found.start()
            for length in self._line_lengths.get(text[start : start + _SHORTEST_LINE], ()):
                if line := lines.get(text[start : start + length]):
                    yield line


def _mention(text: str, kind: str) -> Mention:
    return Mention(text, kind, f"{kind} {text}")


def _parts(path: str) -> list[str]:
    return [part for part in _SEPARATOR.split(path.rstrip(".")) if part.strip(".~")]


def _path_readings(term: str, may_be_folder: bool) -> Readings:
    """Read a term as a path and then as its ever shorter ends, or as nothing if it is no path.

    A reply may put a folder before the path that it was given.
    """
    parts = _parts(term)
    if not 0 < len(parts) <= _DEEPEST_PATH or len(term) > _LONGEST_LINE:
        return ()
    if not _is_path(term, parts, may_be_folder):
        return ()
    ends = ["/".join(parts[start:]) for start in range(max(len(parts) - 1, 1))]
    # Many folders have a models.py, but hardly two an invoice_utils.py.
    name = parts[-1]
    if len(parts) > 1 and _FILE.fullmatch(name) and _COMPOUND.search(name.replace("-", "_")):
        ends.append(name)
    whole, *shorter = (_mention(end, "path") for end in ends)
    return whole._replace(written=f"/{ends[0]}") if term[0] == "/" else whole, *shorter


def _is_path(term: str, parts: list[str], may_be_folder: bool) -> bool:
    """Tell a path from and/or, 3/4, self.name or a pattern for sed."""
    *folders, name = parts
    if _FILE.fullmatch(name):
        return True
    if not folders or "\\" in term or term.startswith(_SYSTEM_FOLDERS):
        return False
    if not all(map(_could_be_folder, parts)):
        return False
    if "." in name:
        return name.startswith("__") or (len(folders) > 1 and bool(_EXTENSION.search(name)))
    return may_be_folder or term.startswith(("/", "./", "../", "~/"))


def _could_be_folder(part: str) -> bool:
    return len(part) > 1 and any(map(str.isalpha, part))


def _is_identifier(word: str) -> bool:
    """Tell whether it is a compound that a programmer coined, and not one that everyone knows."""
    return (
        _SHORTEST_IDENTIFIER <= len(word) <= _LONGEST_LINE
        and not word[0].isdigit()
        and bool(_COMPOUND.search(word))
        and not (word.startswith("__") and word.endswith("__"))
        and not hasattr(builtins, word)
        and not is_common_identifier(word)
    )


def _whole_lines(text: str) -> Iterator[str]:
    """Yield the lines that are too long to meet by chance, without numbers or a diff's marks."""
    for written in text.split("\n"):
        words = _LINE_PREFIX.sub("", written.strip()).split()
        line = " ".join(words)
        if (
            _SHORTEST_LINE <= len(line) <= _LONGEST_LINE
            and not (_TERM.fullmatch(line) or _BOILERPLATE.match(line))
            and not (len(words) == 1 and _URL.search(line))
            and sum(map(str.isalpha, line)) >= _SHORTEST_LINE / 2
        ):
            yield line


def _decodings(line: str, levels: int = _LEVELS_OF_ESCAPES) -> Iterable[str]:
    """Return a line as it stands, and the lines that it holds if its backslashes are JSON's."""
    if not levels or "\\" not in line or (decoded := _ESCAPE.sub(_unescaped, line)) == line:
        return (line,)
    return [line, *(text for each in decoded.split("\n") for text in _decodings(each, levels - 1))]


def _unescaped(found: re.Match[str]) -> str:
    if found[0][1] != "u":
        return _ESCAPED.get(found[0][1], found[0][1])
    return bytes.fromhex(found[0].replace("\\u", "")).decode("utf-16-be", "replace")
