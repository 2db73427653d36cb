"""Formats without a reader are refused by name, and no reader turns unknown parts into text."""

import pytest

from tests.talk import assistant, call, system, user
from tests.transcripts.reading import CHAT, format_of, messages, notes, read, refusal, text, zipped

NEW = {"type": "hologram", "depth": 3}
PI = [user(), assistant([{"type": "toolCall", "name": "f"}])]


@pytest.mark.parametrize("content", [PI, {"messages": PI}, [CHAT, PI]])
def test_messages_of_another_format_are_refused_by_name_wherever_they_stand(content):
    assert "pi agent's messages: Memory Lab does not read that format" in refusal(content)


def test_a_zip_names_the_format_of_what_it_leaves_out():
    files = {"a.json": PI, "b.json": PI}
    left_out = "files with the pi agent's messages, a format that is not read (2)"
    assert left_out in refusal(zipped(files))
    assert left_out in notes(zipped(files | {"c.json": CHAT}))


def test_parts_alone_do_not_make_a_file_geminis():
    assert "no other format" in refusal([{"parts": [{"sku": 7}]}])
    assert "has no content" in refusal([{"role": "user", "parts": [{"body": "u"}]}])


def test_only_springs_own_columns_make_a_table_springs():
    def rows(*said):
        return [
            {"session": "s", "type": role, "message": words, "time": f"2024-03-14T09:30:0{n}Z"}
            for n, (role, words) in enumerate(said)
        ]

    talk = rows(("user", "u"), ("assistant", "a"))
    [transcript] = read(talk)
    assert (format_of(talk), transcript.messages) == (
        "Table of roles and contents",
        [user(), assistant()],
    )
    assert transcript.times[1] - transcript.times[0] == 10**6
    assert "no other format" in refusal(rows(("user", user())))
    assert "item 2 has an object where" in refusal(rows(("user", "u"), ("assistant", assistant())))


@pytest.mark.parametrize(
    "content",
    [
        [assistant([{"type": "thinking", "thinking": ""}, NEW, text("a")])],
        [{"role": "model", "parts": [{"hologram": {"depth": 3}}, {"text": "a"}]}],
        [{"role": "assistant", "parts": [NEW, {"type": "text", "content": "a"}]}],
        [assistant([NEW, {"type": "output_text", "text": "a"}])],
        [{"type": "ai", "content": [NEW, text("a")]}],
        [{"type": "AI", "contents": [NEW, {"type": "TEXT", "text": "a"}]}],
        {"system": [NEW], "messages": [assistant("a")]},
        {"chat_messages": [{"sender": "assistant", "content": [NEW, text("a")]}]},
    ],
    ids=["Anthropic", "Gemini", "OTel", "Responses", "LangChain", "4j", "system", "Claude.ai"],
)
def test_an_unknown_part_is_left_out_with_a_note(content):
    assert messages(content) == [assistant("a")]
    assert notes(content) == "Left out: parts of the type 'hologram' (1)."


def test_openais_own_messages_keep_an_unknown_part_and_say_so():
    assert messages([user([NEW])]) == [user([NEW])]
    assert "'hologram' are not OpenAI's, and were kept" in notes([user([NEW])])


@pytest.mark.parametrize(
    "content", [[{"from": "human", "value": NEW}], [{"type": "message", **user(NEW)}]]
)
def test_an_object_is_not_taken_for_a_speakers_words(content):
    assert "has an object where the message's text belongs" in refusal(content)


def test_a_system_prompt_beside_the_messages_is_read_once():
    for listed in ([user()], [system(), user()]):
        assert messages({"system_prompt": "Be brief.", "messages": listed}) == [system(), user()]


def test_a_reply_with_unknown_parts_is_not_taken_for_an_empty_one():
    reply = {"role": "assistant", "parts": [{"body": "a"}]}
    assert '"parts" in no format that can be read' in refusal([user(), reply])


def test_a_call_that_is_also_a_block_is_read_once():
    block = {"type": "tool_use", "id": "c", "name": "look_up", "input": {}}
    assert messages([call("c") | {"content": [block]}]) == [call("c")]
