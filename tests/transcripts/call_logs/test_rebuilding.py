"""What applications do to their prompts, one trap a test."""

import pytest

from memory_core.transcripts import Notes
from memory_core.transcripts.call_logs import MessagePool, Recording, read_call
from tests.talk import assistant, call, result, system, user
from tests.transcripts.call_logs.logs import (
    START,
    only,
    past,
    prompts,
    read,
    row,
    shapes,
    texts,
    timed,
)

S = system("You help the customers of a shop.")
U1, U2, U3, U4 = map(user, ["My order is 48213.", "It is a blue tent.", "When is it due?", "Bye"])
A1, A2, A3, A4 = map(assistant, ["I found the order.", "Blue is noted.", "On Monday.", "Goodbye"])
FIRST, SECOND = row([S, U1], A1), row([S, U1, A1, U2], A2)
THIRD = row([S, U2, A2, U3], A3)
HISTORY = [S, U1, A1, U2, A2, U3, A3]
GIST = "The customer has order 48213."


def rebuilt(*rows):
    """Also checks that every prompt comes back as it was sent."""
    transcript = only(*rows)
    assert prompts(transcript) == [each["request"]["messages"] for each in rows]
    return transcript


def reasons(transcript):
    return [(each.seq, each.turn, each.reason) for each in past(transcript).evictions]


def test_a_sliding_window_shows_what_left_and_when():
    transcript = rebuilt(FIRST, SECOND, THIRD)
    assert (transcript.title, transcript.messages) == ("s", HISTORY)
    assert reasons(transcript) == [(1, 3, "not_sent"), (2, 3, "not_sent")]
    assert transcript.times == [(START + late) * 10**6 for late in (0, 0, 0, 10, 10, 20, 20)]


def test_the_same_exchange_again_and_again_is_a_turn_each_time():
    yes, ok = user("yes"), assistant("ok")
    transcript = rebuilt(row([S, yes], ok), *[row([S, yes, ok, yes], ok)] * 3)
    assert texts(transcript)[1:] == ["yes", "ok"] * 4
    assert shapes(transcript) == [[0, 1], [0, 1, 2, 3], [0, 3, 4, 5], [0, 5, 6, 7]]


def test_an_application_that_sends_no_past_still_has_one_history():
    yes = user("yes")
    transcript = rebuilt(FIRST, row([S, yes], A2), row([S, yes], A3))
    assert transcript.messages == [S, U1, A1, yes, A2, yes, A3]


@pytest.mark.parametrize(
    ("failure", "note"),
    [
        ({"error": "timeout"}, "calls that failed (1)"),
        ({"status_code": 429}, "calls that failed (1)"),
        ({"response": {"error": {"message": "overloaded"}}}, "calls that failed (1)"),
        ({"response": None}, "calls without a reply (1)"),
    ],
)
def test_a_failed_call_leaves_only_a_note(failure, note):
    (transcript,), notes = read(timed([FIRST, SECOND | failure, SECOND, THIRD]))
    assert (transcript.messages, len(transcript.calls)) == (HISTORY, 3)
    assert notes == f"Left out: {note}."


@pytest.mark.parametrize("session", ["s", None])
@pytest.mark.parametrize("kept", [0, 1])
def test_of_two_replies_to_one_prompt_the_one_sent_back_is_kept(kept, session):
    attempts = [row([S, U1, A1, U2], "Another answer.")]
    attempts.insert(kept, SECOND)
    rows = [each | {"session_id": session} for each in (FIRST, *attempts, THIRD)]
    (transcript,), notes = read(timed(rows))
    assert transcript.messages == HISTORY
    assert "retried or regenerated (1)" in notes


def test_a_retry_is_not_a_new_turn_because_its_reply_is_like_the_one_before():
    ok = assistant("ok")
    again = row([S, U1, ok, U2], ok)
    assert only(row([S, U1], ok), again, again).messages == [S, U1, ok, U2, ok]


def test_regenerating_a_turn_drops_its_tool_rounds():
    round = [call("c1"), result("c1")]
    abandoned = [row([S, U1, A1, U2], round[0]), row([S, U1, A1, U2, *round], "No.")]
    assert only(FIRST, *abandoned, SECOND, THIRD).messages == HISTORY


def test_an_edited_question_stays_in_history_as_not_sent():
    transcript = rebuilt(FIRST, SECOND, row([S, U1, A1, U3], A3))
    assert transcript.messages == HISTORY
    assert reasons(transcript) == [(3, 3, "not_sent"), (4, 3, "not_sent")]


@pytest.mark.parametrize("text", ["Speak French.", S["content"] + " Speak French."])
def test_a_changed_system_message_replaces_the_old(text):
    new = system(text)
    transcript = rebuilt(FIRST, row([new, U1, A1, U2], A2), row([new, U1, A1, U2, A2, U3], A3))
    assert transcript.messages == [S, U1, A1, new, U2, A2, U3, A3]
    assert reasons(transcript) == [(0, 2, "replaced_system")]


@pytest.mark.parametrize("label", ["Summary of the conversation so far:\n", ""])
@pytest.mark.parametrize("role", [system, user, assistant])
def test_a_summary_in_its_own_message(role, label):
    summary = role(label + GIST)
    later = row([S, summary, U2, A2, U3, A3, U4], A4)
    transcript = rebuilt(FIRST, SECOND, row([S, summary, U2, A2, U3], A3), later)
    assert transcript.messages == [*HISTORY, U4, A4]
    assert shapes(transcript)[2] == [0, ("summary", None), 3, 4, 5]
    assert reasons(transcript) == [(1, 3, "sent_as_summary"), (2, 3, "sent_as_summary")]


@pytest.mark.parametrize("label", ["Conversation summary: ", ""])
def test_a_summary_inside_the_system_message(label):
    one, two = (system(f"{S['content']}\n\n{label}{gist}") for gist in (GIST, "A tent, 48213."))
    transcript = rebuilt(FIRST, SECOND, row([one, U2, A2, U3], A3), row([two, U3, A3, U4], A4))
    assert transcript.messages == [*HISTORY, U4, A4]
    assert [shape[0] for shape in shapes(transcript)] == [0, 0, ("summary", 0), ("summary", 0)]


def test_a_summary_inside_the_first_user_message():
    carrier = user(f"<summary>{GIST}</summary>\n{U2['content']}")
    transcript = rebuilt(FIRST, SECOND, row([S, carrier, A2, U3], A3))
    assert transcript.messages == HISTORY
    assert shapes(transcript)[2] == [0, ("summary", 3), 4, 5]


@pytest.mark.parametrize("label", ["Summary: ", ""])
def test_a_summary_that_replaces_the_whole_window(label):
    summary = user(label + GIST)
    later = row([S, summary, U3, A3, U4], A4)
    transcript = rebuilt(FIRST, SECOND, row([S, summary, U3], A3), later)
    assert transcript.messages == [*HISTORY, U4, A4]
    assert shapes(transcript)[3] == [0, ("summary", None), 5, 6, 7]


@pytest.mark.parametrize("label", ["Context:\n", ""])
@pytest.mark.parametrize("role", [system, user])
@pytest.mark.parametrize("where", ["front", "before", "after"])
def test_context_in_its_own_message_is_never_history(where, role, label):
    rows = []
    for turn in range(3):
        prompt = HISTORY[: 2 * turn + 2]
        at = {"front": 1, "before": len(prompt) - 1, "after": len(prompt)}[where]
        prompt.insert(at, role(f"{label}Article {turn} says that returns are free."))
        rows.append(row(prompt, HISTORY[2 * turn + 2]))
    transcript = rebuilt(*rows)
    assert transcript.messages == HISTORY
    assert [shape.count(("context", None)) for shape in shapes(transcript)] == [1, 1, 1]
    assert reasons(transcript) == []


def test_two_user_messages_in_a_row_are_both_history():
    transcript = rebuilt(FIRST, row([S, U1, A1, U2, U3], A3), row([S, U2, U3, A3, U4], A4))
    assert transcript.messages == [S, U1, A1, U2, U3, A3, U4, A4]


@pytest.mark.parametrize(
    "template",
    [
        "Context:\n{found}\n\nQuestion: {asked}",
        "{asked}\n\nUse this if it helps:\n{found}",
        "<docs>{found}</docs>\n<query>{asked}</query>",
        "{found}\n\n{asked}",
    ],
)
def test_context_round_the_users_words_is_taken_off_even_in_the_last_turn(template):
    rows = []
    for turn in range(3):
        *before, asked = HISTORY[: 2 * turn + 2]
        wrapped = template.format(found=f"Help centre, page {turn}.", asked=asked["content"])
        rows.append(row([*before, user(wrapped)], HISTORY[2 * turn + 2]))
    transcript = rebuilt(*rows)
    assert transcript.messages == HISTORY
    assert [shape[-1] for shape in shapes(transcript)] == [("context", seq) for seq in (1, 3, 5)]


def test_context_in_the_system_message_from_the_first_call_on():
    rows = [
        row([system(f"{S['content']}\n\nContext:\nPage {n}."), *HISTORY[1 : 2 * n]], HISTORY[2 * n])
        for n in (1, 2, 3)
    ]
    transcript = rebuilt(*rows)
    assert transcript.messages == HISTORY
    assert [shape[0] for shape in shapes(transcript)] == [("context", 0)] * 3


def test_masked_and_cut_messages_are_whole_in_history():
    long = assistant("The tent sleeps four, and weighs three kilograms with its poles.")
    asked, found, masked = call("c1"), result("c1", "4 people, 3 kg"), result("c1", "[cleared]")
    transcript = rebuilt(
        row([S, U1], asked),
        row([S, U1, asked, found], long),
        row([S, U1, asked, masked, assistant("The tent sleeps four…"), U2], A2),
        row([S, user("[redacted]"), asked, masked, long, U2, A2, U3], A3),
    )
    assert transcript.messages == [S, U1, asked, found, long, U2, A2, U3, A3]
    assert shapes(transcript)[2] == [0, 1, 2, ("rewritten", 3), ("rewritten", 4), 5]
    assert shapes(transcript)[3] == [0, ("rewritten", 1), 2, ("rewritten", 3), 4, 5, 6, 7]


def test_a_system_message_that_lost_its_first_lines_is_cut_not_changed():
    whole = system("Refund only faulty goods.\n" + S["content"])
    transcript = rebuilt(row([whole, U1], A1), SECOND)
    assert transcript.messages == [whole, *HISTORY[1:5]]
    assert shapes(transcript)[1][0] == ("rewritten", 0)


def test_tool_rounds_that_later_turns_do_not_send_are_evicted():
    round = [call("c1", "c2"), result("c2", "two"), result("c1", "one")]
    transcript = rebuilt(row([S, U1], round[0]), row([S, U1, *round], A1), SECOND)
    assert transcript.messages == [S, U1, *round, A1, U2, A2]
    assert [step.label for step in past(transcript).steps] == ["1.1", "1.2", "2"]
    assert reasons(transcript) == [(seq, 2, "not_sent") for seq in (2, 3, 4)]


def test_a_reply_sent_back_with_fewer_fields_is_the_same_message():
    full = A1 | {"refusal": None, "annotations": [], "reasoning_content": "Look it up."}
    (transcript,), notes = read(timed([row([S, U1], full), SECOND]))
    assert transcript.messages == HISTORY[:5]
    assert shapes(transcript) == [[0, 1], [0, 1, 2, 3]]
    assert "never sent back, such as reasoning (1)" in notes


def test_a_reply_that_the_application_reworded_is_rewritten():
    raw = assistant('{"answer": "Found."}')
    transcript = rebuilt(row([S, U1], raw), SECOND, row([S, U1, A1, U2, A2, U3], A3))
    assert transcript.messages == [S, U1, raw, *HISTORY[3:]]
    assert shapes(transcript)[2] == [0, 1, ("rewritten", 2), 3, 4, 5]


def test_replies_that_the_log_lacks_are_taken_from_the_next_prompt():
    (transcript,), notes = read(
        timed([each | {"response": None} for each in (FIRST, SECOND, THIRD)])
    )
    assert transcript.messages == HISTORY[:-1]
    assert [each.seq for each in transcript.calls] == [2, 4]
    assert notes == "Left out: calls without a reply (1)."


def test_a_log_that_starts_in_mid_conversation():
    summary = system("Summary of earlier messages: " + GIST)
    transcript = rebuilt(row([S, summary, U2, A2, U3], A3), row([S, summary, U3, A3, U4], A4))
    assert transcript.messages == [S, U2, A2, U3, A3, U4, A4]
    assert [step.observed for step in past(transcript).steps] == [False, True, True]


def test_calls_missing_from_the_log_leave_no_hole_in_history():
    transcript = rebuilt(FIRST, row([*HISTORY, U4], A4))
    assert transcript.messages == [*HISTORY, U4, A4]
    assert [each.seq for each in transcript.calls] == [2, 8]


TITLE_CALLS = [
    [system("Write a short title for this chat."), user(f"User: {U1['content']}")],
    [user(f"Generate a title.\nUser: {U1['content']}\nAssistant: {A1['content']}")],
    [S, U1, A1, user("Give this conversation a title.")],
]


@pytest.mark.parametrize("session", ["s", None])
@pytest.mark.parametrize("prompt", TITLE_CALLS)
def test_a_title_maker_is_left_out(prompt, session):
    rows = [FIRST, row(prompt, "Order status"), SECOND, THIRD]
    (transcript,), notes = read(timed([each | {"session_id": session} for each in rows]))
    assert transcript.messages == HISTORY
    assert notes == "Left out: side calls, such as for a title (1)."


@pytest.mark.parametrize("at", [0, 1, 3])
def test_a_classifier_is_left_out_wherever_it_stands(at):
    rows = [FIRST, SECOND, THIRD]
    rows.insert(at, row([system("Answer BILLING or SHIPPING."), U1], "SHIPPING"))
    assert only(*rows).messages == HISTORY


@pytest.mark.parametrize("session", ["s", None])
@pytest.mark.parametrize(
    "prompt",
    [
        [system("Summarise the conversation."), user(f"{U1['content']}\n{A1['content']}")],
        [S, U1, A1, U2, A2, user("Summarise the conversation above.")],
    ],
)
def test_a_summarisers_tokens_count_in_the_next_step(prompt, session):
    summariser = row(prompt, GIST, usage={"prompt_tokens": 70, "completion_tokens": 9})
    rows = [FIRST, SECOND, summariser, row([S, system(GIST), U2, A2, U3], A3)]
    (transcript,), notes = read(timed([each | {"session_id": session} for each in rows]))
    assert transcript.messages == HISTORY
    assert [step.report.get("summariser_input_tokens") for step in past(transcript).steps] == [
        None,
        None,
        70,
    ]
    assert transcript.calls[2].report["summariser_output_tokens"] == 9
    assert "summariser calls" in notes


def test_a_user_who_asks_for_a_summary_is_no_side_call():
    asked = user("Please summarise what we agreed.")
    transcript = rebuilt(FIRST, row([S, U1, A1, asked], A2), row([S, asked, A2, U3], A3))
    assert transcript.messages == [S, U1, A1, asked, A2, U3, A3]


def test_two_agents_of_one_session_are_two_conversations():
    other = system("Check stock levels.")
    rows = [FIRST, row([other, U3], A3), SECOND, row([other, U3, A3, U4], A4)]
    transcripts, _ = read(timed(rows))
    assert [(each.title, len(each.messages)) for each in transcripts] == [("s", 5), ("s (2)", 5)]


@pytest.mark.parametrize("time", [{}, {"timestamp": START}])
def test_without_distinct_times_the_messages_give_the_order(time):
    (transcript,), _ = read([each | time for each in (THIRD, FIRST, SECOND)])
    assert transcript.messages == HISTORY


def test_chats_that_open_alike_come_apart_without_session_ids():
    hi, hello = user("Hi"), assistant("Hello! How can I help?")
    rows = [row([S, hi], hello, None)] * 2
    rows += [row([S, hi, hello, U1], A1, None), row([S, hi, hello, U3], A3, None)]
    rows += [row([S, U3, A3, U4], A4, None), row([S, U1, A1, U2], A2, None)]
    transcripts, notes = read(timed(rows))
    assert [each.messages[3:] for each in transcripts] == [[U1, A1, U2, A2], [U3, A3, U4, A4]]
    assert "grouped by the messages they share" in notes


def test_a_recording_can_be_read_after_every_call():
    recording, pool, sizes = Recording(), MessagePool(), []
    for each in (FIRST, SECOND, THIRD):
        recording.add(read_call(each["request"], each["response"], "A call", pool, Notes()))
        (transcript,) = recording.transcripts(Notes())
        sizes.append(len(transcript.messages))
    assert (sizes, transcript.messages) == ([3, 5, 7], HISTORY)


def test_equal_messages_are_held_once():
    one, other = read(timed([FIRST, FIRST | {"session_id": "t"}]))[0]
    assert all(a is b for a, b in zip(one.messages, other.messages, strict=True))
