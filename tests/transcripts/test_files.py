"""What holds for every format: encodings, streaming, limits and refusals."""

import io
import json
import os
import tracemalloc
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_core import InvalidInput
from memory_core.transcripts import base, open_file, open_stream, read_file
from memory_core.transcripts.containers import json_records
from tests.talk import assistant, user
from tests.transcripts.reading import (
    CHAT,
    LINE,
    encoded,
    messages,
    notes,
    opened,
    read,
    refusal,
    zipped,
)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_json_in_any_encoding(encoding):
    assert messages(LINE.encode(encoding)) == CHAT


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("shift_jis", "こんにちは、注文番号は48213です。"),
        ("euc_jp", "こんにちは、注文番号は48213です。"),
        ("iso2022_jp", "こんにちは、注文番号は48213です。"),
        ("euc_kr", "안녕하세요, 주문 번호는 48213입니다."),
        ("big5", "你好，我的訂單號碼是 48213，請幫我查一下。"),
        ("gb18030", "你好，我的订单号是 48213，请帮我查一下。"),
        ("gb18030", "我的iPhone坏了"),
        ("cp1251", "Здравствуйте, где мой заказ?"),
        ("koi8_r", "Здравствуйте, где мой заказ?"),
        ("cp1250", "Dzień dobry, gdzie jest moja przesyłka? Proszę o pomoc."),
        ("iso8859_2", "Dzień dobry, śledzę przesyłkę, którą wysłano."),
        *(("cp1252", text) for text in ["Müller", "it’s", "informação", "Größe", "Über", "£5"]),
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "User: @\nAssistant: a",
        'role,content\nuser,"@"\nassistant,a',
        json.dumps([user("@"), assistant("a")]),
    ],
)
def test_a_legacy_encoding_is_read_and_named(encoding, text, form):
    data = form.replace("@", text).encode(encoding)
    assert messages(data) == [user(text), assistant("a")]
    assert "is not UTF-8 and was read as" in notes(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["plain", "é", "你好，世界", "C++ a+AGE-b ~{ab~}", "a\x07\x01b"])
def test_unicode_needs_no_note(encoding, text):
    data = f"User: {text}\nAssistant: a".encode(encoding)
    assert (messages(data), notes(data)) == ([user(text), assistant("a")], "")


@pytest.mark.parametrize("text", ["你好，我的订单号是 48213。", "Здравствуйте, где мой заказ?"])
def test_utf8_with_one_damaged_byte_is_refused_and_not_read_as_a_legacy_encoding(text):
    line = f"User: {text}\n".encode()
    assert "line 6: the text is damaged" in refusal(line * 5 + b"\xe9" + line * 5)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_far_into_the_file_decides_its_encoding(encoding):
    text = "x " * 600_000 + "café"
    assert messages(f"User: {text}\n".encode(encoding)) == [user(text)]


_VALUES = st.recursive(
    st.none() | st.integers(-(10**30), 10**30) | st.text('a"\\\0\n\ud800😀]}', max_size=90),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("k}", max_size=3), inner),
    max_leaves=9,
)


@settings(max_examples=40, deadline=None)
@given(st.lists(_VALUES, min_size=2, max_size=7), st.integers(40, 99), st.sampled_from([None, 1]))
def test_values_are_whole_wherever_the_stretch_in_view_ends(values, ahead, indent):
    chats = [[user(extra=value), user()] for value in values]
    bodies = [{"messages": chat} for chat in chats]
    texts = [json.dumps(each, indent=indent) for each in (chats, {"n": 1, "data": bodies, "z": []})]
    texts += ["\n".join(map(json.dumps, lines)) for lines in (chats, bodies)]
    with patch.object(json_records, "AHEAD", ahead):
        for text in texts:
            assert [each.messages for each in read(text)] == chats


@pytest.mark.parametrize("ahead", [40, 10**6])
def test_a_fault_has_its_line_and_column_however_far_in(ahead, monkeypatch):
    monkeypatch.setattr(json_records, "AHEAD", ahead)
    content = "[" + f"{LINE},\n" * 9 + f"{LINE} {LINE}]"
    assert f"line 10, column {len(LINE) + 2}: the JSON is not valid" in refusal(content)


@pytest.mark.parametrize("shape", ["list", "lines", "wrapper", "zip"])
def test_a_large_file_is_never_held_whole(shape, monkeypatch):
    monkeypatch.setattr(json_records, "AHEAD", 50_000)
    bodies = [{"messages": [user(f"{number:020000}")]} for number in range(1000)]
    shapes = {
        "list": lambda: bodies,
        "lines": lambda: "\n".join(map(json.dumps, bodies)),
        "wrapper": lambda: {"data": bodies},
        "zip": lambda: zipped({"conversations.json": bodies}),
    }
    reading = opened(shapes[shape]())
    tracemalloc.start()
    try:
        progress = [reading.progress for _ in reading]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000
    assert progress == sorted(progress)
    assert (len(progress), round(progress[500], 1), reading.progress) == (1000, 0.5, 1)


def test_a_reading_starts_again_with_fresh_notes_and_leaves_the_file_open():
    file = io.BytesIO(encoded([CHAT, [], CHAT]))
    reading = open_stream(file, "chat.json")
    next(iter(reading))
    assert list(reading) == list(reading)
    assert reading.notes.sentences() == ["Left out: conversations without messages (1)."]
    assert not file.closed


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="Pipes have no path here.")
def test_a_pipe_can_be_read_twice():
    out, into = os.pipe()
    os.write(into, LINE.encode())
    os.close(into)
    reading = open_file(Path(f"/dev/fd/{out}"))
    os.close(out)
    assert [each.messages for each in (*reading, *reading)] == [CHAT, CHAT]


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        (" \n", "chat.json is empty."),
        ("42", "chat.json is not JSON, a table"),
        (f"```json\n{LINE}\n```", "line 2: the JSON starts after other text"),
        (b"%PDF-1.7", "chat.json is a PDF"),
        (LINE[:-2], "chat.json, line 1, column"),
        (LINE[:40], "the JSON is cut short."),
        (f"{LINE}\n{LINE[:-1]}\n{LINE}", f"line 2, column {len(LINE)}: the JSON is cut short."),
        (f"{LINE[:-9]}\n{LINE}", "chat.json, line 1, column"),
        (json.dumps(CHAT, indent=1)[:-9], "the JSON is cut short."),
        (LINE.encode()[: LINE.encode().index("好".encode()) + 1], "line 1: the file is cut short."),
        (f"{LINE}\n".encode() + b"\xe9" + LINE.encode(), "line 2: the text is damaged"),
        ('{"messages": [\n{"role": "user" "content": "x"}]}', "line 2, column 17: the JSON is not"),
        ("[" * 100_000, "nested more than 100 levels"),
        ('[{"role": "user", "content": "", "x": ' + "[" * 150 + "]" * 150 + "}]", "100 levels"),
        ('[{"role": "user", "content": "", "x": ' + "9" * 5000 + "}]", "number too long"),
    ],
    ids=count(),
)
def test_a_bad_file_gets_one_sentence_with_file_place_and_cause(content, sentence):
    assert sentence in refusal(content)


@pytest.mark.parametrize(
    "form", ['[{"role": "user", "content": "@"}]', "role,text\nuser,@", "User: @"]
)
@pytest.mark.parametrize("megabytes", [9, 70])
def test_a_message_over_the_limit(form, megabytes):
    assert "over the limit of 8 MB" in refusal(form.replace("@", "x" * megabytes * 10**6))


def test_paths_that_are_no_readable_file(tmp_path, monkeypatch):
    with pytest.raises(InvalidInput, match=r"gone\.json does not exist"):
        read_file(tmp_path / "gone.json")
    with pytest.raises(InvalidInput, match="is a folder"):
        read_file(tmp_path)
    monkeypatch.setattr(base, "MAX_FILE_BYTES", 10)
    (tmp_path / "big.json").write_text(LINE, encoding="utf-8")
    with pytest.raises(InvalidInput, match="over the limit"):
        open_file(tmp_path / "big.json")
