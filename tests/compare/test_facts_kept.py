import pytest

from memory_core import Memory
from memory_core.analysis.compare.comparison import explain_misses
from memory_core.analysis.compare.conversations import sample_by_size
from memory_core.analysis.compare.own_facts import OwnFact, parse_fact
from memory_core.analysis.compare.sampling import sample_with_facts
from memory_core.calls import Altered, LoggedCall
from memory_core.engine import snapshot
from memory_core.errors import InvalidInput
from memory_core.transcripts import Transcript
from tests.analysis.runs import chores, command_run
from tests.compare.conftest import compared, orders, sized
from tests.talk import TOOLS, assistant, call, result, small_talk, system, told, user


def kept(comparison):
    return [(row.facts_kept, row.facts_needed) for row in comparison.rows]


def misses(comparison, row=1):
    chosen = comparison.rows[row]
    return [miss.sentence for miss in explain_misses(comparison.study, chosen.spec, chosen.missed)]


def test_a_fact_is_kept_while_its_message_is_in_the_window():
    found = compared(orders(1, 4), "window:max_messages=9", "window:max_messages=8")
    assert kept(found) == [(1, 1), (1, 1), (0, 1)]
    assert misses(found, 2) == ["Step 5 used 48213, last seen at step 4."]


def test_a_fact_is_kept_by_a_summary_or_by_recall():
    chat = [*told("My order number is 48213."), *small_talk(20)]
    chat += [user("What is my order number?"), assistant("It is 48213.")]
    specs = (f"{name}:max_tokens=300" for name in ("window", "summary", "recall"))
    assert kept(compared(chat, *specs)) == [(1, 1), (0, 1), (1, 1), (1, 1)]


def test_a_masked_result_keeps_nothing_and_tool_arguments_need_facts():
    chat = [
        user("Find my flight."),
        call("a"),
        result("a", '{"flight": "HAT136"}'),
        assistant("Ok."),
    ]
    chat += [user("Book it."), call("b"), result("b"), call("c", arguments='{"id": "HAT136"}')]
    found = compared(chat, "window:mask_tools_after=2", "window:mask_tools_after=3")
    assert kept(found) == [(1, 1), (0, 1), (1, 1)]
    assert misses(found) == ["Step 2.2 used HAT136, last seen at step 2.1."]


def test_a_step_that_cannot_fit_keeps_nothing_and_is_not_cheap():
    chat = [user("Order 48213. " + "apple " * 300), assistant("I see order 48213.")]
    found = compared(chat, "window:max_tokens=100")
    bound, row = found.rows
    assert (row.too_large, row.invalid_prompts, row.facts_kept, row.is_valid) == (1, 0, 0, False)
    assert (row.input_tokens, row.relative_cost) == (bound.input_tokens, 1)
    assert misses(found) == ["Step 1 used 48213, but its prompt could not fit."]


def test_invalid_prompts_are_counted_once_and_named_by_kind():
    chat = [system(), user(), call("c"), result("c"), assistant(), user(), assistant()]
    bound, row = compared(chat, "spring-ai-1:max_messages=4").rows
    assert (row.invalid_prompts, row.problems) == (1, {"orphan_tool_result": 1})
    assert (bound.invalid_prompts, bound.problems) == (0, {})


def test_a_prompt_over_the_context_limit_is_invalid():
    chat = [sized(role, 100) for role in ("user", "assistant") * 3]
    assert compared(chat, "keep-all", context_limit=303).rows[0].problems == {"over_context": 1}
    assert compared(chat, "keep-all", context_limit=303, factor=1.1).rows[0].invalid_prompts == 2


def test_an_added_fact_is_checked_at_its_turn_or_from_when_it_is_said():
    chat = [*told("Please don’t refund\nto my card."), *small_talk(4)]
    at_turn = compared(chat, "window:max_messages=5", facts=["DON'T refund to my card@4"])
    assert [row.own_missed for row in at_turn.rows] == [0, 1]
    assert misses(at_turn) == ["Step 4 needed “DON'T refund to my card”, last seen at step 3."]
    assert compared(chat, "window:max_messages=5", facts=["my card"]).rows[1].own_missed == 2


def test_an_added_fact_that_was_also_found_counts_once():
    assert kept(compared(orders(1, 2), "keep-all", facts=["48213@3"])) == [(1, 1)]


@pytest.mark.parametrize("fact", ["482@3", "48213@9", "Lisbon"])
def test_an_added_fact_that_applies_nowhere_is_refused(fact):
    with pytest.raises(InvalidInput, match="No conversation says"):
        compared(orders(1, 2), "keep-all", facts=[fact])


def test_a_fact_is_written_as_text_and_turn():
    assert parse_fact("a@b.com@14.2") == OwnFact("a@b.com", "14.2")
    assert parse_fact("a@b.com") == OwnFact("a@b.com")
    with pytest.raises(InvalidInput, match="A fact needs text"):
        parse_fact(" @4")


@pytest.mark.parametrize("text", ["We meet @ 10", "We meet @10", "icon@2", "icon@2@", "@4", "a@"])
@pytest.mark.parametrize("at", ["", "7.2"])
def test_any_text_survives_being_written_down(text, at):
    assert parse_fact(str(OwnFact(text, at))) == OwnFact(text, at)
    assert parse_fact("We meet @ 10") == OwnFact("We meet @ 10")


def test_a_conversation_with_an_added_fact_is_drawn_into_the_sample():
    chats = [[*told(f"Room {number}."), *told("Bye.")] for number in range(30)]
    plain, _ = sample_with_facts(chats, len, 8, [], list)
    number = next(n for n, chat in enumerate(chats) if chat not in plain)
    facts = [OwnFact(f"room {number}", "2"), OwnFact("Bye"), OwnFact("Room 29", "3")]
    drawn, available = sample_with_facts(chats, len, 8, facts, list)
    assert (drawn, available) == ([c for c in chats if c in [*plain, chats[number]]], 30)


def test_a_struck_value_is_not_needed():
    found = compared(orders(3, 4), "window:max_messages=4", struck=frozenset({"48213"}))
    assert kept(found) == [(2, 2), (0, 2)]


def test_the_share_without_a_miss_is_of_the_conversations_that_need_a_fact():
    chats = [Transcript("", each) for each in (orders(2, 1), orders(2, 5), small_talk(2))]
    found = compared(chats, "window:max_messages=4")
    assert (found.rows[1].clean_share, found.conversations_with_needs) == (0.5, 2)


def test_what_was_observed_comes_last_with_its_summary_and_its_summariser():
    summary = Altered(system("Summary: the order is 48213."), "summary")
    report = {"summariser_input_tokens": 1000, "summariser_output_tokens": 100}
    calls = [LoggedCall(1, (0,), None, {}), LoggedCall(3, (2,), None, {})]
    forgot = compared([Transcript("", orders(1, 1), calls=calls)], "keep-all")
    assert [row.policy for row in forgot.rows] == ["keep-all", "as-observed"]
    assert misses(forgot) == ["Step 2 used 48213, last seen at step 1."]
    calls[1] = LoggedCall(3, (summary, 2), None, report)
    row = compared([Transcript("", orders(1, 1), calls=calls)], "keep-all").rows[-1]
    assert (row.facts_kept, row.summariser_tokens) == (1, 1100)
    assert row.cost.dollars == pytest.approx(((row.input_tokens + 1000) * 1.25 + 1000) / 1e6)


def test_added_tool_definitions_weigh_on_what_was_observed_too():
    logged = [Transcript("", orders(1, 1)[:2], calls=[LoggedCall(1, (0,), None, {})])]
    bound, observed = compared(logged, "keep-all", tools=TOOLS).rows
    assert bound.input_tokens == observed.input_tokens > compared(logged).rows[0].input_tokens


def test_a_stored_conversation_is_observed_only_if_its_prompts_were_sent():
    memory = Memory(policy="window:max_messages=2")
    live, added = memory.conversation("live"), memory.conversation("added")
    live.send("My order number is 48213.", lambda _: "Noted.")
    live.send("Where is it?", lambda _: "Order 48213 has shipped.")
    added.add(orders(1, 1))
    assert kept(compared([snapshot(live)], "keep-all")) == [(1, 1), (0, 1)]
    assert kept(compared([snapshot(live), snapshot(added)], "keep-all")) == [(2, 2)]


def test_a_models_summaries_are_paid_for():
    specs = "summary:max_tokens=300", "summary:max_tokens=300,summariser=model"
    _, free, paid = compared(orders(4, 6), *specs).rows
    assert (free.summariser_tokens, free.input_tokens) == (0, paid.input_tokens)
    assert paid.summariser_tokens > 500
    assert paid.relative_cost > free.relative_cost


def test_a_sample_is_seeded_in_order_and_just_large_enough():
    chosen, count = sample_by_size(range(1000), lambda _: 30, 100)
    assert (len(chosen), count) == (4, 1000)
    assert chosen == sorted(chosen) == sample_by_size(iter(range(1000)), lambda _: 30, 100)[0]
    assert chosen[-1] > 100
    assert sample_by_size(range(3), lambda _: 500, 0) == ([0, 1, 2], 3)


def test_a_file_without_a_reply_is_refused():
    with pytest.raises(InvalidInput, match="no assistant message"):
        compared([user()])


def test_a_step_with_several_misses_counts_once_among_those_that_need_a_fact():
    chat = [*told("Orders 50111 and 50222."), *orders(1, 1), user(), assistant("50111, 50222.")]
    row = compared(chat, "window:max_messages=4").rows[1]
    assert (len(row.missed), row.steps_with_miss, row.miss_share) == (2, 1, 0.5)
    struck = compared(chat, "window:max_messages=4", struck=frozenset({"48213"})).rows[1]
    assert struck.miss_share == 1


def test_only_the_steps_of_agents_runs_can_lack_the_task():
    chats = [Transcript("", each) for each in (command_run(*chores(9)), orders(2, 5))]
    rows = compared(chats, "window:max_messages=6").rows
    assert [(row.steps_without_task, row.agent_steps) for row in rows] == [(0, 10), (7, 10)]
