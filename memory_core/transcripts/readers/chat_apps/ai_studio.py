"""A prompt that Google AI Studio saved to Drive: chunks, of which several make one message."""

from itertools import groupby
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.bodies import read_tools
from memory_core.transcripts.draft import Draft, role_named
from memory_core.transcripts.parts import message_text
from memory_core.transcripts.readers import gemini
from memory_core.transcripts.readers.chat_apps.exports import FAILED, export_format
from memory_core.transcripts.times import micros

_AS_IN_GEMINI = ("functionCall", "functionResponse", "executableCode", "codeExecutionResult")


def _recognises(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("chunkedPrompt"), dict)


def _transcript(entry: Json, place: str, notes: Notes) -> Transcript:
    prompt, settings, draft = entry["chunkedPrompt"], entry.get("runSettings") or {}, Draft(notes)
    if system := _text(entry.get("systemInstruction") or {}, place):
        draft.set_origin(place)
        draft.add_content("system", system)
    turns = groupby(
        prompt.get("chunks") or (), lambda x: role_named(x.get("role") or "user", place)
    )
    for number, (role, group) in enumerate(turns, 1):
        where, chunks = f"{place}, message {number}", list(group)
        draft.set_origin(where, micros(chunks[0].get("createTime"), where))
        if parts := [part for chunk in chunks for part in _parts(chunk, where, notes)]:
            gemini.DIALECT.add({"role": role, "parts": parts}, where, draft)
            draft.keep_usage(settings.get("model"))
        elif not any(chunk.get("errorMessage") for chunk in chunks):
            notes.left_out("hidden or empty messages")
    unsent = [each for each in prompt.get("pendingInputs") or () if each.get("text")]
    notes.left_out("messages that were typed but not sent", len(unsent))
    declared = {"tools": settings.get("functionDeclarations")}
    return draft.transcript(entry.get("title"), read_tools(declared, place, notes))


def _text(chunk: Json, place: str) -> str:
    """Return a chunk's text. Its parts are the same text, in the pieces that were streamed."""
    pieces = (part.get("text") or "" for part in chunk.get("parts") or ())
    return message_text(chunk.get("text"), place) or "".join(pieces)


def _parts(chunk: Json, place: str, notes: Notes) -> list[Json]:
    """Convert a chunk into Gemini's parts."""
    if chunk.get("errorMessage") and not chunk.get("text"):
        notes.left_out(FAILED)
        return []
    pieces, text = chunk.get("parts") or (), _text(chunk, place)
    is_thought = chunk.get("isThought") or (pieces and all(x.get("thought") for x in pieces))
    parts: list[Json] = [{"text": text, "thought": bool(is_thought)}] if text else []
    for key, value in chunk.items():
        if key.startswith("inline"):
            parts.append({"inlineData": value})
        elif key.startswith(("drive", "youtube")):
            notes.left_out("attachments")
    for holder in pieces if chunk.keys().isdisjoint(_AS_IN_GEMINI) else [chunk]:
        parts += [{key: holder[key]} for key in _AS_IN_GEMINI if holder.get(key)]
    return parts


FORMAT = export_format("Google AI Studio prompt", _recognises, _transcript)
