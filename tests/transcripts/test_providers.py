"""Anthropic's, Gemini's and the Responses API's requests."""

import pytest

from tests.talk import TOOLS, assistant, result, system, user
from tests.transcripts.reading import (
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
)

SCHEMA = {"type": "object"}
CLAUDE = "anthropic-claude-v1"
PIXEL = "data:image/png;base64,AAAA"
ANTHROPIC = {
    "system": [{**text("Be brief."), "cache_control": {"type": "ephemeral"}}],
    "tools": [
        {"name": "look_up", "input_schema": SCHEMA},
        {"type": "web_search_20250305", "name": "web_search"},
    ],
    "messages": [
        user(
            [
                {
                    "type": "image",
                    "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
                }
            ]
        ),
        assistant(
            [
                {"type": "thinking", "thinking": "Hm.", "signature": "sig"},
                {"type": "redacted_thinking", "data": "sealed"},
                text("Looking."),
                {"type": "tool_use", "id": "t1", "name": "look_up", "input": {"q": "é"}},
            ]
        ),
        user(
            [
                text("And hurry."),
                {
                    "type": "tool_result",
                    "tool_use_id": "t1",
                    "content": [text("No")],
                    "is_error": True,
                },
            ]
        ),
    ],
}
GEMINI = {
    "system_instruction": {"parts": [{"text": "Be brief."}]},
    "tools": [{"functionDeclarations": [{"name": "look_up", "parameters": SCHEMA}]}],
    "contents": [
        {"parts": [{"text": "See"}, {"inline_data": {"mimeType": "image/png", "data": "AAAA"}}]},
        {
            "role": "model",
            "parts": [
                {"text": "Hm.", "thought": True},
                {"functionCall": {"name": "a", "args": {"n": 1}}, "thought_signature": "sig"},
                {"function_call": {"name": "b"}, "text": None},
            ],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": "b", "response": {"v": 2}}},
                {"function_response": {"name": "a", "response": {"v": 1}}},
            ],
        },
        {"role": "model", "parts": [{"text": "Done."}]},
    ],
}
ITEMS = [
    {"id": "1", "type": "message", **user([{"type": "input_text", "text": "Go"}])},
    {"id": "2", "type": "reasoning", "summary": [{"text": "Hm."}], "encrypted_content": "sealed"},
    {"id": "3", "type": "message", **assistant([{"type": "output_text", "text": "Looking."}])},
    {"id": "4", "type": "function_call", "call_id": "c", "name": "look_up", "arguments": "{}"},
    {"id": "5", "type": "function_call_output", "call_id": "c", "output": "t"},
]
REASONED = [
    {"type": "reasoning.summary", "summary": "Hm."},
    {"type": "reasoning.encrypted", "data": "sealed", "id": "2", "format": "openai-responses-v1"},
]
FROM_ITEMS = [
    user("Go"),
    calling("look_up", "{}", "c", "Looking.", reasoning_details=REASONED),
    result("c"),
]


def test_anthropic():
    [transcript] = read(ANTHROPIC)
    reasoned = [
        {"type": "reasoning.text", "text": "Hm.", "signature": "sig", "format": CLAUDE},
        {"type": "reasoning.encrypted", "data": "sealed", "format": CLAUDE},
    ]
    assert transcript.messages == [
        system(),
        user([image(PIXEL)]),
        calling("look_up", '{"q": "é"}', "t1", "Looking.", reasoning_details=reasoned),
        {**result("t1", "No"), "is_error": True},
        user("And hurry."),
    ]
    assert transcript.tools == TOOLS
    assert notes(ANTHROPIC) == "Left out: definitions of a provider's built-in tools (1)."


def test_a_bare_list_is_named_by_its_first_telling_message():
    assert format_of([user(), *ANTHROPIC["messages"][1:]]) == "Anthropic messages"


def test_a_tool_that_anthropic_ran_splits_the_reply():
    blocks = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "T"}]},
        text("Found."),
    ]
    assert messages([assistant(blocks)]) == [
        calling("web_search", "{}", "s"),
        result("s", '{"title": "T"}'),
        assistant("Found."),
    ]


def test_an_image_in_a_result_is_set_aside_since_openai_takes_only_text_there():
    shot = {
        "type": "tool_result",
        "tool_use_id": "c",
        "content": ANTHROPIC["messages"][0]["content"],
    }
    assert messages([user([shot])]) == [
        {**result("c", "[image_url]"), "attachments": [image(PIXEL)]}
    ]
    assert "but not counted (1)" in notes([user([shot])])


def test_thinking_is_reasoning_and_not_the_replys_text():
    [reply] = messages([assistant([{"type": "thinking", "thinking": "Hm."}, text("a")])])
    assert reply == assistant("a", reasoning_details=[{"type": "reasoning.text", "text": "Hm."}])


def test_gemini():
    [transcript] = read(GEMINI)
    first, asked, reply, *results, last = transcript.messages
    assert (first, asked, last) == (system(), user([text("See"), image(PIXEL)]), assistant("Done."))
    assert reply["reasoning_details"] == [{"type": "reasoning.text", "text": "Hm."}]
    a, b = reply["tool_calls"]
    assert a["function"] == {"name": "a", "arguments": '{"n": 1}'}
    assert a["extra_content"] == {"google": {"thought_signature": "sig"}}
    assert results == [
        {**result(b["id"], '{"v": 2}'), "name": "b"},
        {**result(a["id"], '{"v": 1}'), "name": "a"},
    ]
    assert transcript.tools == TOOLS
    assert format_of(GEMINI) == "Gemini contents"


def test_made_up_ids_differ_between_calls_and_hold_between_windows():
    contents = GEMINI["contents"]
    twice = messages(contents * 2)
    assert len({*ids_in(twice[1]), *ids_in(twice[6])}) == 4
    assert problems(twice) == []
    assert ids_in(messages(contents[1:])[0]) == ids_in(twice[1])


@pytest.mark.parametrize(
    "content",
    [
        ITEMS,
        ITEMS[::-1],
        {"object": "list", "data": ITEMS},
        {"object": "list", "data": ITEMS[::-1]},
        {"input": "Go", "output": ITEMS[1:], "model": "m"},
        {"input": [user("Go"), ITEMS[1], assistant("Looking."), *ITEMS[3:]]},
    ],
)
def test_responses(content):
    assert messages(content) == FROM_ITEMS
    assert format_of(content) == "OpenAI Responses items"


def test_instructions_and_flat_tools():
    tools = [{"type": "function", "name": "look_up", "parameters": SCHEMA}]
    [transcript] = read({"instructions": "Be brief.", "input": ITEMS, "tools": tools})
    assert (transcript.messages, transcript.tools) == ([system(), *FROM_ITEMS], TOOLS)


def test_a_listing_says_what_it_lacks():
    said = notes({"data": [{"id": "6", "type": "compaction"}, *ITEMS[::-1]], "has_more": True})
    assert "compaction items, which have no form as a message (1)" in said
    assert "only a part" in said
    assert "newest first" in said


def test_a_listing_that_reads_either_way_says_which_was_taken():
    assert "taken as oldest first" in notes([ITEMS[0], ITEMS[2], ITEMS[0]])
    assert notes([*ITEMS[:3], ITEMS[0]]) == ""


def test_a_message_that_breaks_its_format_is_named():
    assert refusal({"messages": [assistant([{"type": "tool_use"}])]}) == (
        'chat.json, message 1 cannot be read as Anthropic messages: it lacks "name".'
    )


@pytest.mark.parametrize(
    "item",
    [
        {"type": "additional_tools", "role": "developer", "tools": []},
        {"type": "tool_search_output", "tools": []},
        {"type": "program", "call_id": "p", "code": "1"},
        {"type": "configuration_update"},
        {"type": "compaction_trigger"},
        {"type": "not_invented_yet"},
    ],
    ids=lambda item: item["type"],
)
def test_an_item_that_is_no_message_costs_only_itself(item):
    item = {"id": "0", **item}
    for content in ([item, *ITEMS], [*ITEMS[::-1], item], {"input": [*ITEMS, item]}):
        assert messages(content) == FROM_ITEMS
        assert f"{item['type']} items, which have no form as a message (1)" in notes(content)
    assert messages({"input": [user(), item]}) == [user()]


def test_built_in_tools_that_the_application_ran_are_rounds():
    items = [
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "a", "output": [{"stdout": "x"}]},
        {"type": "apply_patch_call", "call_id": "b", "operation": {"path": "x"}},
        {"type": "apply_patch_call_output", "call_id": "b", "output": "done"},
    ]
    assert messages(items) == [
        calling("shell", '{"commands": ["ls"]}', "a"),
        result("a", '[{"stdout": "x"}]'),
        calling("apply_patch", '{"path": "x"}', "b"),
        result("b", "done"),
    ]


def test_geminis_signature_says_whose_it_is_and_its_code_is_a_round():
    parts = [
        {"text": "Hm.", "thought": True, "thoughtSignature": "sig"},
        {"executableCode": {"code": "1+1"}},
        {"codeExecutionResult": {"output": "2"}},
        {"text": "a"},
    ]
    reply, ran, last = messages([{"role": "model", "parts": parts}])
    assert reply["reasoning_details"] == [
        {"type": "reasoning.text", "text": "Hm.", "signature": "sig", "format": "google-gemini-v1"}
    ]
    assert (ran["tool_call_id"], ran["content"]) == (*ids_in(reply), '{"output": "2"}')
    assert last == assistant()


def test_media_keeps_its_type():
    parts = [
        {"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}},
        {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://b/clip"}},
    ]
    [asked] = messages([{"role": "user", "parts": parts}])
    assert [part["file"] for part in asked["content"]] == [
        {"file_data": "data:audio/wav;base64,AAAA"},
        {"file_id": "gs://b/clip", "format": "video/mp4"},
    ]


def test_search_results_and_documents_of_blocks_are_text():
    found = {"type": "search_result", "title": "T", "source": "s", "content": [text("x")]}
    document = {"type": "document", "source": {"type": "content", "content": [text("y")]}}
    assert messages([user([found, document])]) == [user("T\ns\nx\ny")]


@pytest.mark.parametrize(
    "write",
    [
        lambda role, words: {"role": role, "content": words},
        lambda role, words: {"role": role, "content": [{"type": "input_text", "text": words}]},
        lambda role, words: {"role": role, "parts": [{"type": "text", "content": words}]},
        lambda role, words: {"from": role, "value": words},
    ],
)
def test_developer_and_later_system_messages_stay_where_they_are(write):
    said = [("system", "1"), ("developer", "2"), ("user", "3"), ("system", "4"), ("user", "5")]
    listed = messages([write(*each) for each in said])
    assert [(message["role"], message["content"]) for message in listed] == said
