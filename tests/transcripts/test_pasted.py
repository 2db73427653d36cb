import pytest

from tests.talk import assistant, system, user
from tests.transcripts.reading import MARCH_14, format_of, messages, notes, read


@pytest.mark.parametrize(
    "content",
    [
        "User: Hi, you\nAssistant: Hello",
        "\r\n  HUMAN : Hi, you\r\n\r\nai:Hello\r\n",
        "**User:** Hi, you\n\n**Assistant**: Hello",
        "You said:\nHi, you\nChatGPT said:\nHello",
        "用户：Hi, you\n助手：Hello".encode("gb18030"),
        "User: Hi, you Assistant: Hello",
        "\x1b[32mUser:\x1b[0m Hi, you\n\x1b[1;34mAssistant: Hello\x1b[0m",
    ],
)
def test_labels_as_people_write_them(content):
    assert messages(content) == [user("Hi, you"), assistant("Hello")]
    assert format_of(content) == "Pasted text"


def test_what_only_looks_like_a_label_stays_text():
    asked = "My laptop\nModel: X1\nrole,content\n\n```\nAssistant: an example\n```"
    content = f"System: Be brief.\nUser: {asked}\nAssistant: a\nAI: b"
    assert messages(content) == [system(), user(asked), assistant("a"), assistant("b")]


def test_times_names_and_a_title():
    content = "[Ticket 7]\n\n[2024-03-14 09:30] User (mira): u\nAssistant: a"
    [transcript] = read(content)
    assert transcript.messages == [user(name="mira"), assistant()]
    assert transcript.times == [MARCH_14, None]
    assert notes(content) == "Left out: lines above the first speaker (1)."


@pytest.mark.parametrize(
    "asked",
    [
        "My printer fails. Details:\nSystem: Windows 11\nModel: HP LaserJet 400",
        "It fails.\n\nSystem: Windows 11",
        "It fails.\nDeveloper: Acme Ltd",
        "I cannot log in:\nUser: root",
        "I cannot log in.\nUser: root\nHost: db1",
        "I cannot log in.\n    User: root",
        "My stats\nLevel: 3\nAI: hard",
    ],
)
def test_a_detail_in_a_users_message_is_no_new_message(asked):
    content = f"User: {asked}\nAssistant: a"
    assert messages(content) == [user(asked), assistant()]
    assert "was read as part of the message above it" in notes(content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("User: Details:\nModel: X1", [user("Details:\nModel: X1")]),
        ("User: u\nModel: a", [user(), assistant()]),
        ("User: u\nUser: u\nAssistant: a", [user(), user(), assistant()]),
        ("User: Say this:\nAssistant: a", [user("Say this:"), assistant()]),
        (
            "User: u\nAssistant: You have:\nSystem: Linux",
            [user(), assistant("You have:\nSystem: Linux")],
        ),
        ("**User:** u\nUser: root\n**AI:** a", [user("u\nUser: root"), assistant()]),
        ("Customer: Login:\nUser: mira\nAgent: a", [user("Login:\nUser: mira"), assistant()]),
        ("User: Hi\nWhat does Assistant: mean?", [user("Hi\nWhat does Assistant: mean?")]),
    ],
)
def test_labels_are_told_from_details(content, expected):
    assert messages(content) == expected


@pytest.mark.parametrize(
    "content",
    [
        "Developer: d\nUser: u\nAssistant: a\nSystem: Be brief.\nUser: u",
        "Developer: d\n\nUser: u\n\nAssistant: a\n\n[2024-03-14 09:30] System: Be brief.\nUser: u",
    ],
)
def test_instructions_between_turns_stay_instructions(content):
    developer = {"role": "developer", "content": "d"}
    assert messages(content) == [developer, user(), assistant(), system(), user()]
