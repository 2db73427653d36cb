import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from memory_core import InvalidInput, Memory
from memory_core.transfer import FORMATS, export_one
from tests.talk import TOOLS, assistant, call, chat_under, result, system, turns, user
from tests.transfer.moving import exported, imported

MARKUP = [
    "![x](https://example.com/x.png)",
    "[x](https://example.com)",
    "<img src=x>",
    "<https://example.com>",
    "[x]: https://example.com",
    *("```", "````", "`", "~~~", "\n", "\r", "\r\n", "\n\n", "    ", "> ", "\\", "\0", "\ud800"),
]


def written(chat, format):
    warnings = []
    return FORMATS[format].heading + export_one(chat, format, warnings.append), warnings


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_utf_8_and_refuses_an_unknown_id(format, memory):
    chat = memory.conversation("odd \ud800\0")
    chat.add(user("\0 \ud800 \x1b[2J 你好"), assistant())
    data = exported(memory, format).encode()
    assert b"\0" not in data
    assert b"\x1b" not in data
    with pytest.raises(InvalidInput, match="no conversation with the id 'nobody'"):
        written(memory.conversation("nobody"), format)


def test_openai_holds_evicted_messages_and_says_what_it_skips(memory):
    memory.conversation("long", "window:max_messages=2").add(turns(3), tools=TOOLS)
    memory.conversation("empty").rename("Empty")
    text = exported(memory, "openai", warnings := [])
    assert json.loads(text) == {"messages": turns(3), "tools": TOOLS}
    assert warnings == ["Left out: conversations without messages (1)."]


def test_langchain4j_comes_back_as_that_library_wrote_it():
    sample = Path(__file__).with_name("langchain4j_current.json").read_text(encoding="utf-8")
    imported(memory := Memory(), sample)
    *messages, custom = json.loads(sample)
    assert custom["type"] == "CUSTOM"
    assert json.loads(exported(memory, "langchain4j")) == messages


def test_langchain4j_names_results_carries_files_and_counts_the_rest():
    parts = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}},
        {"type": "input_audio", "input_audio": {"data": "AQ==", "format": "wav"}},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,Ag=="}},
        {"type": "file", "file": {"file_id": "https://example.com/clip.mp4"}},
        {"type": "file", "file": {"file_id": "file-123"}},
    ]
    sealed = [{"type": "reasoning.text", "text": "Hm.", "signature": "s"}]
    legacy = assistant(None, function_call={"name": "old", "arguments": {"a": 1}})
    chat = Memory().conversation("c")
    chat.add({"role": "developer", "content": "S"}, user(parts, weight=1), tools=TOOLS)
    chat.add(call("c"), result("c"), legacy, assistant("a", reasoning_details=sealed))
    text, warnings = written(chat, "langchain4j")
    first, asked, _, answered, old, reply = json.loads(text)
    assert first == {"text": "S", "type": "SYSTEM"}
    assert [each["type"] for each in asked["contents"]] == ["IMAGE", "AUDIO", "PDF", "VIDEO"]
    assert asked["contents"][0]["image"] == {"base64Data": "AA==", "mimeType": "image/png"}
    assert (answered["toolName"], reply["thinking"]) == ("look_up", "Hm.")
    assert old["toolExecutionRequests"] == [{"name": "old", "arguments": '{"a":1}'}]
    assert warnings == [
        "Left out: tool definitions (1); content parts of the type 'file' (1); 'weight' fields of "
        "user messages (1); signatures and encrypted parts of reasoning (1)."
    ]


@pytest.mark.parametrize(
    ("url", "exported_as"),
    [
        ("https://example.com/a%20b.png?x=1#top", "https://example.com/a%20b.png?x=1#top"),
        ("https://example.com/a b|100%.png", "https://example.com/a%20b%7C100%25.png"),
        ("http://[::1]/a[1].png", "http://[::1]/a%5B1%5D.png"),
        ("data:image/svg+xml,<svg/>", "data:image/svg+xml,%3Csvg/%3E"),
        *((url, None) for url in ("", "https://", "1:2", "photo:")),
    ],
)
def test_langchain4j_is_given_nothing_that_its_reader_throws_on(url, exported_as):
    chat = Memory().conversation("c")
    chat.add(system(" \n"), user([{"type": "image_url", "image_url": {"url": url}}]))
    text, [warning] = written(chat, "langchain4j")
    [asked] = json.loads(text)
    assert asked["contents"][0].get("image", {}).get("url") == exported_as
    assert "blank system messages" in warning
    assert ("'image_url'" in warning) == (exported_as is None)


def test_several_conversations_in_langchain4j_import_again():
    source = Memory()
    for size in (1, 2):
        source.conversation(str(size)).add(turns(size))
    imported(target := Memory(), exported(source, "langchain4j"))
    assert exported(target, "openai") == exported(source, "openai")


def test_markdown_says_which_steps_were_observed_and_why_messages_left():
    chat = chat_under("window:max_messages=3", system(), user("First"), assistant())
    chat.send("Second", lambda _: assistant("Reply", reasoning_content="Hm."))
    text, _ = written(chat, "markdown")
    assert "> Simulated at turn 1: a prompt of 14 tokens." in text
    assert "> Observed at turn 2: a prompt of 15 tokens." in text
    assert f"```text\nFirst\n```\n\n> {chat.evictions()[0].explanation}" in text
    assert "Reasoning:\n\n```text\nHm.\n```" in text


@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=7).map("".join))
def test_no_text_becomes_an_image_a_link_or_html(text):
    chat = Memory().conversation(text)
    chat.add(user(text, name=text), call("c", arguments=text), assistant(text, reasoning=text))
    blocks = MarkdownIt().parse(written(chat, "markdown")[0])
    inline = {child.type for block in blocks for child in block.children or ()}
    assert inline == {"text", "code_inline"}
    assert [block.type for block in blocks if block.type in ("fence", "html_block")] == [
        "fence"
    ] * 4


def rows_of(text, **dialect):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), **dialect))


def test_the_csv_has_a_row_a_step():
    chat = chat_under("window:max_tokens=16", system("sss"), user("uuuu"), call("c"), result("c"))
    chat.add(assistant("aa"))
    chat.send("u" * 9, lambda _: "a")
    text, _ = written(chat, "csv")
    heading, *rows = rows_of(text)
    steps = [dict(zip(heading, row, strict=True)) for row in rows]
    wanted = ("turn", "step_in_turn", "source", "prompt_tokens", "evicted", "eviction_reasons")
    assert [[step[key] for key in wanted] for step in steps] == [
        ["1", "1", "simulated", "7", "0", ""],
        ["1", "2", "simulated", "9", "0", ""],
        ["2", "1", "observed", "12", "4", "max_tokens"],
    ]
    kinds = heading[heading.index("system_tokens") : heading.index("reply_tokens")]
    assert [sum(int(step[kind]) for kind in kinds) for step in steps] == [7, 9, 12]
    assert text.startswith("\ufeff")


@given(st.text('=+-@;,\t\r\n" a', min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whatever_the_separator(text, separator):
    chat = Memory(policy="keep-all").conversation(text)
    chat.add(turns(1))
    chat.rename(text)
    rows = rows_of(written(chat, "csv")[0], delimiter=separator)
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []
