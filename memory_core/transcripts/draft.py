"""Build a conversation in OpenAI's shape from the messages and pieces of another dialect."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_DEPTH, Json, to_bytes, to_json
from memory_core.messages import checked_message, excerpt
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.options import (
    OpenQuestions,
    Question,
    ReadOptions,
    current_options,
    flag,
    speaker_key,
)
from memory_core.transcripts.parts import Content, content_of, function_call, text_part
from memory_core.transcripts.usage import ReportedUsage, usage_of_reply

_MEDIA_SET_ASIDE = (
    'images and files in tool results and replies, which are kept under "attachments" but not '
    "counted"
)
_INSTRUCTIONS_CHANGE = (
    "The instructions change during a conversation. The application sent only the newest, but "
    "each version is kept as a system message, and counted."
)
_REASONING_ALONE = {"role", "content", "reasoning_details"}


# What people and data sets call each of OpenAI's roles.
_ROLE_NAMES = {
    "system": "system 系统",
    "developer": "developer",
    "user": "user human customer client you me prompter 用户 客户",
    "assistant": "assistant ai gpt model bot chatbot agent chatgpt claude gemini 助手 客服",
    "tool": "tool function observation function_response 工具",
}

ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}


class Draft:
    """A conversation under construction. `transcript` validates and returns it.

    Other formats give a reply in pieces: reasoning, text and tool calls. They gather in one message
    until `end_reply`, or a message of another role. A tool result is paired with the nearest call
    before it, and missing ids are generated.
    """

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self._place = ""
        self._micros: int | None = None
        self._messages: list[Json] = []
        self._origins: list[tuple[str, int | None]] = []
        self._usage: dict[int, ReportedUsage] = {}
        self._reply: Json | None = None
        self._unanswered: list[Json] = []
        self._generated_ids = Counter[str]()
        self._instructions: set[str] = set()

    def set_origin(self, place: str, micros: int | None = None) -> None:
        """Set where and when the messages that follow were written."""
        self._place, self._micros = place, micros

    def add_message(self, message: Json) -> None:
        """Add a message that has OpenAI's shape already."""
        reply = self._reply or {}
        only_reasons = reply.keys() == _REASONING_ALONE and not reply["content"]
        if only_reasons and message.get("role") == "assistant":
            message = {"reasoning_details": reply["reasoning_details"], **message}
            del self._messages[-1], self._origins[-1]
        self.end_reply()
        if message.get("role") != "tool":
            self._unanswered = []
        self._messages.append(message)
        self._origins.append((self._place, self._micros))

    def add_message_with_ids(self, message: Json) -> None:
        """Like `add_message`, but generate the ids that calls and results lack, as Ollama's do."""
        calls, waiting = message.get("tool_calls"), self._unanswered
        if message.get("role") == "tool" and not message.get("tool_call_id") and waiting:
            tool = message.get("tool_name") or message.get("name")
            call = next((each for each in waiting if each["function"]["name"] == tool), waiting[0])
            waiting.remove(call)
            self.add_message(message | {"tool_call_id": call["id"]})
        elif calls and all(map(_lacks_id, calls)):
            calls = [call | {"id": self._generate_id(call["function"])} for call in calls]
            self.add_message(message | {"tool_calls": calls})
            self._unanswered = calls.copy()
        else:
            self.add_message(message)

    def add_content(self, role: str, content: Content, **fields: Any) -> None:
        """Add a whole message, or the next piece of a reply. Empty fields are not written."""
        if role != "assistant":
            message = {"role": role, "content": content, **_filled(fields)}
            self._finish_content(message)
            self.add_message(message)
            return
        reply = self._open_reply()
        if content:
            reply["content"] += [text_part(content)] if isinstance(content, str) else content
        reply.update(_filled(fields))

    def add_instructions(self, text: str) -> None:
        """Add a system message that a framework records with every request, unless it is known."""
        if text in self._instructions:
            return
        if self._instructions:
            self.notes.warn(_INSTRUCTIONS_CHANGE)
        self._instructions.add(text)
        self.add_content("system", text)

    def add_reasoning(self, kind: str, signer: str | None = None, **fields: Any) -> None:
        """Add reasoning in OpenRouter's shape; `kind` is one of its text, summary and encrypted.

        `signer` is OpenRouter's `format`: the provider that a signature or encrypted data is for.
        """
        if filled := _filled(fields):
            detail = {"type": f"reasoning.{kind}", **filled}
            if signer and filled.keys() & {"signature", "data"}:
                detail["format"] = signer
            self._open_reply().setdefault("reasoning_details", []).append(detail)

    def add_call(self, name: Any, arguments: Any, call_id: Any = None, **fields: Any) -> str:
        """Add a call to the reply, and return its id."""
        call = function_call(name, arguments, str(call_id or "")) | _filled(fields)
        call["id"] = call["id"] or self._generate_id(call["function"])
        self._open_reply().setdefault("tool_calls", []).append(call)
        self._unanswered.append(call)
        return str(call["id"])

    def add_result(
        self, content: Content, call_id: Any = None, tool: Any = None, **more: Any
    ) -> None:
        """Add a tool result. Without an id, it answers the first unanswered call of that tool."""
        waiting = self._unanswered
        call = next((each for each in waiting if each["id"] == call_id), None)
        if call is None:
            free = [each for each in waiting if not call_id or each["id"] in self._generated_ids]
            named = [each for each in free if each["function"]["name"] == tool]
            call = next(iter(named or free), None)
        if call:
            waiting.remove(call)
        answers = call["id"] if call else str(call_id or self._generate_id(content))
        self.add_content("tool", content, tool_call_id=answers, name=tool, **more)

    def add_usage(self, usage: ReportedUsage | None) -> None:
        """Record what was reported of the call that gave the last message, if that is a reply."""
        if usage and self._messages and self._messages[-1].get("role") == "assistant":
            self._usage[len(self._messages) - 1] = usage

    def keep_usage(self, model: Any, usage: Any = None) -> None:
        """Like `add_usage`, but also keep both under the reply's "attributes", which are stored."""
        kept = _filled({"model": model, "usage": usage})
        if kept and self._messages and self._messages[-1].get("role") == "assistant":
            self._messages[-1]["attributes"] = kept
            self.add_usage(usage_of_reply(kept))

    def unanswered_calls(self) -> int:
        """Count the calls of the last reply that have no result yet."""
        return len(self._unanswered)

    def close_unanswered_calls(self) -> None:
        """Add empty results for tools that surely ran, lest a missing one be taken for a defect."""
        while self._unanswered:
            self.add_result("", self._unanswered[0]["id"])
            self.notes.left_out("tool results that the file lacks, which are kept as empty ones")

    def end_reply(self) -> None:
        if reply := self._reply:
            self._finish_content(reply)
            if "tool_calls" in reply and not reply["content"]:
                reply["content"] = None
            self._reply = None

    def end_reply_with_text(self) -> None:
        """End a reply that has its text, but not one that has only begun to reason or call."""
        if self._reply and self._reply["content"] and not self._unanswered:
            self.end_reply()

    def resume_reply(self) -> None:
        """Reopen the last assistant message, so that calls can join its text."""
        last = self._messages[-1] if self._messages else {}
        is_text = isinstance(last.get("content"), str) and "tool_calls" not in last
        if last.get("role") == "assistant" and is_text:
            self._reply = self._messages[-1] = {**last, "content": [text_part(last["content"])]}

    def transcript(
        self, title: Any = None, tools: list[Json] | None = None, ids: Iterable[Any] = ()
    ) -> Transcript:
        """Check the messages and finish. `ids` are what the file identifies the conversation by."""
        with shaped_as(self._place, "a message"):
            self.end_reply()
        messages = [
            checked_message(message, place)
            for message, (place, _) in zip(self._messages, self._origins, strict=True)
        ]
        times = [micros for _, micros in self._origins]
        name = excerpt(str(title), 200) if isinstance(title, str | int) else ""
        source_id = "\n".join(str(id) for id in ids if isinstance(id, str | int)) or None
        known = times if any(times) else None
        usage = self._usage or None
        return Transcript(name, messages, tools, known, source_id=source_id, usage=usage)

    def _finish_content(self, message: Json) -> None:
        parts = message["content"]
        takes_only_text = isinstance(parts, list) and message["role"] != "user"
        if takes_only_text and (media := [part for part in parts if part["type"] != "text"]):
            self.notes.left_out(_MEDIA_SET_ASIDE, len(media))
            message["attachments"] = media
            parts = [text_part(part.get("text", f"[{part['type']}]")) for part in parts]
        message["content"] = content_of(parts)

    def _open_reply(self) -> Json:
        if self._reply is None:
            self.add_message({"role": "assistant", "content": []})
            self._reply = self._messages[-1]
        return self._reply

    def _generate_id(self, value: Any) -> str:
        """Derive an id from the content, so that a call keeps it in every window that holds it."""
        made = "call_" + hashlib.sha256(to_bytes(to_json(value))).hexdigest()[:12]
        self._generated_ids[made] += 1
        if self._generated_ids[made] > 1:
            made += f"_{self._generated_ids[made]}"
            self._generated_ids[made] += 1
        return made


class Dialect(NamedTuple):
    """A provider's or framework's way to write one message. `bodies` lists them."""

    name: str
    recognises: Callable[[Json], bool]
    add: Callable[[Json, str, Draft], None]
    """Adds the message at a place to a draft, in which it may become several or a piece of one."""
    reads_usage: bool = False
    """Whether `add` records a reply's usage, which is otherwise looked for in the usual fields."""


class Rounds:
    """Adds a reply as chat interfaces store it: all its steps in one, each call with its result.

    Calls that follow each other become one round, which the next text or reasoning ends.
    """

    def __init__(self, draft: Draft) -> None:
        self.has_calls = False
        self._draft = draft
        self._results: list[tuple[Content, Any, bool]] = []

    def add_call(
        self, name: Any, arguments: Any, call_id: Any, result: Content | None, failed: bool = False
    ) -> None:
        """Add a call. Its `result` is None if the tool never answered."""
        self.has_calls = True
        id = self._draft.add_call(name, arguments, call_id)
        if result is not None:
            self._results.append((result, id, failed))

    def add_content(self, content: Content) -> None:
        if content:
            self.add_results()
            self._draft.add_content("assistant", content)

    def add_reasoning(self, text: Any, signer: str | None = None, signature: Any = None) -> None:
        self.add_results()
        self._draft.add_reasoning("text", signer, text=text, signature=signature)

    def add_results(self) -> None:
        """Add the results that are held back, which ends their round."""
        for result, id, failed in self._results:
            self._draft.add_result(result, id, is_error=failed)
        self._results = []

    def end(self, model: Any = None, usage: Any = None) -> None:
        """End the reply. The usage of several steps may be their sum, so it is not kept."""
        self._draft.notes.left_out(
            "token counts of replies with several steps", self.has_calls and bool(usage)
        )
        self._draft.keep_usage(model, None if self.has_calls else usage)
        self.add_results()
        self._draft.end_reply()


@contextmanager
def shaped_as(place: str, what: str) -> Iterator[None]:
    """Let a reader assume its format's shape, turning any mismatch into `InvalidInput`."""
    try:
        yield
    except InvalidInput:
        raise
    except RecursionError:
        raise InvalidInput(f"{place} is nested more than {MAX_DEPTH} levels deep.") from None
    except KeyError as error:
        cause = f'it lacks "{excerpt(str(error.args[0]), 40)}"'
        raise InvalidInput(f"{place} cannot be read as {what}: {cause}.") from None
    except (AttributeError, IndexError, TypeError, ValueError):
        cause = "a field has the wrong type"
        raise InvalidInput(f"{place} cannot be read as {what}: {cause}.") from None


def role_named(name: Any, place: str) -> str:
    """Return OpenAI's role for a name in `ROLES` or one that the user has explained, or ask."""
    text = "" if name is None else str(name).strip()
    if (speakers := current_options().speakers) and speakers.get(speaker_key(text)) in ROLES:
        return speakers[speaker_key(text)]
    word = unicodedata.normalize("NFKC", text[:40]).lower().strip(" .:")
    if word not in ROLES:
        found = f"the role {excerpt(text, 40)!r}" if text else "no role"
        sentence = f"{place} has {found}; the roles are {', '.join(_ROLE_NAMES)}."
        if not (text and isinstance(name, str)):
            raise InvalidInput(sentence)
        roles = ("user", "assistant", "system")
        choices = {role.capitalize(): ReadOptions(speakers={text: role}) for role in roles}
        raise OpenQuestions(
            f"{sentence} Say which it is, as in {flag('speaker', text, 'assistant')}.",
            [Question(f"Who is “{excerpt(text, 40)}”?", choices)],
        )
    return ROLES[word]


def _lacks_id(call: Any) -> bool:
    match call:
        case {"function": {"name": _}}:
            return not call.get("id")
    return False


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
