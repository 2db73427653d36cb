import pytest

from memory_core import Memory
from memory_core.analysis.find import find
from memory_core.analysis.replay import simulate
from memory_core.analysis.timeline import Timeline
from memory_core.engine.conversation import snapshot
from memory_core.scenarios.examples import examples, played
from tests.talk import (
    TOOLS,
    assistant,
    call,
    chat_under,
    result,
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
        "Said at turn 3. Last seen at turn 6. Left at turn 6: the prompt would have been 52 "
        "tokens, over 50. The first prompt without it is at turn 7. "
        "A limit of 90 tokens, or a pin, keeps it to the end."
    )
    assert (found.seqs, found.step, found.forgotten) == ([4], 6, True)
    assert not answer("window:max_tokens=90", *turns(2), *ORDER, *turns(6)).forgotten


def test_advice_that_would_not_work_is_not_given():
    assert answer("langchain4j-messages:max_messages=3", *ORDER, *turns(2)).answer.endswith(
        "A limit of 6 messages keeps it to the end."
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
    assert "Seen until turn 2. Left at turn 3" in found.answer
    assert found.answer.endswith("again from turn 5, and still is.")


def test_text_that_outlives_its_first_message_says_so():
    found = answer("window:max_messages=4", *ORDER, *ORDER, *turns(1))
    assert found.answer.endswith("as a later copy; the first message left at turn 3.")


def test_a_masked_result_is_lost_though_its_message_stays():
    found = answer(
        "window:mask_tools_after=1", user(), call("c"), result("c", "48213"), assistant(), *turns(1)
    )
    assert "Last seen at step 1.2. Masked from turn 2 on: the tool result" in found.answer
    assert found.answer.endswith("Turning masking off, or a pin, keeps it to the end.")
    assert found.forgotten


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
        forgets = played(example, counter)
        remembers = played(example, counter, lane=1)
        assert example.fact not in forgets.messages[-1].text
        assert example.fact in remembers.messages[-1].text
        assert not any(moment.problems for moment in Timeline(remembers).moments)


def test_the_agent_example_makes_a_prompt_that_providers_reject():
    moments = Timeline(played(examples()["agent"], "o200k_base")).moments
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
    assert finding.answer.startswith("Said at turn 1. In the window until turn 10. Left at turn 10")
    assert "Recalled at turns 22 and 28. A limit of" in finding.answer
    assert finding.forgotten


def test_it_says_how_long_the_summary_held_it():
    finding = find(timeline(remembering("summary:max_tokens=300")), "0048213")
    assert finding.answer.endswith("The summary held it at turns 11 to 21, and still does.")
    assert not finding.forgotten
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
        "Recalled at turn 22. Message 43 repeats it, and is in the window now."
    )


def test_the_replays_behind_a_remedy_tell_their_progress_as_they_go():
    shares = []
    said = [user("48213"), assistant(), *turns(98), user()]
    chat = chat_under("window:max_messages=4", *said, counter="o200k_base")
    find(timeline(chat), "48213", shares.append)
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
