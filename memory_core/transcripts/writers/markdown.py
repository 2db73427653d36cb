"""Write Markdown for people. A conversation's own text stands in code, so it is never markup."""

import re
from collections.abc import Iterable, Mapping, Sequence

from memory_core.json_data import encodable
from memory_core.messages import Message, counted, data_of, readable
from memory_core.reasoning import reasoning_of

# Control characters would act on a terminal, so their pictures stand in.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}


def markdown(
    title: str,
    facts: Mapping[str, str],
    messages: Iterable[Message],
    remarks: Mapping[int, Sequence[str]],
) -> str:
    """Render a conversation. The keys of `facts` must be our own. `remarks` are by seq."""
    blocks = [f"# {_span(title)}", "\n".join(f"- {k}: {_span(v)}" for k, v in facts.items())]
    for message in messages:
        data = data_of(message)
        name = f" {_span(data['name'])}" if data.get("name") else ""
        figures = f"{message.created_at:%Y-%m-%d %H:%M:%S} UTC · {counted(message.tokens, 'token')}"
        about = "damaged" if message.damaged else f"{message.role}{name} · {figures}"
        blocks.append(f"## {message.seq} · turn {message.turn} · {about}")
        if reasoning := reasoning_of(data):
            blocks.append(f"Reasoning:\n\n{_fenced(reasoning)}\n\nReply:")
        blocks.append(_fenced(readable(message)))
        blocks += (f"> {_sentence(remark)}" for remark in remarks.get(message.seq, ()))
    return "\n\n".join(blocks) + "\n"


def _shown(text: str) -> str:
    return str(encodable(text)).replace("\r\n", "\n").translate(_PICTURES)


def _ticks(text: str, least: int) -> str:
    """Return a run of backticks longer than any in the text, which therefore cannot close it."""
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)


def _fenced(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}text\n{_shown(text)}\n{fence}"


def _span(text: str) -> str:
    line = _shown(" ".join(text.split()))
    ticks = _ticks(line, 1)
    pad = " " if "`" in line or not line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def _sentence(text: str) -> str:
    """Leave a plain sentence as it is. Put any other in code: it may hold a plugin's words."""
    is_plain = re.fullmatch(r"[A-Z](?:[A-Za-z0-9 ,;()'-]|\.(?![A-Za-z])|: |(?<=\w)_(?=\w))*", text)
    return text if is_plain else _span(text)
