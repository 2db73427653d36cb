"""The exports of ChatGPT and Claude.ai, loose and zipped."""

from zipfile import ZIP_BZIP2

import pytest

from memory_core.transcripts import base
from tests.talk import assistant, result, user
from tests.transcripts.reading import (
    CHAT,
    MARCH_14,
    calling,
    format_of,
    ids_in,
    image,
    messages,
    notes,
    problems,
    read,
    refusal,
    text,
    zipped,
)


def node(role, *parts, name=None, **more):
    content = {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role, "name": name}, "content": content, **more}


def chatgpt(*nodes, title="Trip"):
    mapping = {"0": {"message": None, "parent": None}}
    for number, message in enumerate(nodes, 1):
        timed = {"create_time": MARCH_14 / 1e6 + number, **message}
        mapping[str(number)] = {"message": timed, "parent": str(number - 1)}
    return {"title": title, "mapping": mapping, "current_node": str(len(nodes))}


def claude(*said):
    return {"name": "Trip", "chat_messages": list(said)}


def test_chatgpt_follows_the_current_branch_and_counts_the_rest():
    conversation = chatgpt(
        node("system", "", metadata={"is_visually_hidden_from_conversation": True}),
        node("user", content={"content_type": "user_editable_context", "user_profile": "Mira"}),
        node("user", "u"),
        node("assistant", "a\ue200cite\ue202turn0search1\ue201"),
    )
    conversation["mapping"]["x"] = {"parent": "3", "message": node("assistant", "old")}
    export = [{"version": 2}, None, conversation, chatgpt()]
    [transcript] = read(export)
    assert (transcript.title, transcript.messages) == ("Trip", [user(), assistant()])
    assert transcript.times == [MARCH_14 + 3_000_000, MARCH_14 + 4_000_000]
    assert notes(export) == (
        "Left out: entries that are not conversations (2); conversations without messages (1); "
        "messages on abandoned branches (1); hidden or empty messages (1); "
        "hidden custom instructions and memories (1); citation marks (1)."
    )
    assert read({"conversations": [{**conversation, "current_node": None}]}) == [transcript]


def test_chatgpt_tools_thoughts_and_images():
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://f"}
    thoughts = {"content_type": "thoughts", "thoughts": [{"summary": "Plan", "content": "Add."}]}
    listed = messages(
        chatgpt(
            node("user", picture, "u"),
            node("assistant", content=thoughts),
            node("assistant", content={"content_type": "code", "text": "1+1"}, recipient="python"),
            node("tool", name="python", content={"content_type": "execution_output", "text": "2"}),
            node("tool", "more", name="python"),
            node("assistant", '{"fact": 1}', recipient="bio"),
            node("assistant", "a"),
            node("tool", picture, name="draw"),
        )
    )
    [id] = ids_in(listed[1])
    reasoned = [{"type": "reasoning.summary", "summary": "Plan\nAdd."}]
    assert listed[:3] == [
        user([image("sediment://f"), text("u")]),
        calling("python", '{"input": "1+1"}', id, reasoning_details=reasoned),
        {**result(id, "2\nmore"), "name": "python"},
    ]
    assert [each["role"] for each in listed[3:]] == ["assistant", "tool"] * 2
    assert problems(listed) == []


def test_a_tree_with_a_loop_is_refused():
    conversation = chatgpt(node("user", "u"))
    conversation["mapping"]["0"]["parent"] = "1"
    assert refusal(conversation) == "chat.json has messages that are their own ancestors."


def test_claude_reads_blocks_once_with_documents_and_tools():
    export = claude(
        {
            "sender": "human",
            "text": "u",
            "content": [text("u")],
            "created_at": "2024-03-14T09:30:00Z",
            "attachments": [{"file_name": "a.txt", "extracted_content": "48213"}],
            "files": [{"file_name": "a.txt"}, {"file_name": "b.png"}],
        },
        {
            "sender": "assistant",
            "text": "",
            "content": [
                {"type": "tool_use", "name": "search", "input": {}},
                {"type": "tool_result", "name": "search", "content": [text("t")]},
                text("a"),
            ],
        },
        {"sender": "human", "text": "only text", "content": [text("")]},
    )
    [transcript] = read([export])
    [id] = ids_in(transcript.messages[1])
    assert transcript.messages == [
        user("[a.txt]\n48213\nu"),
        calling("search", "{}", id),
        result(id),
        assistant(),
        user("only text"),
    ]
    assert transcript.times[0] == MARCH_14
    assert (format_of(export), notes(export)) == ("Claude.ai export", "Left out: attachments (1).")


def test_claude_follows_the_newest_branch():
    export = claude(
        *(
            {"uuid": id, "parent_message_uuid": parent, "sender": sender, "text": id}
            for id, parent, sender in [("u", "0", "human"), ("x", "u", "ai"), ("a", "u", "ai")]
        )
    )
    assert messages(export) == [user(), assistant()]
    assert notes(export) == "Left out: messages on abandoned branches (1)."


def test_a_split_export_is_read_in_order_and_its_other_files_are_not():
    parts = {f"x/conversations-{n}.json": [chatgpt(node("user", "u"), title=n)] for n in (10, 2)}
    others = {"user.json": {"email": "e"}, "upload.json": CHAT, "__MACOSX/._user.json": "\0"}
    archive = zipped({**parts, "x/conversations-11.json": [], **others})
    assert [each.title for each in read(archive)] == ["2", "10"]
    assert notes(archive).startswith(
        "Left out: other files in the ZIP (3). chat.json, x/conversations-11.json holds an empty"
    )
    assert format_of(archive) == "ChatGPT export"


def test_any_other_zip_is_read_by_its_files_contents():
    others = {"c.png": b"\x89PNG", "d.bin": b"\x81\x01" * 9, "e.txt": "Café".encode("cp1252")}
    archive = zipped({"a.json": CHAT, "b.csv": "role,content\nuser,u", **others})
    assert [each.messages for each in read(archive)] == [CHAT, [user()]]
    assert notes(archive) == "Left out: other files in the ZIP (3)."


def test_the_limit_counts_unzipped_bytes(monkeypatch):
    monkeypatch.setattr(base, "MAX_FILE_BYTES", 5000)
    archive = zipped({f"conversations-{n}.json": " " * 3000 for n in range(2)})
    assert "over the limit of 500 MB for a file once unzipped" in refusal(archive)


@pytest.mark.parametrize(
    ("archive", "sentence"),
    [
        (zipped({"a.json": CHAT})[:-30], "is a ZIP archive that is damaged or cut short."),
        (zipped({"conversations.json": "[{", "a": ""}), "conversations.json, line 1, column 3"),
        (zipped({"a.json": CHAT}, ZIP_BZIP2), "a method other than Deflate"),
        (zipped({"[Content_Types].xml": ""}), "save it as CSV"),
        (zipped({"a.zip": zipped({})}), "a.zip is a ZIP archive inside another"),
        (zipped({"a": "x", "b": "y"}), "has no messages. Left out: other files in the ZIP (2)."),
    ],
    ids=range(6),
)
def test_a_bad_zip(archive, sentence):
    assert sentence in refusal(archive)


def test_chatgpts_markers_become_the_words_that_the_site_shows():
    def marked(*fields):
        return "\ue200" + "\ue202".join(fields) + "\ue201"

    said = (
        marked("image_group", '{"query": ["pier"]}')
        + "Go to "
        + marked("entity", '["city","Moss","in Norway"]')
        + " by "
        + marked("url", "ferry", "https://example.com")
    )
    export = chatgpt(node("assistant", said))
    assert messages(export) == [assistant("Go to Moss by [ferry](https://example.com)")]
    assert notes(export) == "Left out: image groups and other widgets (1)."


def test_what_claude_ai_injects_is_not_the_users_words():
    injected = {"type": "injected_prompt_block", "prompt": "Mira likes tea."}
    export = claude({"sender": "human", "text": "u", "content": [injected, text("u")]})
    assert messages(export) == [user()]
    assert notes(export) == "Left out: hidden instructions and memories that the site added (1)."


def test_claude_ais_manifest_says_what_to_download_and_keeps_its_links_private():
    link = {"category": "conversations", "export_url": "https://example.com/secret"}
    said = refusal({"instructions": "Download each file.", "data_files": [link]})
    assert "download its conversations-000.zip" in said
    assert "secret" not in said
