"""The messages that AutoGen's model clients are sent, from version 0.4."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.draft import Dialect, Draft
from memory_core.transcripts.parts import Content, attachment, message_text, text_part

_RESULTS = "FunctionExecutionResultMessage"
_ROLES = {"SystemMessage": "system", "UserMessage": "user", "AssistantMessage": "assistant"}


def _recognises(message: Json) -> bool:
    kind = message.get("type")
    return kind in (*_ROLES, _RESULTS) and "content" in message and "role" not in message


def _add(message: Json, place: str, draft: Draft) -> None:
    content = message["content"]
    draft.end_reply()
    if message["type"] == _RESULTS:
        for result in content:
            text, failed = message_text(result["content"], place), result.get("is_error")
            draft.add_result(text, result.get("call_id"), result.get("name"), is_error=failed)
    elif (role := _ROLES[message["type"]]) != "assistant":
        draft.add_content(role, _content(content, place))
    elif isinstance(content, list):
        # Beside calls, the thought is the reply's text, and is sent again as such.
        draft.add_content(role, message_text(message.get("thought"), place))
        for call in content:
            draft.add_call(call["name"], call.get("arguments"), call.get("id"))
    else:
        draft.add_reasoning("text", text=message.get("thought"))
        draft.add_content(role, message_text(content, place))
    draft.end_reply()


def _content(given: Any, place: str) -> Content:
    if not isinstance(given, list):
        return message_text(given, place)
    return [
        text_part(x) if isinstance(x, str) else attachment("image/png", x["data"]) for x in given
    ]


DIALECT = Dialect("AutoGen messages", _recognises, _add)
