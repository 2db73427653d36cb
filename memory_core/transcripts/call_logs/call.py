"""A logged model call, and the pool that holds each distinct message of a log only once."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from memory_core.json_data import Json, to_json
from memory_core.messages import KINDS, calls_of, text_of


class LoggedMessage:
    """A message of a log, with what is needed to compare it. Equal ones share an object."""

    __slots__ = ("data", "ids", "key", "kind", "text")

    def __init__(self, data: Json) -> None:
        self.data = data
        self.kind = KINDS[data["role"]]
        self.text = text_of(data).strip()
        self.ids = _tool_call_ids(data)
        """The ids of the tool calls that it makes or answers."""
        content = data.get("content")
        parts = content if isinstance(content, list) else ()
        attached = tuple(part["type"] for part in parts if "text" not in part)
        calls = tuple((name, _canonical_json(arguments)) for name, arguments in calls_of(data))
        self.key = hash((self.kind, self.text, attached, calls))
        """A hash that is the same for each form that a message takes in an application.

        It leaves out the ids of tool calls, which some formats lack and their readers make up.
        """

    def with_content(self, content: str) -> "LoggedMessage":
        return LoggedMessage({**self.data, "content": content})


class Call(NamedTuple):
    """One request to a model and its reply. Times are in microseconds since 1970."""

    session: str | None
    began: int | None
    ended: int | None
    prompt: tuple[LoggedMessage, ...]
    reply: LoggedMessage | None
    """None if the log lacks it. The next prompt may show it."""
    tools: list[Json] | None
    report: Json
    """The model, token counts and finish reason, as in `LoggedCall.report`."""
    id: str | None = None
    follows: str | None = None
    """The `id` of a call whose messages the provider kept, and put before this prompt."""
    number: int = 0
    """Its place among a recording's calls, which the recording gives it."""
    trace: str | None = None
    """The run of an application that made it, if a tracer says."""

    @property
    def system_count(self) -> int:
        """How many system messages open the prompt."""
        others = (at for at, message in enumerate(self.prompt) if message.kind != "system")
        return next(others, len(self.prompt))

    @property
    def dialogue(self) -> tuple[LoggedMessage, ...]:
        """The prompt without the system messages that open it."""
        return self.prompt[self.system_count :]


class MessagePool:
    """Interns messages and tool definitions, which a log repeats in every later prompt.

    Equal values come back as one object, so they take memory once and can be compared with `is`.
    """

    def __init__(self) -> None:
        self._messages: dict[tuple[str, str, tuple[str, ...]], list[LoggedMessage]] = {}
        self._tools: dict[str, list[Json]] = {}

    def message(self, data: Json) -> LoggedMessage:
        """Return the shared object for a message that is already validated."""
        forms = self._messages.setdefault((data["role"], text_of(data), _tool_call_ids(data)), [])
        for form in forms:
            if form.data == data:
                return form
        forms.append(LoggedMessage(data))
        return forms[-1]

    def prompt(self, messages: Iterable[Json]) -> tuple[LoggedMessage, ...]:
        return tuple(map(self.message, messages))

    def tools(self, tools: list[Json] | None) -> list[Json] | None:
        return self._tools.setdefault(to_json(tools), tools) if tools else None


def prompt_hash(prompt: Iterable[LoggedMessage]) -> int:
    return hash(tuple(message.key for message in prompt))


def _tool_call_ids(data: Json) -> tuple[str, ...]:
    ids: list[Any] = [call.get("id") for call in data.get("tool_calls") or ()]
    return tuple(filter(None, ids or [data.get("tool_call_id")]))


def _canonical_json(arguments: str) -> str:
    """Normalise a call's arguments, which frameworks parse and write again with other spaces."""
    try:
        return json.dumps(json.loads(arguments or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
