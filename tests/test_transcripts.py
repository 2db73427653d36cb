import json
from itertools import count

import pytest

from memory_core import InvalidInput, Memory, StoreError
from memory_core.analysis.transfer import import_all
from memory_core.stores import InMemoryStore
from memory_core.transcripts import files, read_bytes, read_file, to_line
from tests.talk import TOOLS, assistant, call, result, system, user

CHAT = [system(), user("你好\u2028é"), call("c"), result("c", ""), assistant(weight=0)]
LINE = json.dumps({"messages": CHAT}, ensure_ascii=False)


def read(value, name="chat.json"):
    text = value if isinstance(value, str | bytes) else json.dumps(value, indent=1)
    return read_bytes(text.encode() if isinstance(text, str) else text, name)


@pytest.mark.parametrize(
    ("content", "copies"),
    [
        (CHAT, 1),
        ({"messages": CHAT, "model": "m"}, 1),
        ({"messages": CHAT[:-1], "choices": [{"message": CHAT[-1]}]}, 1),
        ([{"traj": CHAT, "reward": 0}] * 2, 2),
        ([CHAT, CHAT], 2),
        (f"{LINE}\r\n\r\n{LINE}\r\n", 2),
        (f"{LINE}\r{LINE}", 2),
        ("\n".join(map(json.dumps, CHAT)), 1),
        (f"{LINE}\n{LINE}".encode("utf-8-sig"), 2),
        (f"{LINE}\n{LINE}".encode("utf-16"), 2),
        (LINE.replace('"user"', '" User"'), 1),
    ],
    ids=count(),
)
def test_every_shape_reads_the_same(content, copies):
    assert [transcript.messages for transcript in read(content)] == [CHAT] * copies


@pytest.mark.parametrize(
    "given", [{"tools": TOOLS}, {"tools": json.dumps(TOOLS)}, {"functions": [TOOLS[0]["function"]]}]
)
def test_tool_definitions_are_read(given):
    assert read({"messages": CHAT, **given})[0].tools == TOOLS


def test_what_is_written_reads_back():
    [transcript] = read({"messages": [user("\ud800 \0 \u2028 \x85 好")], "tools": TOOLS})
    line = to_line(transcript)
    assert len(line.splitlines()) == 1
    assert read(line) == [transcript]


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        (" \n", "chat.json is empty."),
        ("[]", "chat.json holds an empty list"),
        ("42", "chat.json holds a number, not a conversation."),
        (LINE[:-2], "chat.json, line 1, column"),
        (LINE[:40], "the JSON is cut short."),
        (f"{LINE}\n{LINE[:-1]}\n{LINE}", "chat.json, line 2, column"),
        (f"{LINE[:-9]}\n{LINE}", "chat.json, line 1, column"),
        (json.dumps(CHAT, indent=1)[:-9], "the JSON is cut short."),
        (LINE.encode()[: LINE.encode().index("你".encode()) + 1], "line 1: the file is cut short."),
        ('{"messages": [\n{"role": "user" "content": "x"}]}', "line 2, column 17: the JSON is not"),
        ("role,content\nuser,hi", "line 1, column 1: this is not JSON"),
        ('[{"role": "user", "content": "é"}]'.encode("cp1252"), "line 1: the text is not UTF-8"),
        (b"PK\x03\x04", "chat.json is a ZIP archive"),
        ("[" * 100_000, "nested more than 100 levels"),
        ('[{"role": "user", "content": "", "x": ' + "[" * 150 + "]" * 150 + "}]", "100 levels"),
        ('[{"role": "user", "content": "", "x": ' + "9" * 5000 + "}]", "number too long"),
        ({"name": "x"}, 'chat.json has no "messages" list (its keys: name).'),
        ({"messages": "x"}, 'has text as "messages", not a list.'),
        (f'{LINE}\n{{"messages": []}}', "chat.json, line 2 has no messages."),
        ([CHAT, [user(), {"role": "bot"}]], "conversation 2, message 2 has the role 'bot'"),
        ({"messages": CHAT, "tools": 5}, '"tools" that is not a list'),
        ({"system": "Be brief.", "messages": [user()]}, "looks like Anthropic's format"),
        ([user([{"type": "tool_result"}])], "looks like Anthropic's format"),
        ([{"title": "x", "mapping": {}}], "chat.json, item 1 looks like a ChatGPT export"),
    ],
    ids=count(),
)
def test_a_bad_file_gets_one_sentence_with_file_place_and_cause(content, sentence):
    with pytest.raises(InvalidInput) as raised:
        read(content)
    assert sentence in str(raised.value)
    assert str(raised.value).startswith("chat.json")
    assert "\n" not in str(raised.value)


def test_paths_that_are_no_readable_file(tmp_path, monkeypatch):
    with pytest.raises(InvalidInput, match=r"gone\.json does not exist"):
        read_file(tmp_path / "gone.json")
    with pytest.raises(InvalidInput, match="is a folder"):
        read_file(tmp_path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    (tmp_path / "big.json").write_text(LINE, encoding="utf-8")
    with pytest.raises(InvalidInput, match="over the limit"):
        read_file(tmp_path / "big.json")


def test_importing_twice_stores_once(memory):
    transcripts = read([CHAT, CHAT, [user()]])
    assert [each.is_new for each in import_all(memory, transcripts)] == [True] * 3
    reordered = read(json.dumps([CHAT, CHAT, [user()]], sort_keys=True), "copy.json")
    assert [each.is_new for each in import_all(memory, reordered)] == [False] * 3
    assert sorted(chat.title for chat in memory.conversations()) == [f"chat #{n}" for n in "123"]


def test_a_store_that_fails_midway_keeps_none_of_the_import():
    class FillsUp(InMemoryStore):
        def commit(self, head, entries, expected):
            if len(self.heads("", "conversation")) == 3:
                raise StoreError("The disk is full.")
            return super().commit(head, entries, expected)

    memory = Memory(FillsUp())
    memory.conversation("mine").add(user())
    with pytest.raises(StoreError):
        import_all(memory, read([[user(str(number))] for number in range(5)]))
    assert [chat.id for chat in memory.conversations()] == ["mine"]


def test_two_imports_at_once_store_once():
    class Raced(InMemoryStore):
        rival = True

        def commit(self, head, entries, expected):
            if self.rival:
                self.rival = False
                import_all(Memory(self), read(CHAT))
            return super().commit(head, entries, expected)

    memory = Memory(Raced())
    [imported] = import_all(memory, read(CHAT))
    assert not imported.is_new
    assert len(memory.conversation(imported.id).history()) == len(CHAT)
