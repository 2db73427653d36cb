"""ChatGPT's data export: a list of conversations, each a tree of messages."""

import re
from typing import Any

from memory_core.json_data import Json
from memory_core.messages import text_of
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.draft import Draft, role_named
from memory_core.transcripts.fields import parse_if_json
from memory_core.transcripts.parts import content_of, image_part, text_part
from memory_core.transcripts.readers.chat_apps.exports import ABANDONED, branch_to, export_format
from memory_core.transcripts.times import micros

# ChatGPT draws a link, a name or a widget in place of these: a kind and its arguments, set off
# by private-use characters.
_MARKER = re.compile("\ue200(\\w+)\ue202([^\ue200\ue201]*)\ue201")
_TEXT_FIELDS = ("text", "result", "summary", "content")


def _recognises(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("mapping"), dict)


def _transcript(conversation: Json, place: str, notes: Notes) -> Transcript:
    nodes = {key: node for key, node in conversation["mapping"].items() if node}
    leaf = conversation.get("current_node")
    path = branch_to(leaf if leaf in nodes else _newest_leaf(nodes), nodes, "parent", place)
    messages = [node["message"] for node in path if node.get("message")]
    written = sum(bool(node.get("message")) for node in nodes.values())
    notes.left_out(ABANDONED, written - len(messages))
    draft = Draft(notes)
    for number, message in enumerate(_with_results_joined(messages), 1):
        where = f"{place}, message {number}"
        draft.set_origin(where, micros(message.get("create_time"), where))
        _add_message(message, role_named(message["author"]["role"], where), draft)
    draft.close_unanswered_calls()
    id = conversation.get("conversation_id") or conversation.get("id")
    return draft.transcript(conversation.get("title"), ids=[id])


def _newest_leaf(nodes: Json) -> str | None:
    def age(key: str) -> int:
        return micros((nodes[key].get("message") or {}).get("create_time")) or 0

    parents = {node.get("parent") for node in nodes.values()}
    return max((key for key in reversed(nodes) if key not in parents), key=age, default=None)


def _with_results_joined(messages: list[Json]) -> list[Json]:
    """Join a tool's answer that is spread over several nodes, such as one for each page read."""
    joined: list[Json] = []
    for message in messages:
        if joined and _tool(message) and _tool(message) == _tool(joined[-1]):
            parts = [*_pieces(joined[-1]), *_pieces(message)]
            joined[-1] = {**joined[-1], "content": {"parts": parts}}
        else:
            joined.append(message)
    return joined


def _tool(message: Json) -> str | None:
    author = message["author"]
    return author.get("name") or "tool" if author["role"] == "tool" else None


def _add_message(message: Json, role: str, draft: Draft) -> None:
    content = message.get("content") or {}
    kind = str(content.get("content_type"))
    body = content_of([_part(piece, draft.notes) for piece in _pieces(message)])
    metadata = message.get("metadata") or {}
    is_hidden = metadata.get("is_visually_hidden_from_conversation") or kind == "reasoning_recap"
    if role == "assistant" and message.get("recipient") not in (None, "all"):
        draft.close_unanswered_calls()
        text = text_of({"content": body})
        arguments = text if isinstance(parse_if_json(text), dict) else {"input": text}
        draft.add_call(message["recipient"], arguments)
    elif role == "tool" and (draft.unanswered_calls() or (body and not is_hidden)):
        # The export omits some calls, such as those that drew an image.
        if not draft.unanswered_calls():
            draft.add_call(_tool(message), {})
        draft.add_result(body, tool=_tool(message))
    elif kind == "thoughts":
        draft.close_unanswered_calls()
        draft.end_reply_with_text()
        for thought in content.get("thoughts") or ():
            lines = thought.get("summary"), thought.get("content")
            draft.add_reasoning("summary", summary="\n".join(filter(None, lines)))
    elif kind.endswith("editable_context"):
        draft.notes.left_out("hidden custom instructions and memories")
    elif is_hidden or not body:
        draft.notes.left_out("hidden or empty messages")
    else:
        draft.close_unanswered_calls()
        draft.end_reply_with_text()
        draft.add_content(role, body, name=message["author"].get("name"))
        draft.notes.left_out("attachments", _unseen_attachments(metadata))


def _pieces(message: Json) -> list[Any]:
    content = message.get("content") or {}
    texts = (content[key] for key in _TEXT_FIELDS if content.get(key))
    return [piece for piece in content.get("parts") or [next(texts, "")] if piece]


def _part(piece: Any, notes: Notes) -> Json:
    match piece:
        case str(text) | {"text": str(text)}:
            return text_part(_MARKER.sub(lambda found: _shown(found[1], found[2], notes), text))
        case {"content_type": "image_asset_pointer", "asset_pointer": str(address)}:
            return image_part(address)
    notes.left_out("recordings and other parts without text")
    return text_part("")


def _shown(kind: str, arguments: str, notes: Notes) -> str:
    """Give the words that the site shows for a marker, which for most kinds are none."""
    first, _, second = arguments.partition("\ue202")
    if kind.endswith("entity"):
        match parse_if_json(first):
            case [_, str(name), *_]:
                return name
            case str(name) if not name.startswith(("[", "{")):
                return name
    elif kind in ("url", "link_title"):
        return f"[{first}]({second})" if second.startswith("http") else first
    is_citation = kind.endswith("cite")
    notes.left_out("citation marks" if is_citation else "image groups and other widgets")
    return ""


def _unseen_attachments(metadata: Json) -> int:
    """Count the documents, of which the export has only the names. Images are among the parts."""
    kinds = (str(each.get("mime_type")) for each in metadata.get("attachments") or ())
    return sum(not kind.startswith("image") for kind in kinds)


FORMAT = export_format("ChatGPT export", _recognises, _transcript)
