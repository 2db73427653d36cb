import re

import pytest

from memory_core import Memory, quoting_reader
from memory_core.analysis.find.remedies import remedy
from memory_core.analysis.replay import simulate
from memory_core.analysis.timeline import Timeline
from memory_core.engine import snapshot
from memory_core.scenarios.examples import examples, play_example
from tests.finding import find
from tests.talk import (
    TOOLS,
    assistant,
    call,
    chat_under,
    result,
    system,
    timeline,
    told,
    turns,
    user,
)

ORDER = [user("My order number is 48213."), assistant("Noted.")]


def answer(policy, *messages, query="48213"):
    return find(timeline(chat_under(policy, *messages, counter="o200k_base")), query)


def test_it_says_when_and_why_and_what_would_have_helped():
    found = answer("window:max_tokens=50", *turns(2), *ORDER, *turns(6))
    assert found.answer == (
        "Said at turn 3. Last seen at turn 6. Left after the reply at turn 6: the prompt would "
        "have been 52 tokens, over 50. The first prompt without it is at turn 7. "
        "A limit of 210 tokens keeps it until about turn 12, and a pin keeps it for good."
    )
    assert (found.seqs, found.step) == ([4], 6)


def test_advice_that_would_not_work_is_not_given():
    assert answer("langchain4j-messages:max_messages=3", *ORDER, *turns(2)).answer.endswith(
        "A limit of 12 messages keeps it until at least turn 6."
    )
    assert "pin" not in answer("window:max_messages=2", *ORDER, *turns(2)).answer
    chat = chat_under("window:max_tokens=50", *ORDER, counter="o200k_base")
    chat.clear()
    assert find(timeline(chat), "48213").answer.endswith("the memory was cleared.")


def test_text_still_held_or_never_said():
    assert "still in the window" in answer("keep-all", *ORDER, query=" ORDER  ｎumber").answer
    assert answer("keep-all", *ORDER, query="99").seqs == []


def test_text_said_again_after_it_was_lost():
    found = answer("window:max_messages=4", *ORDER, *turns(3), *ORDER)
    assert "Last seen at turn 2. Left at turn 3" in found.answer
    assert found.answer.endswith(
        "A message at turn 5 has the same words, and is still in the window after turn 5."
    )


def test_text_that_outlives_its_first_message_says_so():
    found = answer("window:max_messages=4", *ORDER, *ORDER, *turns(1))
    assert found.answer.endswith(
        "at turn 2 has the same words, and is still in the window after turn 3."
    )


def test_a_masked_result_is_lost_though_its_message_stays():
    found = answer(
        "window:mask_tools_after=1", user(), call("c"), result("c", "48213"), assistant(), *turns(1)
    )
    assert "Last seen at step 1.2. Masked from turn 2 on: the tool result" in found.answer
    assert found.answer.endswith("Turning masking off keeps it, and a pin keeps it for good.")


def test_a_defect_was_never_seen():
    found = answer("keep-all", user(), result("c", "48213"), assistant())
    assert "No prompt held it then. Kept out at turn 1" in found.answer


def test_lifetimes_and_tokens_follow_the_stored_prompts():
    chat = chat_under("window:max_messages=4", turns(4, size=3))
    chat.pin(0)
    chat.add(user(), assistant(), sent=chat.prompt("u", tools=TOOLS))
    steps = timeline(chat)
    assert (steps.lifetimes[0], steps.lifetimes[3]) == ([(0, 2), (4, 5)], [(2, 3)])
    assert {kind: n for kind, n in steps.moments[-1].tokens_by_kind.items() if n} == {
        "user": 4,
        "assistant": 3,
        "tools": 82,
    }


def test_simulating_the_same_policy_gives_the_same_prompts():
    chat = chat_under("window:max_tokens=70,max_age=1h", counter="o200k_base")
    for hour in (0, 0, 0, 0, 2, 2):
        chat.add(turns(1), tools=TOOLS, created_at=hour * 3600)
    chat.clear()
    chat.add(turns(1))
    again = simulate(snapshot(chat), chat.policy)
    assert (again.steps, again.evictions) == (chat.steps(), chat.evictions())


@pytest.mark.parametrize("name", examples())
def test_in_each_example_the_first_lane_forgets_and_the_second_does_not(name):
    example = examples()[name]
    for counter in ("o200k_base", "cl100k_base"):
        forgets = play_example(example, counter)
        remembers = play_example(example, counter, lane=1)
        assert example.fact not in forgets.messages[-1].text
        assert example.fact in remembers.messages[-1].text
        assert not any(moment.problems for moment in Timeline(remembers).moments)


def test_the_agent_example_makes_a_prompt_that_providers_reject():
    moments = Timeline(play_example(examples()["agent"], "o200k_base")).moments
    assert "orphan_tool_result" in {problem.code for m in moments for problem in m.problems}


THANKS = [user("Thanks!"), assistant("la " * 20)]


def remembering(policy, owner=None, memory=None):
    chat = (memory or Memory()).conversation("c", policy, owner=owner)
    chat.add(*told("My order number is 0048213."), *THANKS * 20)
    return chat


def test_it_says_when_a_message_was_recalled():
    chat = remembering("recall:max_tokens=300")
    for _ in range(2):
        chat.add(*told("What is my order number?"), *THANKS * 5)
    finding = find(timeline(chat), "0048213")
    assert finding.answer.startswith(
        "Said at turn 1. In the window until turn 10. Left after the reply at turn 10"
    )
    assert "Recalled at turns 22 and 28. A limit of" in finding.answer


def test_it_says_how_long_the_summary_held_it():
    finding = find(timeline(remembering("summary:max_tokens=300")), "0048213")
    assert finding.answer.endswith("The summary held it at turns 11 to 21, and still does.")
    assert find(timeline(remembering("summary:max_tokens=300")), "End of summary").step is None


def test_it_finds_what_only_the_profile_held():
    memory = Memory()
    memory.profile("k").add("Likes trams")
    chat = remembering("recall:max_tokens=300,profile=true", "k", memory)
    assert find(timeline(chat), "trams").answer == (
        "No message in this conversation holds that text. The profile held it at turns 1 to 21."
    )


def test_a_reply_that_repeats_it_is_not_taken_for_its_return():
    chat = remembering("recall:max_tokens=300")
    chat.add(user("What is my order number?"), assistant("It is 0048213."))
    assert find(timeline(chat), "0048213").answer.endswith(
        "Recalled at turn 22. The recorded reply at turn 22 has the same words, and is still in "
        "the window after turn 22."
    )


def test_the_replays_behind_a_remedy_tell_their_progress_as_they_go():
    shares = []
    said = [user("48213"), assistant(), *turns(98), user()]
    chat = chat_under("window:max_messages=4", *said, counter="o200k_base")
    remedy(timeline(chat), 0, shares.append)
    assert (shares[0], shares[-1], len(shares) > 4) == (0, 1, True)
    assert shares == sorted(shares)


def test_a_long_list_of_turns_ends_in_a_count():
    chat = remembering("recall:max_tokens=300")
    for _ in range(7):
        chat.add(*told("What is my order number?"), *THANKS * 5)
    listed = "Recalled at turns 22, 28, 34 and 40, and 3 more times up to turn 58."
    assert listed in find(timeline(chat), "0048213").answer


def test_it_finds_text_that_a_result_holds_as_escapes():
    chat = chat_under("keep-all", user(), call("c"), result("c", '{"city": "\\u9752\\u5c9b"}'))
    assert find(timeline(chat), "青岛").seqs == [2]


def forgetful(policy):
    chat = Memory(policy=policy).conversation("c")
    for text in ("My name is Ines.", *["We talked about the weather."] * 4, "What is my name?"):
        reply = chat.send(text, quoting_reader)
    assert "Ines" not in reply.text
    return chat


@pytest.mark.parametrize(
    "policy", ["window:max_messages=6", "window:max_tokens=60", "window:max_tokens=60,evict_to=0.5"]
)
def test_the_suggested_limit_leaves_room_to_ask_as_often_as_it_says(policy):
    chat = forgetful(policy)
    limit = re.search(r"A limit of (\d+) .* keeps it until", find(timeline(chat), "Ines").answer)[1]
    chat.set_policy(re.sub(r"=\d+", f"={limit}", policy, count=1))
    assert all("Ines" in chat.send("What is my name?", quoting_reader).text for _ in range(3))


def test_a_question_that_has_the_word_is_not_taken_for_the_statement():
    found = find(timeline(forgetful("window:max_messages=6")), "name")
    assert found.answer.startswith("Said at turn 1. Last seen at turn 3. Left at turn 4:")
    assert (
        "The question at turn 6 has the same words, and is still in the window after turn 6."
        in found.answer
    )


def test_the_statement_is_the_users_even_if_others_used_the_word_first():
    asks = [
        system("Ask for a name."),
        user("Do you know my name?"),
        assistant("What is your name?"),
    ]
    found = answer("keep-all", *asks, *told("My name is Ines."), query="name")
    assert found.answer.startswith("Said at turn 2.")


def test_it_tells_each_loss_and_return_and_ends_as_the_lane_does():
    chat = forgetful("window:max_messages=6")
    chat.set_policy("keep-all")
    assert find(timeline(chat), "Ines").answer.endswith(
        "It came back at turn 6. It is in the window now."
    )
    chat.add(turns(1))
    chat.set_policy("window:max_messages=2")
    story = find(timeline(chat), "Ines").answer
    assert "Seen until turn 3. Left at turn 4:" in story
    latest = [each for each in chat.evictions() if each.seq == 0][-1]
    why = latest.explanation.removeprefix("Left at")
    assert f"It came back at turn 6. Last seen at turn 7. Left after the reply at{why}" in story
    for policy in ("keep-all", "window:max_messages=2") * 2:
        chat.set_policy(policy)
    assert "It left and came back 2 more times. Left at" in find(timeline(chat), "Ines").answer


def test_a_whole_value_is_preferred_to_a_part_of_another_word():
    messages = [*told("I am Mia Li."), *told("Is my flight late?"), *turns(1)]
    assert answer("window:max_messages=4", *messages, query="Li").seqs == [0]
    assert answer("window:max_messages=4", *messages, query="fli").seqs == [2]


def test_at_a_step_it_answers_for_that_step():
    steps = timeline(chat_under("window:max_messages=4", *turns(1), *ORDER, *turns(3), *ORDER))
    leads = [find(steps, "48213", at).answer.partition(". Said")[0] for at in (0, 2, 4, 5)]
    assert leads == [
        "It had not been said before turn 1",
        "It is in the prompt at turn 3",
        "It is not in the prompt at turn 5",
        "At turn 6 only another message, #10, has these words",
    ]
    assert "turn 6" not in find(steps, "48213", 4).answer


def test_a_miss_is_told_with_the_last_copy_and_the_forms_that_compare_counts():
    messages = [*told("My budget is $7,500."), user("So?"), assistant("You have 7500.00 to spend.")]
    messages += [*turns(2), user(), assistant("Up to $7,500.")]
    steps = timeline(chat_under("window:max_messages=4", messages))
    story = find(steps, "$7,500", 4, as_fact=True).answer
    assert story.startswith(
        "It is not in the prompt at turn 5. Said at turn 1. Last seen at turn 2."
    )
    assert "at turn 2 has the same words, last seen at turn 3. Left at turn 4" in story


def test_a_loss_after_the_last_prompt_is_told_as_that():
    found = answer("window:max_messages=3", *ORDER, *turns(1))
    assert "Last seen at turn 2. Left after the reply at turn 2:" in found.answer
