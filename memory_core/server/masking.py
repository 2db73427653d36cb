"""Keeps the operator's key out of an answer that the proxy relays, however it is cut up."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress

from memory_core.json_data import Json, to_portable_json
from memory_core.models.key_masking import KeyMask, StreamMask


async def masked_body(chunks: AsyncIterator[bytes], mask: KeyMask) -> AsyncIterator[bytes]:
    """Pass a body on line by line, since no key spans two. Lines without one stay as they are."""
    events, held = StreamMask(mask), list[tuple[bytes, Json | None]]()

    def release() -> bytes:
        lines = [_rewritten(line, event) if events.has_masked else line for line, event in held]
        held.clear()
        return mask.data(b"".join(lines))

    async for lines in _whole_lines(chunks):
        ready = []
        for line in lines:
            held.append((line, event := _event_in(line)))
            if event:
                events.add(event)
            if not events.is_waiting:
                ready.append(release())
        if ready:
            yield b"".join(ready)
    if held:
        yield release()


async def _whole_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """Yield the lines that each chunk completes, and at the end whatever is left."""
    rest = bytearray()
    async for chunk in chunks:
        if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
            yield (bytes(rest) + chunk[:end]).splitlines(keepends=True)
            rest.clear()
        rest += chunk[end:]
    if rest:
        yield [bytes(rest)]


def _event_in(line: bytes) -> Json | None:
    if line.startswith(b"data:"):
        with suppress(ValueError, RecursionError):
            event = json.loads(line[5:])
            return event if isinstance(event, dict) else None
    return None


def _rewritten(line: bytes, event: Json | None) -> bytes:
    if event == _event_in(line):
        return line
    return b"data: " + to_portable_json(event).encode() + line[len(line.rstrip(b"\r\n")) :]
