"""Parse YAML into nodes that keep each scalar as typed text, and know their line for errors."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import yaml

from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_BYTES, Json
from memory_core.messages import excerpt
from memory_core.policies.registry import suggestion
from memory_core.transcripts.containers.text import encoding_of

_DEEPEST = 100
_IN_QUOTES = "put the text in quotes"
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_LINE_END = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
# As in "order #48213" and "order # 48213".
_EATEN = re.compile(r"\s+#[^\s#].*|\s# \d\S*$")
# Chinese and Japanese keyboards type this colon, which YAML takes for a letter.
_WIDE_KEY = re.compile(r"[\s-]*([a-z_]+) *\uff1a")
_PLAIN_KEY = re.compile(r"[\s-]*\w+:(\s|$)")
# PyYAML's words for a problem, and what usually mends it.
_ADVICE = {
    "mapping values are not allowed": (
        "text that holds a colon and a space needs quotes; otherwise, line this key up with the "
        "one above"
    ),
    "'\\t'": "indent with spaces, not tabs",
    "'`'": "remove any ``` lines around the file, or put the text in quotes",
    "cannot start any token": _IN_QUOTES,
    "unknown escape": "use single quotes, or write each backslash twice",
    "escape sequence": "use single quotes, or write each backslash twice",
    "expected ':'": "a key needs a colon and a space after it",
    "end of stream": "close the quote or bracket that opens here",
}
_OTHER_ADVICE = "check the indentation, and put quotes around any text that begins with a sign"


@dataclass(frozen=True)
class Node:
    """A YAML value with its file and line.

    Each reading method refuses a value of another type, and says where it is and what to write.
    """

    value: "str | list[Node] | dict[str, Node]"
    file: str
    line: int
    label: str
    """What an error message calls it: its key, or its list's key."""

    def refusal(self, sentence: str) -> InvalidInput:
        """Make an error that names this node's file and line."""
        return InvalidInput(f"{self.file}, line {self.line}: {sentence}")

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Add this node's file and line to an `InvalidInput` that the block raises."""
        try:
            yield
        except InvalidInput as error:
            raise self.refusal(str(error)) from None

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.refusal(f"{self.label} takes text, not {self._found}; {_IN_QUOTES}.")
        if not self.value.strip():
            raise self.refusal(f"{self.label} is empty; write its text after the colon.")
        return self.value

    def one_or_more(self) -> list["Node"]:
        if self.value == []:
            raise self.refusal(f"{self.label} is an empty list; fill it, or remove it.")
        return self.value if isinstance(self.value, list) else [self]

    def choice(self, known: Sequence[str], what: str) -> str:
        if (text := self.text()) not in known:
            raise self.refusal(f"there is no such {what}{suggestion(text, list(known))}")
        return text

    def count(self, least: int, most: int) -> int:
        typed = self.value if isinstance(self.value, str) else ""
        typed = re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", typed)
        if not (re.fullmatch(r"[0-9]{1,12}", typed) and least <= int(typed) <= most):
            raise self.refusal(
                f"{self.label} takes a whole number from {least:,} to {most:,}, not {self._found}."
            )
        return int(typed)

    def flag(self) -> bool:
        if not isinstance(self.value, str) or self.value.lower() not in _FLAGS:
            raise self.refusal(f"{self.label} takes true or false, not {self._found}.")
        return _FLAGS[self.value.lower()]

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.refusal(
                f'{self.label} takes a list, not {self._found}; begin each entry with "- ".'
            )
        return self.one_or_more()

    def fields(self, known: Sequence[str], required: Sequence[str] = ()) -> dict[str, "Node"]:
        """Return a mapping's entries. Refuse an unknown key, or a missing required one."""
        if isinstance(self.value, str) and (wide := _WIDE_KEY.match(self.value)):
            raise self.refusal(_wide_colon(wide[1]))
        if not isinstance(self.value, dict):
            example = f'"{(required or known)[0]}: ..."'
            raise self.refusal(f"{self.label} takes keys such as {example}, not {self._found}.")
        for key, node in self.value.items():
            if key not in known:
                ending = suggestion(key, list(known))
                raise node.refusal(f"{self.label} has no key {excerpt(key, 40)!r}{ending}")
        for key in required:
            if key not in self.value:
                raise self.refusal(f'{self.label} lacks {key}; add "{key}:".')
        return self.value

    def data(self) -> "str | list[object] | Json":
        if isinstance(self.value, dict):
            return {key: node.data() for key, node in self.value.items()}
        return self.value if isinstance(self.value, str) else [each.data() for each in self.value]

    @property
    def _found(self) -> str:
        if isinstance(self.value, str):
            return repr(excerpt(self.value, 40)) if self.value.strip() else "nothing"
        return "a list" if isinstance(self.value, list) else "keys"


def decode_file(data: bytes, file: str) -> str:
    """Decode a YAML file's bytes in their detected encoding. Refuse a file over the size limit."""
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"{file} is over the limit of 8 MB; move long talk to a transcript.")
    return data.decode(encoding_of(io.BytesIO(data), file), "surrogatepass")


def documents(text: str, file: str, label: str) -> list[Node]:
    """Parse each `---` document of a file. No object is constructed, so no code can run."""
    events = _events(text, file)
    builder = _Builder(events, lines := _LINE_END.split(text), file)
    try:
        starts = (each for each in events if isinstance(each, yaml.DocumentStartEvent))
        found = [builder.node(next(events), label, 0) for _ in starts]
    except yaml.MarkedYAMLError as error:
        if builder.long_quote:
            raise builder.long_quote.refusal("a quote opens here; close it on its line.") from None
        raise _unreadable(error, file, lines) from None
    except yaml.reader.ReaderError as error:
        line = len(_LINE_END.findall(text, 0, error.position)) + 1
        raise InvalidInput(
            f"{file}, line {line}: there is a control character; remove it, or write it in double "
            f'quotes as "\\u{error.character:04x}".'
        ) from None
    if not (found := [node for node in found if node.value != ""]):
        raise InvalidInput(f"{file}, line 1: it is empty; write {label} in it.")
    return found


def _events(text: str, file: str) -> Iterator[yaml.Event]:
    parser = yaml.BaseLoader(text)
    try:
        yield from iter(parser.get_event, None)
    except (ValueError, OverflowError):
        # PyYAML converts an escape's or a version's digits blindly.
        raise InvalidInput(
            f"{file}, line {parser.line + 1}: this is not valid YAML (a number is out of range); "
            f"{_ADVICE['unknown escape']}."
        ) from None


def _unreadable(error: yaml.MarkedYAMLError, file: str, lines: list[str]) -> InvalidInput:
    """Turn PyYAML's error into one that names the likely line and the remedy."""
    problem = error.problem or ""
    began_earlier = "expected ':'" in problem or "end of stream" in problem or "<stream" in problem
    mark = (began_earlier and error.context_mark) or error.problem_mark
    advice = next((words for sign, words in _ADVICE.items() if sign in problem), _OTHER_ADVICE)
    line = mark.line + 1 if mark else 1
    if "mapping values" in problem or "expected ':'" in problem or "<block end>" in problem:
        # Such a key reads as text that runs on, so YAML may stumble only at the next real key.
        for number in range(min(line, len(lines)), 0, -1):
            if wide := _WIDE_KEY.match(lines[number - 1]):
                return InvalidInput(f"{file}, line {number}: {_wide_colon(wide[1])}")
            if re.match("[^:]*:\xa0", lines[number - 1]):
                cause = "the colon has a no-break space after it; type a plain space."
                return InvalidInput(f"{file}, line {number}: {cause}")
            if number < line and _PLAIN_KEY.match(lines[number - 1]):
                break
    return InvalidInput(f"{file}, line {line}: this is not valid YAML ({problem}); {advice}.")


def _wide_colon(key: str) -> str:
    return f'the colon after {excerpt(key, 40)} is a full-width one; use ":" and a space.'


def _twice(name: str, first: Node) -> str:
    if isinstance(first.value, str):
        return f'{name} is given twice; make it a list, or begin a new entry with "- ".'
    return f"{name} is given twice; merge this one into the one at line {first.line}."


class _Builder:
    """Builds nodes from PyYAML's events, and refuses anchors, tags and repeated keys."""

    def __init__(self, events: Iterator[yaml.Event], lines: list[str], file: str) -> None:
        self._events, self._lines, self._file = events, lines, file
        self.long_quote: Node | None = None
        """The last text, if it ran on from one line's quote to the middle of another line."""

    def node(self, event: yaml.Event, label: str, depth: int, line: int | None = None) -> Node:
        assert event.start_mark is not None
        here = Node("", self._file, event.start_mark.line + 1, label)
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise here.refusal(
                f"YAML takes text that begins with &, * or ! for code; {_IN_QUOTES}."
            )
        if depth > _DEEPEST:
            raise here.refusal(f"this is nested over the limit of {_DEEPEST} levels.")
        value: str | list[Node] | dict[str, Node]
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, here)
        elif isinstance(event, yaml.SequenceStartEvent):
            entry = label if label.startswith("an entry") else f"an entry of {label}"
            value = [self.node(each, entry, depth + 1) for each in self._inside()]
        else:
            value = {}
            for each in self._inside():
                key = self.node(each, "a key", depth + 1)
                if (name := key.text()) in value:
                    raise key.refusal(_twice(name, value[name]))
                value[name] = self.node(next(self._events), name, depth + 1, key.line)
        return Node(value, self._file, line or here.line, label)

    def _inside(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _scalar(self, event: yaml.ScalarEvent, here: Node) -> str:
        assert event.end_mark is not None
        line, column = event.end_mark.line, event.end_mark.column
        whole = self._lines[line] if line < len(self._lines) else ""
        runs_on = event.style in ('"', "'") and line + 1 > here.line and whole[column:].strip()
        self.long_quote = here if runs_on else None
        if not event.style and (lost := _EATEN.match(whole, column)):
            raise here.refusal(
                f"YAML would drop {excerpt(lost[0], 40)!r} as a comment; {_IN_QUOTES}, or give "
                "a comment its own line."
            )
        return event.value
