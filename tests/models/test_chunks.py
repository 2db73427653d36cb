"""Each stream gives the same reply in a conversation, in a call log and under Watch."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import InvalidInput, ModelError
from memory_core.hosting.watching.exchange import Exchange, call_in
from memory_core.models.chunks import merge_chunks
from memory_core.transcripts import Notes
from memory_core.transcripts.call_logs import MessagePool
from tests.talk import assistant, chat_under, user
from tests.transcripts.call_logs.logs import only, read

STREAMS = Path(__file__).parents[1] / "fixtures" / "streams"
REQUEST = {"messages": [user("Go.")]}
USAGE = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}


def chunk(delta, finish=None, index=0, **more):
    choice = {"index": index, "delta": delta, "finish_reason": finish}
    return {"object": "chat.completion.chunk", "choices": [choice], **more}


def stream(*deltas):
    return [*map(chunk, deltas), chunk({}, "stop")]


def sample(name):
    return json.loads((STREAMS / f"stream-{name}.jsonl").read_bytes())["response"]


def piece(arguments="", name=None, id=None, index=None):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": id, "function": function}]}


def sent(chunks):
    chat = chat_under("window")
    return chat.send("Go.", lambda _: iter(chunks)).to_openai(), chat.steps()[0].report


def logged(chunks):
    transcript = only({"request": REQUEST, "response": chunks})
    return transcript.messages[-1], transcript.calls[0].report


def watched(chunks):
    events = "".join(f"data: {json.dumps(each)}\n\n" for each in chunks) + "data: [DONE]\n\n"
    bodies = json.dumps(REQUEST).encode(), events.encode()
    call = call_in(Exchange(None, *bodies, ("", ""), True, 0, 1, 0.1), MessagePool(), Notes())
    return call.reply.data, call.report


@pytest.fixture(params=[sent, logged, watched])
def receive(request):
    return request.param


def calls_in(message):
    return [
        (call.get("id"), call["function"]["name"], call["function"]["arguments"])
        for call in message["tool_calls"]
    ]


def test_parallel_calls_that_all_have_index_0_stay_apart(receive):
    message, _ = receive(sample("parallel-index0"))
    assert calls_in(message) == [("a", "fare", '{"to":"Oslo"}'), ("b", "time", '{"to":"Bern"}')]


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        pytest.param(
            [
                piece("{", "f", "a", 0),
                piece("{", "g", "b", 1),
                piece("}", index=0),
                piece("}", index=1),
            ],
            [("a", "f", "{}"), ("b", "g", "{}")],
            id="interleaved by index",
        ),
        pytest.param(
            [
                piece("{", "f", "a", 0),
                piece("{", "g", "b", 0),
                piece("}", id="a", index=0),
                piece("}", id="b", index=0),
            ],
            [("a", "f", "{}"), ("b", "g", "{}")],
            id="interleaved by id",
        ),
        pytest.param(
            [piece("{}", "f", "a", 0), piece("{}", "f", "a", 1)],
            [("a", "f", "{}"), ("a", "f", "{}")],
            id="one id for both",
        ),
        pytest.param(
            [piece(text, "f", "a", 0) for text in ('{"n":{}', "}", "")],
            [("a", "f", '{"n":{}}')],
            id="id and name repeated",
        ),
        pytest.param(
            [piece("", "f", "a", 0), piece("{", id="b", index=0), piece("}", id="c", index=0)],
            [("a", "f", "{}")],
            id="a new id for every piece",
        ),
        pytest.param(
            [piece("", "f", "a", 0), piece("{", id="a", index=1), piece("}", id="a", index=2)],
            [("a", "f", "{}")],
            id="a new index for every piece",
        ),
        pytest.param(
            [piece("", "look", "a", 0), piece("{}", "_up", index=0)],
            [("a", "look_up", "{}")],
            id="a name in pieces",
        ),
    ],
)
def test_calls_are_told_apart_however_a_server_numbers_them(receive, pieces, expected):
    assert calls_in(receive(stream(*pieces))[0]) == expected


def test_calls_without_ids_are_told_apart_and_a_recording_gives_each_an_id(receive):
    pieces = piece('{"n":1}', "f", index=0), piece("", "f", index=0), piece('{"n":2}', index=0)
    calls = calls_in(receive(stream(*pieces))[0])
    assert [call[1:] for call in calls] == [("f", '{"n":1}'), ("f", '{"n":2}')]
    assert len({id for id, *_ in calls if id}) == (0 if receive is sent else 2)


@given(
    st.lists(
        st.dictionaries(st.text(max_size=3), st.text('{}a"', max_size=4), max_size=2), min_size=1
    ),
    st.sampled_from([lambda n: n, lambda _: 0, lambda _: None]),
    st.booleans(),
    st.booleans(),
    st.integers(1, 9),
)
def test_any_calls_cut_into_pieces_come_back_whole(values, index_of, has_ids, repeats, size):
    calls = [(f"c{n}" if has_ids else None, "f", json.dumps(v)) for n, v in enumerate(values)]
    pieces = [
        piece(text[at : at + size], *((name, id) if repeats or not at else ()), index=index_of(n))
        for n, (id, name, text) in enumerate(calls)
        for at in range(0, len(text), size)
    ]
    assert calls_in(merge_chunks(stream(*pieces))["choices"][0]["message"]) == calls


def test_signed_reasoning_becomes_one_entry(receive):
    message, _ = receive(sample("reasoning-details"))
    (entry,) = message["reasoning_details"]
    assert entry == {
        "type": "reasoning.text",
        "text": "Need a fare.",
        "signature": "c2ln",
        "index": 0,
        "format": "anthropic-claude-v1",
    }


def detail(kind, index=0, **fields):
    return {"type": f"reasoning.{kind}", "index": index, **fields}


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        pytest.param(
            [detail("text", n, text=text) for n, text in [(0, "a"), (1, "b"), (0, "a"), (1, "c")]],
            [detail("text", text="aa"), detail("text", 1, text="bc")],
            id="by index",
        ),
        pytest.param(
            [
                detail("summary", summary="a"),
                detail("text", text="b"),
                detail("summary", summary="c"),
            ],
            [detail("summary", summary="ac"), detail("text", text="b")],
            id="by type",
        ),
        pytest.param(
            [detail("text", text="a", signature="s"), detail("text", text="b", signature="s")],
            [detail("text", text="ab", signature="s")],
            id="a repeated signature",
        ),
        pytest.param(
            [detail("text", text="a", signature="s"), detail("text", text="b")],
            None,
            id="text after a signature",
        ),
        pytest.param(
            [
                detail("summary", summary="a"),
                detail("encrypted", data="x"),
                detail("encrypted", data="y"),
                detail("summary", summary="b"),
            ],
            None,
            id="encrypted blocks",
        ),
    ],
)
def test_reasoning_is_joined_only_within_a_block(receive, pieces, expected):
    message, _ = receive(stream(*({"reasoning_details": [p]} for p in pieces), assistant()))
    assert message["reasoning_details"] == (expected or pieces)


def test_litellms_thinking_blocks_are_joined_too(receive):
    parts = [("a", ""), ("b", ""), ("", "s")]
    blocks = [{"type": "thinking", "thinking": text, "signature": sign} for text, sign in parts]
    message, _ = receive(stream(*({"thinking_blocks": [each]} for each in blocks), assistant()))
    assert message["thinking_blocks"] == [{"type": "thinking", "thinking": "ab", "signature": "s"}]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_plain_reasoning_and_the_usage_are_kept(receive, field):
    chunks = [
        {"object": "", "model": "", "choices": []},
        *(chunk({field: "hm ", "channel": "analysis"}, model="m") for _ in range(2)),
        chunk({"content": "Yes.", field: None}, "stop", usage=USAGE),
        chunk({}, usage=None),
    ]
    message, report = receive(chunks)
    assert message == {**assistant("Yes."), field: "hm hm ", "channel": "analysis"}
    report.pop("first_token_seconds", None)
    counts = {"input_tokens": 9, "output_tokens": 2, "cached_tokens": 4}
    assert report == {"model": "m", "finish_reason": "stop", **counts}


def test_mistrals_parts_are_kept_as_mistral_takes_them_back():
    chat = chat_under("window")
    assert list(chat.stream("Go.", lambda _: sample("list-content"))) == ["It is", " 42."]
    assert chat.history()[1].text == "It is 42."
    assert chat.history()[1].to_openai()["content"] == [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Six times seven."}]},
        {"type": "text", "text": "It is 42."},
    ]


@pytest.mark.parametrize("receive", [logged, watched])
def test_mistrals_thinking_is_recorded_as_reasoning(receive):
    message, _ = receive(sample("list-content"))
    assert message["content"] == "It is 42."
    (reasoning,) = message["reasoning_details"]
    assert "Six times seven." in str(reasoning["text"])


def test_thinking_alone_is_no_reply():
    with pytest.raises(ModelError, match="empty"):
        sent(sample("list-content")[:2])


def test_only_the_first_of_several_choices_is_taken(receive):
    chunks = [chunk({"content": text}, "stop", index) for index, text in enumerate("ab")]
    assert receive(chunks)[0] == assistant("a")
    chunks[0]["choices"][0]["finish_reason"] = None
    assert receive(chunks)[0] == assistant("ab")


def test_merging_changes_no_chunk():
    chunks = sample("reasoning-details")
    merge_chunks(chunks)
    assert chunks == sample("reasoning-details")


def test_a_logged_stream_of_the_wrong_shape_is_refused():
    with pytest.raises(InvalidInput, match="cannot be read as a stream"):
        logged(stream({"content": 5}))


def test_a_logged_stream_that_ends_in_an_error_is_a_failed_call():
    broken = [chunk({"content": "Half"}), {"error": {"message": "Overloaded."}}]
    rows = [{"request": REQUEST, "response": each} for each in (broken, stream(assistant("All")))]
    (transcript,), notes = read(rows)
    assert (transcript.messages, "failed" in notes) == ([user("Go."), assistant("All")], True)
