"""The data exports of ChatGPT and Claude.ai.

Each is a list of conversations, and each conversation a tree of messages. Only the branch that was
last on the screen is read.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import text_of
from memory_core.transcripts.base import Format, Notes, Record, Transcript
from memory_core.transcripts.draft import Draft, role_named, shaped_as
from memory_core.transcripts.fields import parse_if_json
from memory_core.transcripts.parts import content_of, image_part, text_part
from memory_core.transcripts.readers import anthropic
from memory_core.transcripts.times import micros

# ChatGPT draws a link, a name or a widget in place of these: a kind and its arguments, set off
# by private-use characters.
_MARKER = re.compile("\ue200(\\w+)\ue202([^\ue200\ue201]*)\ue201")
_TEXT_FIELDS = ("text", "result", "summary", "content")


_CLAUDE_PARENT = "parent_message_uuid"


def _export_format(
    name: str, key: str, kind: type, convert: Callable[[Json, str, Notes], Transcript]
) -> Format:
    """Make the format of an export, whose conversations have a value of `kind` under `key`."""

    def recognises(value: Any) -> bool:
        return isinstance(value, dict) and isinstance(value.get(key), kind)

    def read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
        for place, entry in records:
            if not recognises(entry):
                notes.left_out("entries that are not conversations")
                continue
            with shaped_as(place, f"a conversation of a {name}"):
                transcript = convert(entry, place, notes)
            yield transcript

    return Format(name, recognises, read)


def _branch_to(leaf: Any, nodes: Mapping[Any, Json], parent: str, place: str) -> list[Json]:
    """Return the nodes from the root down to `leaf`. Each names the one above under `parent`."""
    path: list[Json] = []
    while leaf in nodes:
        if len(path) == len(nodes):
            raise InvalidInput(f"{place} has messages that are their own ancestors.")
        path.append(nodes[leaf])
        leaf = nodes[leaf].get(parent)
    return path[::-1]


def _chatgpt_transcript(conversation: Json, place: str, notes: Notes) -> Transcript:
    nodes = {key: node for key, node in conversation["mapping"].items() if node}
    leaf = conversation.get("current_node")
    path = _branch_to(leaf if leaf in nodes else _newest_leaf(nodes), nodes, "parent", place)
    messages = [node["message"] for node in path if node.get("message")]
    written = sum(bool(node.get("message")) for node in nodes.values())
    notes.left_out("messages on abandoned branches", written - len(messages))
    draft = Draft(notes)
    for number, message in enumerate(_with_results_joined(messages), 1):
        where = f"{place}, message {number}"
        draft.set_origin(where, micros(message.get("create_time"), where))
        _add_chatgpt_message(message, role_named(message["author"]["role"], where), draft)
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


def _add_chatgpt_message(message: Json, role: str, draft: Draft) -> None:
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


def _claude_transcript(conversation: Json, place: str, notes: Notes) -> Transcript:
    messages = _current_branch(conversation, place)
    abandoned = len(conversation["chat_messages"]) - len(messages)
    notes.left_out("messages on abandoned branches", abandoned)
    draft = Draft(notes)
    for number, message in enumerate(messages, 1):
        where = f"{place}, message {number}"
        draft.set_origin(where, micros(message.get("created_at"), where))
        role, blocks = role_named(message["sender"], where), _blocks(message, notes)
        if role == "assistant":
            for block in blocks or [text_part("")]:
                anthropic.add_block(block, draft)
            draft.close_unanswered_calls()
            draft.end_reply()
        else:
            parts = [*_attached(message, notes), *anthropic.parts_of(blocks, notes)]
            draft.add_content(role, parts)
    return draft.transcript(conversation.get("name"), ids=[conversation.get("uuid")])


def _current_branch(conversation: Json, place: str) -> list[Json]:
    """Return the branch that was last on the screen. Older exports list only that one."""
    messages: list[Json] = conversation["chat_messages"]
    nodes = {message.get("uuid"): message for message in messages}
    if None in nodes or not all(message.get(_CLAUDE_PARENT) for message in messages[1:]):
        return messages
    leaf = conversation.get("current_leaf_message_uuid")
    if leaf not in nodes:
        parents = {message.get(_CLAUDE_PARENT) for message in messages}
        leaves = [key for key in reversed(nodes) if key not in parents] or list(nodes)
        leaf = max(leaves, key=lambda key: micros(nodes[key].get("created_at")) or 0, default=None)
    return _branch_to(leaf, nodes, _CLAUDE_PARENT, place)


def _blocks(message: Json, notes: Notes) -> list[Json]:
    """Return a message's blocks, or else its `text`, which otherwise only repeats them."""
    blocks = []
    for block in message.get("content") or ():
        if block["type"] in ("token_budget", "flag"):
            notes.left_out("markers of the site's own")
        elif block["type"] == "injected_prompt_block":
            notes.left_out("hidden instructions and memories that the site added")
        elif block.get("text") or block["type"] != "text":
            blocks.append(block)
    return blocks or ([text_part(message["text"])] if message.get("text") else [])


def _attached(message: Json, notes: Notes) -> list[Json]:
    """Return the documents' texts, which the model was sent first. Images are only named."""
    read = [each for each in message.get("attachments") or () if each.get("extracted_content")]
    named = [*(message.get("attachments") or ()), *(message.get("files") or ())]
    unread = {each.get("file_name") for each in named} - {each.get("file_name") for each in read}
    notes.left_out("attachments", len(unread))
    return [
        text_part(f"[{each.get('file_name') or 'Pasted text'}]\n{each['extracted_content']}")
        for each in read
    ]


FORMATS = (
    _export_format("ChatGPT export", "mapping", dict, _chatgpt_transcript),
    _export_format("Claude.ai export", "chat_messages", list, _claude_transcript),
)
