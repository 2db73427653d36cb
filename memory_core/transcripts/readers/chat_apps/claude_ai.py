"""Claude.ai's data export: a list of conversations, each a list or a tree of messages."""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.draft import Draft, role_named
from memory_core.transcripts.parts import text_part
from memory_core.transcripts.readers import anthropic
from memory_core.transcripts.readers.chat_apps.exports import ABANDONED, branch_to, export_format
from memory_core.transcripts.times import micros

_PARENT = "parent_message_uuid"


def _recognises(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("chat_messages"), list)


def _transcript(conversation: Json, place: str, notes: Notes) -> Transcript:
    messages = _current_branch(conversation, place)
    abandoned = len(conversation["chat_messages"]) - len(messages)
    notes.left_out(ABANDONED, abandoned)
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
    if None in nodes or not all(message.get(_PARENT) for message in messages[1:]):
        return messages
    leaf = conversation.get("current_leaf_message_uuid")
    if leaf not in nodes:
        parents = {message.get(_PARENT) for message in messages}
        leaves = [key for key in reversed(nodes) if key not in parents] or list(nodes)
        leaf = max(leaves, key=lambda key: micros(nodes[key].get("created_at")) or 0, default=None)
    return branch_to(leaf, nodes, _PARENT, place)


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


FORMAT = export_format("Claude.ai export", _recognises, _transcript)
