"""Open WebUI's export: a list of chats, each with a tree of messages under "history".

A reply has its reasoning and tool calls as Responses items, or in older releases as <details>
elements inside its text.
"""

import html
import re
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.draft import Draft, Rounds, role_named
from memory_core.transcripts.fields import parse_if_json
from memory_core.transcripts.parts import as_text, image_part, message_text, text_part
from memory_core.transcripts.readers import responses
from memory_core.transcripts.readers.chat_apps.exports import (
    ABANDONED,
    FAILED,
    branch_to,
    export_format,
)
from memory_core.transcripts.times import micros

_DETAILS = re.compile(r'(<details type="(?:reasoning|tool_calls)"[^<>]*>)')
_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')
_QUOTE_MARK = re.compile(r"^> ?", re.MULTILINE)


def _recognises(entry: Any) -> bool:
    match entry:
        case {"chat": {"history": {"messages": dict()}}} | {"history": {"currentId": _}}:
            return True
        case {"chat": {"messages": list(), "models": list()}}:
            return True
    return False


def _transcript(entry: Json, place: str, notes: Notes) -> Transcript:
    chat, draft = entry.get("chat", entry), Draft(notes)
    if system := (chat.get("params") or {}).get("system") or chat.get("system"):
        draft.set_origin(place)
        draft.add_content("system", message_text(system, place))
    for number, message in enumerate(_shown_branch(chat, place, notes), 1):
        where = f"{place}, message {number}"
        draft.set_origin(where, micros(message.get("timestamp"), where))
        role, text = role_named(message["role"], where), message_text(message.get("content"), where)
        images = _images(message, notes)
        notes.left_out("retrieved passages", len(message.get("sources") or ()))
        if role != "assistant":
            draft.add_content(role, [text_part(text), *images])
        elif text or images or message.get("output"):
            _add_reply(message, text, images, where, draft)
        else:
            notes.left_out(FAILED)
    return draft.transcript(entry.get("title") or chat.get("title"), ids=[entry.get("id")])


def _shown_branch(chat: Json, place: str, notes: Notes) -> list[Json]:
    history = chat.get("history") or {}
    nodes, leaf = history.get("messages"), history.get("currentId")
    if not nodes:
        return list(chat.get("messages") or ())
    branch = branch_to(leaf if leaf in nodes else next(reversed(nodes)), nodes, "parentId", place)
    notes.left_out(ABANDONED, len(nodes) - len(branch))
    return branch


def _images(message: Json, notes: Notes) -> list[Json]:
    files = message.get("files") or ()
    images = [
        image_part(file["url"])
        for file in files
        if file.get("url") and str(file.get("content_type") or file.get("type")).startswith("image")
    ]
    notes.left_out("attachments", len(files) - len(images))
    return images


def _add_reply(message: Json, text: str, images: list[Json], place: str, draft: Draft) -> None:
    rounds = Rounds(draft)
    if items := message.get("output"):
        for item in items:
            responses.DIALECT.add(item, place, draft)
        rounds.has_calls = any(item.get("type") == "function_call" for item in items)
    else:
        _add_marked_up(text, rounds)
    rounds.add_content(images)
    rounds.end(message.get("model"), message.get("usage"))


def _add_marked_up(text: str, rounds: Rounds) -> None:
    before, *pieces = _DETAILS.split(text)
    rounds.add_content(before.strip() if pieces else before)
    for tag, rest in zip(pieces[::2], pieces[1::2], strict=True):
        fields = {key: html.unescape(value) for key, value in _ATTRIBUTE.findall(tag)}
        inside, _, after = rest.partition("</details>")
        body = html.unescape(inside.split("</summary>", 1)[-1]).strip()
        if fields["type"] == "reasoning":
            rounds.add_reasoning(_QUOTE_MARK.sub("", body))
        else:
            result = as_text(parse_if_json(fields.get("result", body)))
            arguments, is_done = (
                parse_if_json(fields.get("arguments")),
                fields.get("done") != "false",
            )
            name = fields.get("name") or "unnamed"
            rounds.add_call(name, arguments, fields.get("id"), result if is_done else None)
        rounds.add_content(after.strip())


FORMAT = export_format("Open WebUI export", _recognises, _transcript)
