"""Claude.ai's data export."""

from memory_core.json_data import Json
from memory_core.transcripts.draft import Draft
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.parts import text_part
from memory_core.transcripts.readers import anthropic
from memory_core.transcripts.readers.branches import branch, export_format
from memory_core.transcripts.roles import role_named
from memory_core.transcripts.times import micros
from memory_core.transcripts.transcript import Transcript

_PARENT = "parent_message_uuid"


def _convert(conversation: Json, place: str, notes: Notes) -> Transcript:
    messages = _current_branch(conversation, place)
    notes.left_out(
        "messages on abandoned branches", len(conversation["chat_messages"]) - len(messages)
    )
    draft = Draft(notes)
    for number, message in enumerate(messages, 1):
        where = f"{place}, message {number}"
        draft.at(where, micros(message.get("created_at"), where))
        role, blocks = role_named(message["sender"], where), _blocks(message, notes)
        if role == "assistant":
            for block in blocks or [text_part("")]:
                anthropic.add_block(block, draft)
            draft.settle_calls()
            draft.end_reply()
        else:
            draft.say(role, [*_attached(message, notes), *anthropic.parts_of(blocks, notes)])
    return draft.transcript(conversation.get("name"), ids=[conversation.get("uuid")])


def _current_branch(conversation: Json, place: str) -> list[Json]:
    """Older exports name no parents, and list one branch."""
    messages: list[Json] = conversation["chat_messages"]
    nodes = {message.get("uuid"): message for message in messages}
    if None in nodes or not all(message.get(_PARENT) for message in messages[1:]):
        return messages
    leaf = conversation.get("current_leaf_message_uuid")
    if leaf not in nodes:
        parents = {message.get(_PARENT) for message in messages}
        leaves = [key for key in reversed(nodes) if key not in parents] or list(nodes)
        leaf = max(leaves, key=lambda key: micros(nodes[key].get("created_at")) or 0, default=None)
    return branch(leaf, nodes, _PARENT, place)


def _blocks(message: Json, notes: Notes) -> list[Json]:
    """`text` repeats the blocks, so it serves only where they say nothing."""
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
    """The model was sent a document's text ahead of the message. Images are only named."""
    read = [each for each in message.get("attachments") or () if each.get("extracted_content")]
    named = [*(message.get("attachments") or ()), *(message.get("files") or ())]
    unread = {each.get("file_name") for each in named} - {each.get("file_name") for each in read}
    notes.left_out("attachments", len(unread))
    return [
        text_part(f"[{each.get('file_name') or 'Pasted text'}]\n{each['extracted_content']}")
        for each in read
    ]


FORMAT = export_format("Claude.ai export", "chat_messages", list, _convert)
