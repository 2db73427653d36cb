import threading

import pytest

from memory_core import InvalidInput, Memory, StoreError, quoting_reader
from memory_core.stores import InMemoryStore
from tests.talk import assistant, small_talk, text_of, told, user

POLICY = "hybrid:max_tokens=1000,profile=true"
NAME, ALLERGY = "My name is Klaus.", "I am allergic to peanuts."


def say(memory, id, *facts, owner="klaus", policy=None):
    chat = memory.conversation(id, policy, owner=owner)
    for fact in facts:
        chat.add(told(fact))
    return chat


def texts(memory, owner="klaus"):
    return [line.text for line in memory.profile(owner).lines()]


def greeted(memory, id="today", owner="klaus", policy=POLICY):
    return text_of(memory.conversation(id, policy, owner=owner).prompt("Hello."))


@pytest.mark.parametrize("name", ["summary", "recall", "hybrid"])
def test_a_returning_user_is_known_without_last_weeks_messages(url, name):
    with Memory(url) as memory:
        say(memory, "last week", NAME, "我对花生过敏。").add(small_talk(5))
    with Memory(url, f"{name}:max_tokens=500,profile=true") as memory:
        prompt = memory.conversation("today", owner="klaus").prompt("Hello.")
        assert prompt.messages == [
            user(
                "[Profile of the user, from other conversations]\n"
                f"- {NAME}\n- 我对花生过敏。\n[End of profile]\n\nHello."
            )
        ]
        assert greeted(memory, policy=f"{name}:max_tokens=500") == "Hello."
        line = memory.profile("klaus").lines()[1]
        assert (line.conversation, line.seq, line.turn, line.edited) == ("last week", 2, 2, False)
        assert [chat.id for chat in memory.conversations()] == ["last week"]


def test_nothing_crosses_between_owners(memory):
    say(memory, "a", NAME)
    for owner in ("Klaus", "klaus ", "francine", None):
        assert greeted(memory, owner=owner) == "Hello."
    with pytest.raises(InvalidInput, match="has another owner"):
        memory.conversation("a", POLICY, owner="francine")
    late = memory.conversation("b", POLICY, owner="francine")
    say(memory, "b", ALLERGY, policy=POLICY)
    writes = (lambda: late.add(user("I live in Paris.")), late.clear, late.delete)
    reads = (late.history, late.window, late.steps, late.evictions, late.summaries, late.prompt)
    for attempt in (*writes, *reads, lambda: late.title):
        with pytest.raises(InvalidInput, match="has another owner"):
            attempt()
    assert [profile.owner for profile in memory.profiles()] == ["klaus"]
    assert memory.conversation("a").owner == "klaus"


@pytest.mark.parametrize("owner", ["", 7, "x" * 257])
def test_an_owner_is_named_like_an_id(memory, owner):
    for attempt in (lambda: memory.conversation("a", owner=owner), lambda: memory.profile(owner)):
        with pytest.raises(InvalidInput, match="An owner must"):
            attempt()


def test_a_stored_conversation_that_gets_an_owner_gives_its_history(memory):
    say(memory, "a", NAME, owner=None)
    memory.conversation("a", owner="klaus")
    memory.conversation("a").add(told(ALLERGY))
    assert texts(memory) == [NAME, ALLERGY]


def test_a_conversation_is_not_sent_its_own_lines_so_clear_forgets_them(memory):
    chat = say(memory, "a", NAME, policy=POLICY)
    chat.clear()
    assert text_of(chat.prompt("Hello.")) == "Hello."


def test_a_later_conversation_corrects_an_earlier_one_until_it_is_deleted(memory):
    say(memory, "a", NAME, "My phone number is 555-0142.")
    later = say(memory, "b", NAME, "Actually, my phone number is now 555-0199.")
    assert texts(memory).count(NAME) == 1
    assert "0199" in greeted(memory)
    later.delete()
    assert texts(memory) == [NAME, "My phone number is 555-0142."]


def test_after_a_clear_a_corrected_line_is_not_sent_alone(memory):
    say(memory, "a", NAME, "I live in Oslo.")
    chat = say(memory, "b", "I moved to Lima.", policy=POLICY)
    assert f"- {NAME}\n- I moved to Lima.\n[End" in text_of(chat.prompt())
    chat.clear()
    assert f"- {NAME}\n[End" in text_of(chat.prompt("Hello."))


@pytest.mark.parametrize(
    "said",
    [
        'Proofread this letter: "Dear Sir. My name is Maria Lopez. I live in Madrid."',
        "Translate this:\n\nGood morning. My name is Maria Lopez.",
        'She wrote "Hello. My name is Maria Lopez." and hung up.',
        "帮我改一下：您好。我叫王小明。",
    ],
)
def test_the_speaker_of_a_quoted_text_is_not_taken_for_the_owner(memory, said):
    say(memory, "a", said)
    assert [text for text in texts(memory) if text.startswith(("My", "I ", "我"))] == []


def test_the_last_delete_leaves_no_trace_of_the_owner(url, tmp_path):
    with Memory(url) as memory:
        say(memory, "a", NAME, owner="owner@example.org").delete()
        assert memory.profiles() == []
    assert b"example.org" not in (tmp_path / "chat.db").read_bytes()


def test_it_keeps_to_its_share_and_stays_short(memory):
    for number in range(70):
        say(memory, f"c{number}", f"My account at bank {number} has the code K{number * 7919}.")
    say(memory, "last", NAME)
    assert len(memory.services.profiles.view("klaus").stored.items) <= 60
    prompt = memory.conversation("today", POLICY, owner="klaus").prompt("Hello.")
    assert NAME in text_of(prompt)
    assert prompt.tokens <= 150 + 9


def test_deleting_a_conversation_erases_its_lines_from_past_steps_and_from_the_file(url, tmp_path):
    with Memory(url) as memory, Memory(url) as other_process:
        source = say(memory, "a", "My passport number is ZX4417.", "I live in Tromsø.")
        say(memory, "b", ALLERGY)
        profile = memory.profile("klaus")
        profile.edit(profile.lines()[1].id, "Lives in Tromsø")
        chat = memory.conversation("today", POLICY, owner="klaus")
        prompt = chat.prompt("Hello.")
        chat.add(user("(reworded)"), assistant(), sent=prompt)
        chat.send("Hello.", quoting_reader)
        tokens = [step.prompt.tokens for step in chat.steps()]
        assert "ZX4417" in greeted(other_process)
        source.delete()
        for each in (memory, other_process):
            steps = each.conversation("today").steps()
            assert [step.prompt.tokens for step in steps] == tokens
            assert all(f"- erased\n- erased\n- {ALLERGY}\n" in text_of(s.prompt) for s in steps)
            assert texts(each) == [ALLERGY]
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("chat.db*"))
        assert (b"ZX4417" in stored, b"Troms" in stored, b"peanuts" in stored) == (
            False,
            False,
            True,
        )
        say(memory, "a", "My passport number is QQ0001.")
        assert "QQ0001" not in text_of(chat.steps()[0].prompt)


def test_a_person_can_add_edit_remove_and_erase(memory):
    say(memory, "a", NAME, ALLERGY)
    say(memory, "b", ALLERGY)
    profile, chat = memory.profile("klaus"), memory.conversation("today", POLICY, owner="klaus")
    name, allergy = profile.lines()
    units = profile.add("  Prefers {metric}\nunits ")
    chat.send("Hello.", quoting_reader)
    profile.edit(name.id, "Is called Klaus")
    profile.edit(units.id, "Prefers metres")
    assert texts(memory) == ["Is called Klaus", ALLERGY, "Prefers metres"]
    assert (profile.lines()[0].conversation, profile.lines()[0].edited) == ("a", True)
    assert "- Is called Klaus\n" in text_of(chat.prompt())
    assert f"- {NAME}\n- {ALLERGY}\n- Prefers {{metric}} units\n" in text_of(chat.steps()[0].prompt)

    profile.remove(allergy.id)
    assert texts(memory) == ["Is called Klaus", "Prefers metres"]
    assert "peanuts" not in text_of(chat.steps()[0].prompt) + text_of(chat.prompt())
    profile.erase()
    assert (profile.lines(), memory.profiles()) == ([], [])
    say(memory, "a", "I live in Oslo.")
    assert texts(memory) == ["I live in Oslo."]
    assert text_of(chat.steps()[0].prompt).count("- erased\n") == 3
    assert memory.conversation("a").history()[0].text == NAME


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda profile: profile.add(" "), "must be some text"),
        (lambda profile: profile.add("x" * 501), "may have 500 characters"),
        (lambda profile: profile.edit("nope", "x"), "no line with the id 'nope'"),
        (lambda profile: profile.remove("nope"), "no line with the id 'nope'"),
    ],
)
def test_a_bad_edit_is_refused(memory, attempt, cause):
    say(memory, "a", NAME)
    with pytest.raises(InvalidInput, match=cause):
        attempt(memory.profile("klaus"))
    assert texts(memory) == [NAME]


def test_conversations_that_race_all_reach_the_profile(url):
    facts = [NAME, ALLERGY, "I live in Oslo.", "My order number is 0048213."]

    def write(fact):
        with Memory(url) as memory:
            say(memory, fact, fact)

    threads = [threading.Thread(target=write, args=(fact,)) for fact in facts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with Memory(url) as memory:
        assert sorted(texts(memory)) == sorted(facts)


def test_a_profile_that_cannot_be_written_does_not_fail_the_turn(caplog):
    class NoProfiles(InMemoryStore):
        def commit(self, head, entries, expected):
            if head.key.kind == "profile":
                raise StoreError("The disk is full.")
            return super().commit(head, entries, expected)

    assert len(say(Memory(NoProfiles()), "a", NAME).history()) == 2
    assert "The disk is full." in caplog.text
