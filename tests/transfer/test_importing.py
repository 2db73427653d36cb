import json
import weakref

import pytest

from memory_core import InvalidInput, Memory
from memory_core.calls import LoggedCall
from memory_core.transcripts import Transcript, read_bytes
from memory_core.transfer import import_all, preview
from tests.talk import assistant, system, told, turns, user
from tests.transfer.moving import imported

NOON = 1_700_049_600 * 10**6


def numbered(count):
    return [Transcript(f"#{number}", told(str(number))) for number in range(1, count + 1)]


def test_times_are_kept_and_decide_what_is_too_old(memory):
    times = [NOON, None, NOON + 7200 * 10**6, None]
    [each] = import_all(memory, [Transcript("t", turns(2), None, times)], "window:max_age=1h")
    chat = memory.conversation(each.id)
    assert [message.created_at.hour for message in chat.history()] == [12, 12, 14, 14]
    assert [eviction.reason for eviction in chat.evictions()] == ["max_age"] * 2


def test_logged_calls_are_observed_and_tell_two_logs_of_one_history_apart(memory):
    def log(*sent):
        return Transcript("log", turns(2), calls=[LoggedCall(3, sent, None, {})])

    files = [log(2), log(0, 1, 2), Transcript("plain", turns(2)), log(2)]
    imported = [import_all(memory, [each], "keep-all")[0] for each in files]
    assert [each.is_new for each in imported] == [True, True, True, False]
    step = memory.conversation(imported[0].id).steps()[-1]
    assert (step.observed, step.prompt.messages) == (True, [user()])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_another_encoding_or_name_makes_no_duplicate(encoding, memory):
    text = json.dumps(told("你好，我的订单号是 48213，请帮我查一下。"), ensure_ascii=False)
    import_all(memory, read_bytes(text.encode(), "first.json"))
    [again] = import_all(memory, read_bytes(text.encode(encoding), "second.txt"))
    assert (again.is_new, len(memory.conversations())) == (False, 1)


def ticket(id="alice", time="2024-03-01 10:00:41"):
    table = f"conversation_id,timestamp,role,content\n{id},{time},user,Cancel my plan"
    return read_bytes(table.encode(), "tickets.csv")


def record(**fields):
    return read_bytes(json.dumps({"messages": [user()], **fields}).encode(), "tickets.json")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (ticket(), ticket(id="bob")),
        (ticket(time=""), ticket(id="bob", time="")),
        (ticket(), ticket(time="2024-04-09 10:00:41")),
        (record(title="Cancel", id=1), record(title="Cancel", id=2)),
        (record(user="alice"), record(user="bob")),
    ],
)
def test_another_customers_equal_words_are_another_conversation(first, second, memory):
    imported = [import_all(memory, each)[0] for each in (first, second, first, second)]
    assert [each.is_new for each in imported] == [True, True, False, False]
    assert len(memory.conversations()) == 2


def test_renaming_it_or_saving_the_table_without_seconds_makes_no_duplicate(memory):
    [first] = import_all(memory, ticket())
    memory.conversation(first.id).rename("Done")
    assert not import_all(memory, ticket(time="2024-03-01 10:00"))[0].is_new


def test_an_id_is_the_same_in_every_release(memory):
    assert [each.id for each in import_all(memory, ticket())] == ["b3ee41cb26aa99bd8a6167df"]


def test_twins_keep_their_ids_whichever_are_picked(memory):
    twins = [Transcript(title, turns(1)) for title in "abc"]
    [picked] = import_all(memory, twins, picked={2})
    assert memory.conversation(picked.id).title == "b"
    assert [each.is_new for each in import_all(memory, twins)] == [True, False, True]


def test_a_file_that_fails_late_takes_back_only_what_it_added(memory):
    def failing():
        yield from numbered(3)
        raise InvalidInput("Line 4 is bad.")

    import_all(memory, numbered(1))
    with pytest.raises(InvalidInput, match="Line 4"):
        import_all(memory, failing())
    assert [chat.title for chat in memory.conversations()] == ["#1"]


def test_transcripts_are_let_go_as_the_import_goes():
    alive, held = weakref.WeakValueDictionary(), []

    def transcripts():
        for number in range(20):
            alive[number] = transcript = Transcript("t", told(str(number)))
            yield transcript

    import_all(Memory(), transcripts(), tick=lambda _: held.append(len(alive)))
    assert held == [1] * 20


def test_a_preview_gives_the_first_time_and_question():
    talk = Transcript("t", [system(), user("Where\nto?"), assistant()], None, [None, NOON, None])
    first, second = preview([talk, Transcript("greeting", [assistant()])])
    assert (first.number, first.messages, first.started.hour) == (1, 3, 12)
    assert (first.opening, second.opening, second.started) == ("Where to?", "", None)


@pytest.mark.parametrize("mark", [lambda n: {"ticket_id": n}, lambda n: {"metadata": {"user": n}}])
def test_any_id_tells_two_files_of_the_same_words_apart(mark):
    memory, said = Memory(), {"messages": [user("Cancel my plan."), assistant("Done.")]}
    done = [imported(memory, json.dumps(said | mark(number))) for number in (1, 2, 2)]
    assert [each.is_new for [each] in done] == [True, True, False]
