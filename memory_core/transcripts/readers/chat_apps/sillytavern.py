"""A SillyTavern chat: JSON Lines with a header, which a group's may lack, then the messages."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Format, Notes, Record, Transcript, with_own_notes
from memory_core.transcripts.draft import Draft, Rounds, shaped_as
from memory_core.transcripts.parts import as_text, message_text
from memory_core.transcripts.times import micros

_NO_CARD = (
    "A SillyTavern chat lacks its system prompt, character card and world info, so the real "
    "prompts were larger."
)
# Older releases write 2024-3-14 @09h 30m 05s 120ms.
_OLD_TIME = re.compile(r" ?@(\d+)h ?(\d+)m ?(\d+)s(?: ?\d+ms)?")


def _is_header(line: Any) -> bool:
    match line:
        case {"user_name": _, "character_name": _} | {"chat_metadata": dict()}:
            return "mes" not in line and "messages" not in line
    return False


def _is_message(line: Any) -> bool:
    return isinstance(line, dict) and "mes" in line and ("is_user" in line or "name" in line)


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    chat: list[Record] = []
    for record in records:
        if _is_message(record.value):
            chat.append(record)
        elif not _is_header(record.value):
            notes.left_out("lines that are not messages")
        elif chat:
            yield with_own_notes(partial(_transcript, chat))
            chat = []
    yield with_own_notes(partial(_transcript, chat))


def _transcript(chat: list[Record], notes: Notes) -> Transcript:
    draft = Draft(notes)
    notes.warn(_NO_CARD)
    for place, message in chat:
        with shaped_as(place, "a SillyTavern message"):
            sent = message.get("send_date")
            sent = _OLD_TIME.sub(r" \1:\2:\3", sent) if isinstance(sent, str) else sent
            draft.set_origin(place, micros(sent, place))
            _add_message(message, place, draft)
    return draft.transcript()


def _add_message(message: Json, place: str, draft: Draft) -> None:
    text, extra = message_text(message["mes"], place), message.get("extra") or {}
    if calls := extra.get("tool_invocations"):
        draft.resume_reply()
        rounds = Rounds(draft)
        for call in calls:
            result = as_text(call.get("result"))
            rounds.add_call(call["name"], call.get("parameters"), call.get("id"), result)
        rounds.end()
        return
    if message.get("is_system"):  # The application's word for what the model is not sent.
        draft.notes.left_out("hidden or empty messages")
        return
    files = [*(extra.get("media") or ()), *(extra.get("files") or ())]
    draft.notes.left_out("attachments", len(files) or bool(extra.get("image") or extra.get("file")))
    draft.notes.left_out("other swipes of a reply", len((message.get("swipes") or [])[1:]))
    if extra.get("type") == "narrator":
        draft.add_content("system", text)
    elif message.get("is_user"):
        draft.add_content("user", text)
    else:
        # Only in a group, where a message has its speaker's avatar, is the model sent the name.
        name = message.get("name") if message.get("original_avatar") else None
        draft.add_reasoning("text", text=extra.get("reasoning"))
        draft.add_content("assistant", text, name=name)
        draft.keep_usage(extra.get("model"))
        draft.end_reply()


FORMAT = Format(
    "SillyTavern chat", lambda x: _is_header(x) or _is_message(x), _read, skips_broken_lines=True
)
