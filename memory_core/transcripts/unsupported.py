"""Refuse by name the formats that have no reader, before a similar format's misreads them."""

import re
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.transcripts.base import UnknownFormat

_CLAUDE_MANIFEST = "the list of links that Claude.ai sends for an export"
_OUR_REPORTS = {
    "Markdown export": re.compile(rb"# `.*`\r?\n\r?\n- Id: `"),
    "CSV of steps": re.compile(rb"(\xef\xbb\xbf)?conversation,title,turn,step_in_turn,"),
}


class UnsupportedFormat(UnknownFormat):
    """The file is in a format that has a name and no reader."""

    def __init__(self, place: str, what: str) -> None:
        advice = (
            "download its conversations-000.zip and read that"
            if what == _CLAUDE_MANIFEST
            else "Memory Lab does not read that format; save the messages in OpenAI's chat format"
        )
        super().__init__(f"{place} holds {what}: {advice}.")
        self.what = what


def check_opening(opening: bytes, name: str) -> None:
    """Refuse a file that begins as one of the exports that are only for people to read."""
    for what, pattern in _OUR_REPORTS.items():
        if pattern.match(opening):
            raise InvalidInput(
                f"{name} is Memory Lab's {what}, which holds too little to be imported; export "
                "the conversations again in the full format."
            )


def check_record(record: Any, place: str) -> None:
    """Refuse a file's record if it is of such a format, or holds messages of one."""
    match record:
        case {"data_files": [{"export_url": _}, *_]}:
            raise UnsupportedFormat(place, _CLAUDE_MANIFEST)
    listed = record.get("messages", [record]) if isinstance(record, dict) else record
    for message in listed if isinstance(listed, list) else ():
        check_message(message, place)


def check_message(message: Any, place: str) -> None:
    """Refuse a message that is written in such a format."""
    content = message.get("content") if isinstance(message, dict) and "role" in message else None
    for part in content if isinstance(content, list) else ():
        if isinstance(part, dict) and part.get("type") == "toolCall":
            raise UnsupportedFormat(place, "the pi agent's messages")
