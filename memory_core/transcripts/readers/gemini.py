"""Gemini's contents, in which snake_case and camelCase may be mixed."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.parts import as_text, leave_out_part, media_part, text_part

SIGNER = "google-gemini-v1"

_OWN_FIELDS = {"text", "inlinedata", "filedata", "functioncall", "functionresponse"}
_OWN_FIELDS |= {"executablecode", "codeexecutionresult", "thoughtsignature"}
# Other formats have "parts" too, but name each one's kind in a field.
_KIND_FIELDS = {"type", "partkind"}


def as_contents(given: Any) -> Any:
    """Expand the short forms that the SDKs take: one content, or the parts of a user's message."""
    listed = _listed(given)
    if listed and all(
        isinstance(x, str | dict) and _fields(x).keys() <= _OWN_FIELDS for x in listed
    ):
        return [{"role": "user", "parts": listed}]
    return listed if isinstance(given, dict) and "parts" in given else given


def _recognises(message: Json) -> bool:
    if "parts" not in message or "content" in message:
        return False
    parts = _listed(message["parts"])
    keys = {key for part in parts if isinstance(part, str | dict) for key in _fields(part)}
    has_own_role = message.get("role") == "model" or (not parts and "role" in message)
    return (has_own_role or bool(keys & _OWN_FIELDS)) and not keys & _KIND_FIELDS


def _listed(parts: Any) -> list[Any]:
    return parts if isinstance(parts, list) else [parts]


def _add(message: Json, place: str, draft: Draft) -> None:
    role = role_named(message.get("role") or "user", place)
    parts = message["parts"]
    draft.end_reply()
    own_parts = []
    for part in map(_fields, _listed(parts)):
        signature = part.pop("thoughtsignature", None)
        # Where Gemini's own OpenAI endpoint has it.
        extra = signature and {"google": {"thought_signature": signature}}
        if call := part.get("functioncall"):
            draft.add_call(call["name"], call.get("args"), call.get("id"), extra_content=extra)
        elif result := part.get("functionresponse"):
            output = [text_part(as_text(result.get("response")))]
            for attached in result.get("parts") or ():
                output += _parts(_fields(attached), draft.notes)
            draft.add_result(output, result.get("id"), result.get("name"))
        elif code := part.get("executablecode"):
            draft.add_call("code_execution", code, extra_content=extra)
        elif outcome := part.get("codeexecutionresult"):
            draft.add_result(as_text(outcome), tool="code_execution")
        elif part.get("thought"):
            draft.add_reasoning("text", SIGNER, text=part.get("text"), signature=signature)
        elif role == "assistant":
            draft.add_content(role, _parts(part, draft.notes), extra_content=extra)
        else:
            own_parts += _parts(part, draft.notes)
    if own_parts or not parts:
        draft.add_content("user" if role == "tool" else role, own_parts)
    draft.end_reply()


def _fields(value: Any) -> Json:
    """Normalise an object's keys, and drop the nulls that the SDK writes for unused fields."""
    if isinstance(value, str):
        return {"text": value}
    return {key.replace("_", "").lower(): item for key, item in value.items() if item is not None}


def _parts(part: Json, notes: Notes) -> list[Json]:
    if given := part.get("inlinedata") or part.get("filedata"):
        media = _fields(given)
        return [media_part(media.get("mimetype"), media.get("data"), media.get("fileuri"))]
    if "text" in part or not part:
        return [text_part(as_text(part.get("text")))]
    leave_out_part(part, notes)
    return []


DIALECT = Dialect("Gemini contents", _recognises, _add)
