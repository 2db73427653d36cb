"""The exports of Open WebUI, LibreChat, SillyTavern and Google AI Studio."""

import html
import json

import pytest

from tests.talk import assistant, call, result, system, user
from tests.transcripts.reading import MARCH_14, image, messages, notes, read, refusal, text

THOUGHT = {"reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]}
STEPS = [call("c", arguments='{"to": "Moss"}') | THOUGHT, result("c", "<9>"), assistant()]


def webui(*nodes, current="2", **chat):
    history = {"currentId": current, "messages": {node["id"]: node for node in nodes}}
    return [{"id": "x", "title": "Ferry", "chat": {"history": history, **chat}}]


ASKED = user(id="1", parentId=None, timestamp=MARCH_14 // 10**6)


def test_open_webui_follows_the_shown_branch():
    usage = {"prompt_tokens": 9}
    files = [{"type": "image", "url": "https://x.test/a.png"}, {"type": "file", "url": "/f"}]
    shown = assistant(id="2", parentId="1", model="m", usage=usage)
    other = assistant("newer", id="3", parentId="1")
    export = webui(other, shown, ASKED | {"files": files}, params={"system": "Be brief."})
    [transcript] = read(export)
    assert transcript.messages == [
        system(),
        user([text("u"), image("https://x.test/a.png")]),
        assistant(attributes={"model": "m", "usage": usage}),
    ]
    assert (transcript.title, transcript.times[1]) == ("Ferry", MARCH_14)
    assert transcript.usage[2][:2] == ("m", 9)
    assert notes(export) == "Left out: messages on abandoned branches (1); attachments (1)."


def escaped(value):
    return html.escape(json.dumps(value))


THINKING = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hm.\n</details>\n'
TAG = '<details type="tool_calls" done="true" id="c" name="look_up" arguments="{}"'.format(
    escaped('{"to": "Moss"}')
)
ITEMS = [
    {"type": "reasoning", "content": [{"type": "output_text", "text": "Hm."}], "summary": None},
    {"type": "function_call", "call_id": "c", "name": "look_up", "arguments": '{"to": "Moss"}'},
    {
        "type": "function_call_output",
        "call_id": "c",
        "output": [{"type": "input_text", "text": "<9>"}],
    },
    {"type": "message", **assistant([{"type": "output_text", "text": "a"}])},
]


@pytest.mark.parametrize(
    "reply",
    [
        assistant(
            f'{THINKING}{TAG} result="{escaped("<9>")}">\n<summary>Ran</summary></details>\na'
        ),
        assistant(f"{THINKING}{TAG}>\n<summary>Ran</summary>\n{escaped('<9>')}\n</details>\na"),
        assistant("The same, marked up.", output=ITEMS),
    ],
)
def test_open_webuis_reasoning_and_calls_are_not_reply_text(reply):
    export = webui(ASKED, reply | {"id": "2", "parentId": "1", "usage": {"prompt_tokens": 9}})
    assert messages(export) == [user(), *STEPS]
    assert "token counts of replies with several steps" in notes(export)


def test_a_loop_of_parents_is_refused():
    assert "own ancestors" in refusal(webui(ASKED | {"parentId": "2"}, user(id="2", parentId="1")))


def libre(id, parent, words, **more):
    ids = {"messageId": id, "parentMessageId": parent}
    return ids | {"isCreatedByUser": words == "u", "sender": "GPT-4", "text": words, **more}


def test_librechat_follows_the_newest_branch_in_a_list_or_a_tree():
    used = {"id": "c", "name": "look_up", "args": '{"to": "Moss"}', "output": "<9>"}
    parts = [{"type": "think", "think": "Hm."}, {"type": "tool_call", "tool_call": used}, text("a")]
    asked, old, new = (
        libre("1", "0", "u"),
        libre("2", "1", "old"),
        libre("3", "1", "", content=parts),
    )
    for listed in (
        {"messages": [asked, old, new]},
        {"messages": [asked | {"children": [old, new]}]},
        {"messagesTree": [asked | {"children": [old, new]}]},
    ):
        export = {"options": {"promptPrefix": "Be brief."}} | listed
        assert messages(export) == [system(), user(), *STEPS]
        assert notes(export) == "Left out: messages on abandoned branches (1)."


def test_librechats_csv():
    table = (
        "sender,text,isCreatedByUser,error,unfinished,messageId,parentMessageId,createdAt\n"
        "Ann,u,true,false,false,1,0,2024-03-14T09:30:00Z\n"
        "GPT-4,a,false,false,false,2,1,2024-03-14T09:30:00Z\n"
        "GPT-4,No key,false,true,false,3,2,2024-03-14T09:30:00Z\n"
    )
    [transcript] = read(table)
    assert (transcript.messages, transcript.times) == ([user(), assistant()], [MARCH_14] * 2)
    assert "replies that failed (1)" in notes(table)


@pytest.mark.parametrize(
    "sent", ["March 14, 2024 9:30am", "2024-3-14 @09h 30m 00s 000ms", MARCH_14 // 1000]
)
def test_sillytavern_gives_what_the_model_was_sent(sent):
    used = {"id": "c", "name": "look_up", "parameters": '{"to": "Moss"}', "result": "<9>"}
    lines = [
        {"user_name": "You", "character_name": "Pilot"},
        {"is_user": False, "mes": "Be brief.", "extra": {"type": "narrator"}},
        {"is_user": True, "mes": "u", "send_date": sent},
        {"is_user": True, "is_system": True, "mes": "Hidden."},
        {"is_user": False, "mes": "", "extra": {"reasoning": "Hm."}},
        {"is_user": False, "is_system": True, "mes": "<b>", "extra": {"tool_invocations": [used]}},
        {"name": "Pilot", "is_user": False, "mes": "a", "swipes": ["b", "a", "c"]},
    ]
    chat = "\n".join(map(json.dumps, lines)) + '\n{"is_user": tr'
    [transcript] = read(chat)
    assert (transcript.messages, transcript.times[1]) == ([system(), user(), *STEPS], MARCH_14)
    for said in (
        "cannot be read (1)",
        "hidden or empty messages (1)",
        "swipes of a reply (2)",
        "card",
    ):
        assert said in notes(chat)


def test_ai_studios_chunks_make_messages():
    chunks = [
        {"role": "user", "driveDocument": {"id": "d"}, "createTime": "2024-03-14T09:30:00Z"},
        {"role": "user", "inlineImage": {"mimeType": "image/png", "data": "AAAA"}},
        {"role": "user", "text": "u"},
        {
            "role": "model",
            "parts": [{"text": "H", "thought": True}, {"text": "m.", "thought": True}],
        },
        {"role": "Model", "text": "ab", "parts": [{"text": "a"}, {"text": "b"}]},
    ]
    prompt = {
        "runSettings": {"model": "m"},
        "systemInstruction": {"text": "Be brief."},
        "chunkedPrompt": {"chunks": chunks, "pendingInputs": [{"role": "user", "text": ""}]},
    }
    [transcript] = read(prompt)
    assert transcript.messages == [
        system(),
        user([image("data:image/png;base64,AAAA"), text("u")]),
        assistant("ab", attributes={"model": "m"}) | THOUGHT,
    ]
    assert (transcript.times[1], notes(prompt)) == (MARCH_14, "Left out: attachments (1).")
