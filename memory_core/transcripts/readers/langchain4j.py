"""What LangChain4j's `ChatMessageSerializer` writes, from 0.24 on."""

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft
from memory_core.transcripts.parts import Content, leave_out_part, media_part, text_part

_KINDS = ("SYSTEM", "USER", "AI", "TOOL_EXECUTION_RESULT", "CUSTOM")
_FIELDS = {"text", "contents", "toolExecutionRequest", "toolExecutionRequests", "attributes"}


def _kind(value: Json) -> str:
    return str(value.get("type")).strip().upper()


def _recognises(message: Json) -> bool:
    has_own_fields = len(message) == 1 or not _FIELDS.isdisjoint(message)
    return has_own_fields and "role" not in message and _kind(message) in _KINDS


def _add(message: Json, _: str, draft: Draft) -> None:
    kind, attributes = _kind(message), message.get("attributes")
    content: Content = _parts(message, draft.notes) or message.get("text") or ""
    if kind == "CUSTOM":
        draft.notes.left_out("LangChain4j's CUSTOM messages, which have no role")
    elif kind == "TOOL_EXECUTION_RESULT":
        call_id, tool, failed = message.get("id"), message.get("toolName"), message.get("isError")
        draft.add_result(content, call_id, tool, is_error=failed, attributes=attributes)
    elif kind == "AI":
        draft.add_content("assistant", content, attributes=attributes)
        draft.add_reasoning("text", text=message.get("thinking"))
        for call in message.get("toolExecutionRequests") or [message.get("toolExecutionRequest")]:
            if call:
                draft.add_call(call["name"], call.get("arguments"), call.get("id"))
        draft.end_reply()
    else:
        draft.add_content(kind.lower(), content, name=message.get("name"), attributes=attributes)


def _parts(message: Json, notes: Notes) -> list[Json]:
    parts = []
    for content in message.get("contents") or ():
        if "text" in content:
            parts.append(text_part(content["text"]))
        elif _kind(content) in ("IMAGE", "AUDIO", "VIDEO", "PDF"):
            parts.append(_media(content))
        else:
            leave_out_part(content, notes)
    return parts


def _media(content: Json) -> Json:
    kind = _kind(content).lower()
    media = content.get(f"{kind}File") or content[kind]
    mime = media.get("mimeType") or ("application/pdf" if kind == "pdf" else kind)
    part = media_part(mime, media.get("base64Data"), media.get("url"))
    if "image_url" in part and content.get("detailLevel") in ("LOW", "HIGH", "AUTO"):
        part["image_url"]["detail"] = content["detailLevel"].lower()
    return part


DIALECT = Dialect("LangChain4j messages", _recognises, _add)
