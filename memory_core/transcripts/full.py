"""Read and write the full format: a conversation a line, with its steps and evictions.

This module handles the envelope. What stands under "log" is the engine's.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json, checked_copy, to_portable_json
from memory_core.messages import EPOCH, checked_message, excerpt
from memory_core.transcripts.base import Format, Notes, Record, Transcript

VERSION = 2

_MARK = "memory-lab"
_MICROSECOND = timedelta(microseconds=1)


def full_line(transcript: Transcript) -> str:
    times = [
        None if micros is None else (EPOCH + micros * _MICROSECOND).isoformat()
        for micros in transcript.times or ()
    ]
    line = {
        "format": _MARK,
        "version": VERSION,
        "messages": transcript.messages,
        "times": times,
        "tools": transcript.tools,
        "log": transcript.log,
    }
    return to_portable_json({**line, "sha256": checksum(line)})


def is_lone_profile(transcript: Transcript) -> bool:
    """Say whether this line of an export is no conversation, but a profile that has none."""
    return not transcript.messages and "profile" in (transcript.log or {})


def checksum(line: Json) -> str:
    """Hash a line's values, so that its spacing and encoding may change.

    Keys are not sorted, since their order shows in prompts.
    """
    content = {key: value for key, value in line.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, separators=(",", ":")).encode()).hexdigest()


def _recognises(value: Any) -> bool:
    return isinstance(value, dict) and value.get("format") == _MARK


def _read(records: Iterable[Record], _: Notes) -> Iterator[Transcript]:
    for place, line in records:
        _check_envelope(place, line)
        try:
            yield _transcript(place, line)
        except InvalidInput:
            raise
        except (LookupError, TypeError, ValueError, OverflowError):
            raise InvalidInput(f"{place} is not a whole conversation of the full format.") from None


def _check_envelope(place: str, line: Any) -> None:
    if not _recognises(line):
        raise InvalidInput(f"{place} is not in Memory Lab's full format, as the file's start is.")
    version = line.get("version")
    if type(version) is int and version > VERSION:
        raise InvalidInput(
            f"{place} is in version {version} of the full format, from a newer release of Memory "
            f"Lab, and this release reads up to {VERSION}; upgrade to import it."
        )
    if version not in range(1, VERSION + 1) or line.get("sha256") != checksum(line):
        raise InvalidInput(
            f"{place} was edited or damaged after its export, so its steps cannot be trusted; "
            'export it again, or remove each line\'s "format" to import the messages alone.'
        )


def _transcript(place: str, line: Json) -> Transcript:
    log, tools = line["log"], checked_copy(line["tools"] or [], f'{place}, "tools"')
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise TypeError
    messages, times = [], []
    for number, (message, time) in enumerate(zip(line["messages"], line["times"], strict=True), 1):
        messages.append(checked_message(message, f"{place}, message {number}"))
        times.append(None if time is None else _micros(time))
    title = excerpt(str(log["title"] or log["id"]), 200)
    return Transcript(title, messages, tools or None, times, log=log)


def _micros(time: str) -> int:
    return (datetime.fromisoformat(time).astimezone(EPOCH.tzinfo) - EPOCH) // _MICROSECOND


FORMAT = Format("Memory Lab's full format", _recognises, _read)
