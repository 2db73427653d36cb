"""Messages in OpenAI's shape: what is accepted, what is kept, and what is sent."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import (
    MAX_BYTES,
    Json,
    checked_copy,
    clone,
    encodable,
    to_json,
    unescaped,
)
from memory_core.reasoning import is_thinking

# The kind decides how policies and charts treat a role.
KINDS = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}

UNSENT_FIELDS = frozenset({"attachments", "attributes", "is_error"})
"""Where our file readers keep what OpenAI's shape has no place for. Some providers reject them."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# JSON writes a character in at most 6 bytes, so text this short needs no measuring.
_SURELY_SMALL = MAX_BYTES // 8

# A digit, or a letter of the Latin, Greek or Cyrillic alphabets, whose words stand apart.
_IN_A_WORD = "[0-9a-z\u00df-\u052f]"
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")

_FIELDS = attrgetter(
    "seq", "turn", "step", "micros", "tokens", "whole", "in_place", "_data", "_metadata"
)


class Message:
    """One message of a history. Treat it as read-only: conversations share these objects."""

    __slots__ = (
        *("seq", "turn", "step", "micros", "tokens", "kind", "whole", "in_place", "is_bare"),
        *("_data", "_metadata", "_is_plain"),
    )

    damaged = False
    """True for the placeholder of a stored record that could not be read."""

    def __init__(
        self,
        seq: int,
        turn: int,
        step: int,
        micros: int,
        tokens: int,
        data: Json,
        metadata: Json | None = None,
        whole: "Message | None" = None,
        in_place: bool = False,
    ) -> None:
        self.seq = seq
        """The position in the history, from 0."""
        self.turn = turn
        """From 1. Whatever precedes the first user message belongs to turn 1."""
        self.step = step
        """How many assistant messages the history holds, up to and including this one."""
        self.micros = micros
        """The creation time, in microseconds since 1970."""
        self.tokens = tokens
        """What the message adds to a prompt, framing included."""
        self.kind = KINDS[data["role"]]
        """One of system, user, assistant and tool."""
        self.whole = whole
        """The message as it was added, if a policy masked or cut this copy."""
        self.in_place = in_place
        """True for a further instruction in a list or a file. It is sent where it stands, and
        neither replaces another nor is replaced."""
        self.is_bare = len(data) == 2 and type(data.get("content")) is str
        """True for a role and a text alone, so that there are no calls or reasoning to look for."""
        self._data = data
        self._metadata = metadata
        self._is_plain = False
        """True once a shallow copy of its dict has been found fit to send."""

    @property
    def role(self) -> str:
        return str(self._data["role"])

    @property
    def text(self) -> str:
        """The content as text, parts joined by line breaks. Empty if there is none."""
        return text_of(self._data)

    @property
    def created_at(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.micros)

    @property
    def metadata(self) -> Json:
        return clone(self._metadata) if self._metadata else {}

    def to_openai(self) -> Json:
        """A copy of the message as it was added, unknown fields and all."""
        copied: Json = clone(self._data)
        return copied

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and _FIELDS(self) == _FIELDS(other)

    def __hash__(self) -> int:
        return hash((self.seq, self.micros))

    def __repr__(self) -> str:
        return f"Message(seq={self.seq}, role={self.role!r}, text={excerpt(self.text, 40)!r})"


class DamagedMessage(Message):
    """Stands in the history for a record that could not be read. It never enters a prompt."""

    __slots__ = ()
    damaged = True

    def __init__(self, seq: int, turn: int) -> None:
        text = f"[Damaged record: message {seq} could not be read from the store.]"
        super().__init__(seq, turn, 0, 0, 0, {"role": "user", "content": text})
        self.kind = "damaged"


def data_of(message: Message) -> Json:
    """The message's own dict, uncopied, for library code that only reads it."""
    return message._data


def checked_message(value: Any, what: str = "The message") -> Json:
    """A private copy of a dict or SDK message, refused with the cause if it is not one."""
    if type(value) is dict and len(value) == 2:
        role, content = value.get("role"), value.get("content")
        plain = type(role) is str and type(content) is str
        if plain and role in KINDS and len(content or "") < _SURELY_SMALL:
            return value.copy()
    data = checked_copy(value, what)
    if not isinstance(data, dict):
        raise InvalidInput(
            f'{what} must be an object such as {{"role": "user", "content": "Hello"}}, '
            f"not {describe_type(data)}."
        )
    fault = _shape_fault(data)
    if fault:
        raise InvalidInput(f"{what} {fault}.")
    return data


def _shape_fault(data: Json) -> str | None:
    role, content, calls = data.get("role"), data.get("content"), data.get("tool_calls")
    if not isinstance(role, str) or role not in KINDS:
        found = "no role" if role is None else f"the role {excerpt(repr(role), 40)}"
        return f"has {found}; the roles are {', '.join(KINDS)}"
    if "content" not in data and role != "assistant":
        return "has no content"
    if isinstance(content, list):
        for number, part in enumerate(content, 1):
            if not isinstance(part, dict) or not isinstance(part.get("type"), str):
                return f"has a content part (number {number}) that is not an object with a type"
            if part["type"] == "text" and not isinstance(part.get("text"), str):
                return f"has a text part (number {number}) without text"
    elif not isinstance(content, str | None):
        return f"has {describe_type(content)} as its content; use text or a list of parts"
    for field in ("name", "tool_call_id"):
        if not isinstance(data.get(field), str | None):
            return f"has {describe_type(data[field])} as its {field}; use text"
    if not isinstance(calls, list | None) or not isinstance(data.get("function_call"), dict | None):
        return "has tool calls that are not a list of objects"
    if role != "assistant" and (calls or data.get("function_call")):
        return f"has tool calls, which only an assistant message may have, and the role {role}"
    for number, call in enumerate(calls or (), 1):
        name = _called(call).get("name") if isinstance(call, dict) else None
        if not name or not isinstance(name, str):
            return f"has a tool call (number {number}) without a function name"
        if not isinstance(call.get("id"), str | None):
            return f"has a tool call (number {number}) whose id is not text"
    return None


def describe_type(value: Any) -> str:
    names = {str: "text", list: "a list", dict: "an object", bool: "true or false"}
    if value is None:
        return "null"
    return names.get(type(value), "a number" if isinstance(value, int | float) else "that type")


def text_of(data: Json) -> str:
    content = data.get("content")
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return content or ""


def _called(call: Json) -> Json:
    target = call.get("function") or call.get("custom")
    return target if isinstance(target, dict) else {}


def calls_of(data: Json) -> list[tuple[str, str]]:
    """The name and the arguments of each tool call, the legacy `function_call` included."""
    targets = [_called(call) for call in data.get("tool_calls") or ()]
    if data.get("function_call"):
        targets.append(data["function_call"])
    calls = []
    for target in targets:
        arguments = target.get("arguments", target.get("input", ""))
        text = arguments if isinstance(arguments, str) else to_json(arguments)
        calls.append((str(target.get("name", "")), text))
    return calls


def in_place_flags(listed: Iterable[Json]) -> list[bool]:
    """Give `Message.in_place` for each message of a list that an application sends as it is.

    The system and the developer message that open it are ordinary ones, which `add` may replace.
    """
    flags, may_open = [], {"system", "developer"}
    for role in (data["role"] for data in listed):
        flags.append(KINDS[role] == "system" and role not in may_open)
        may_open -= may_open if role == "user" else {role}
    return flags


def instruction_key(message: Message) -> tuple[str, str]:
    """Return what an instruction has in common with its exact repeats: role and content."""
    content = message._data["content"]
    return message.role, content if isinstance(content, str) else to_json(content)


def makes_calls(message: Message) -> bool:
    data = message._data
    return bool(data.get("tool_calls") or data.get("function_call"))


def readable(message: Message) -> str:
    """All that a person would read or search in a message: text, attachments and calls."""
    return readable_data(message._data)


def readable_data(data: Json) -> str:
    content = data.get("content")
    if type(content) is str and len(data) == 2:
        return content
    lines = [text_of(data), str(data.get("refusal") or "")]
    if isinstance(content, list):
        lines += [f"[{part['type']}]" for part in content if not _has_words(part)]
    lines += [f"{name}({arguments})" for name, arguments in calls_of(data)]
    return "\n".join(filter(None, lines))


def _has_words(part: Json) -> bool:
    return "text" in part or is_thinking(part)


def folded(text: str) -> str:
    """For searching: without case, character width or runs of spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def holds(text: str, sought: str, whole: bool = False) -> bool:
    """Look for a text, ignoring case, width, runs of spaces, curly quotes and JSON's escapes.

    If it is to be `whole`, "Li" does not stand in "flight", nor 482 in 48213.
    """
    needle = folded(sought).translate(_STRAIGHT)
    forms = [text, unescaped(text)] if "\\" in text else [text]
    haystacks = (folded(each).translate(_STRAIGHT) for each in forms)
    if not whole:
        return any(needle in each for each in haystacks)
    before = f"(?<!{_IN_A_WORD})" if re.match(_IN_A_WORD, needle) else ""
    after = f"(?!{_IN_A_WORD})" if re.match(_IN_A_WORD, needle[-1:]) else ""
    return any(re.search(before + re.escape(needle) + after, each) for each in haystacks)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def excerpt(text: str, length: int) -> str:
    """The start of `text` on one line."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"


def sendables(messages: list[Message]) -> list[Json]:
    """Each one's `sendable`. A window is sent again at every turn, so each is examined once."""
    return [each._data.copy() if each._is_plain else _examined(each) for each in messages]


def _examined(message: Message) -> Json:
    data = message._data
    if len(data) == 2 and type(text := data.get("content")) is str and text.isascii():
        message._is_plain = True
        return data.copy()
    sent = sendable(data)
    message._is_plain = sent == data and all(type(value) is str for value in data.values())
    return sent


def without_unsent_fields(data: Json) -> Json:
    if UNSENT_FIELDS.isdisjoint(data):
        return data
    return {key: value for key, value in data.items() if key not in UNSENT_FIELDS}


def sendable(data: Json) -> Json:
    """A copy without the few forms that history keeps but the client or a provider rejects."""
    sent: Json = encodable(without_unsent_fields(data))
    if type(sent.get("content")) is str and len(sent) == 2:
        return sent
    if sent.get("tool_calls") == []:
        del sent["tool_calls"]
    for call in sent.get("tool_calls") or ():
        function = call.get("function")
        if isinstance(function, dict):
            call.setdefault("type", "function")
            if not isinstance(function.get("arguments"), str):
                function["arguments"] = to_json(function.get("arguments") or {})
    has_calls = sent.get("tool_calls") or sent.get("function_call")
    if sent.get("content") == [] or (sent.get("content") is None and not has_calls):
        sent["content"] = ""
    return sent
