"""`fit` on Anthropic's messages and OpenAI's Responses items."""

import copy
import json

import pytest
from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock
from openai.types.responses import ResponseFunctionToolCall, ResponseReasoningItem

from memory_core import InvalidInput, Memory, PromptTooLarge, fit
from memory_core.edits import MASK
from tests.fitting.story import MARK, RULES, as_anthropic, as_responses, log_of, story
from tests.mock_openai import responses_rejection
from tests.talk import assistant, call, result, sample, small_talk, system, told, user

POLICIES = [
    *("window:", "window:mask_tools_after=1,", "window:keep_first=1,", "ranked:", "lru:"),
    *("summary:", "hybrid:", "recall:placement=system,"),
]
MASKING = "window:max_tokens=9000,mask_tools_after=1"
TOOLS = [
    {"name": "look_up", "description": "Finds it.", "input_schema": {"type": "object"}, **MARK}
]
SYSTEM = [{"type": "text", "text": RULES, **MARK}]


def text(words, **more):
    return {"type": "text", "text": words, **more}


def use(id, **more):
    return {"type": "tool_use", "id": id, "name": "f", "input": {}, **more}


def answer(id, content="ok"):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def item(kind, id="c", **more):
    return {"type": kind, "call_id": id, **more}


def assert_anthropic_takes(messages):
    assert messages[0]["role"] == messages[-1]["role"] == "user"
    waiting = []
    for message in messages:
        blocks = message["content"]
        assert blocks
        assert [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting
        assert all(block["type"] != "tool_result" for block in blocks[len(waiting) :])
        assert all(isinstance(block.get("input", {}), dict) for block in blocks)
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("budget", [800, 1300])
@pytest.mark.parametrize("signed", [False, True])
def test_anthropics_messages_come_back_valid_within_the_limit_and_marked(policy, budget, signed):
    given = as_anthropic(story()[:-1], signed)
    before = copy.deepcopy(given)
    prompt = fit(given, f"{policy}max_tokens={budget}", system=SYSTEM, tools=TOOLS)
    assert_anthropic_takes(prompt.messages)
    again = fit(prompt.messages, "keep-all", system=prompt.system, tools=prompt.tools)
    assert again.tokens == prompt.tokens <= budget
    assert (given, prompt.tools) == (before, TOOLS)
    assert prompt.messages != given
    assert prompt.system[0] == {**SYSTEM[0], "text": prompt.system[0]["text"]}
    for position, message in zip(prompt.kept, prompt.messages, strict=True):
        assert message is given[position] or message != given[position]
        assert message["mine"] == 1
        assert json.dumps(message).count("ephemeral") == json.dumps(given[position]).count("ephem")


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("budget", [800, 1300])
def test_responses_items_come_back_valid_and_within_the_limit(policy, budget):
    given = as_responses(story()[:-1])
    before = copy.deepcopy(given)
    prompt = fit(given, f"{policy}max_tokens={budget}", system=RULES)
    assert responses_rejection({"input": prompt.messages}) is None
    again = fit(prompt.messages, "keep-all", system=prompt.system)
    assert again.tokens == prompt.tokens <= budget
    assert given == before != prompt.messages
    for position, message in zip(prompt.kept, prompt.messages, strict=True):
        assert message is given[position] or message != given[position]
        assert message.keys() == given[position].keys()


@pytest.mark.parametrize("policy", ["window:max_tokens=900", "ranked:max_tokens=900"])
def test_a_policy_decides_alike_in_either_shape(policy):
    chat = story()[:-1]
    theirs, ours = fit(as_anthropic(chat), policy), fit(chat, policy)
    assert (theirs.messages, theirs.tokens) == (as_anthropic(ours.messages), ours.tokens)


def test_a_moved_cache_marker_does_not_make_the_history_new():
    counted = []

    def counter(message):
        counted.append(message["content"])
        return 1

    start = [user([text("First.", **MARK)]), assistant([use("a")]), user([answer("a", "Old.")])]
    fit(start, counter=counter)
    counted.clear()
    fit([user("First."), *start[1:], assistant(), user([text("New.", **MARK)])], counter=counter)
    assert counted == ["a", "New."]


def test_kept_gives_the_positions_of_chat_messages():
    given = [system(), user("1"), assistant(), result("stray"), user("2"), call("c"), result("c")]
    assert fit(given, "keep-all").kept == [0, 1, 2, 4, 5, 6]
    assert fit(given, "window:max_messages=4").kept == [0, 4, 5, 6]
    chat = Memory(policy="window:max_messages=4").conversation("c")
    chat.add(given)
    assert chat.prompt().kept == [0, 4, 5, 6]


def test_anthropics_round_is_whole_or_too_large():
    given = sample("anthropic-blocks-in-fit")
    assert fit(given, "window:max_messages=3").messages == given
    with pytest.raises(PromptTooLarge):
        fit(given, "window:max_messages=2")


def test_the_system_prompt_and_the_tools_count():
    plain = fit([user()], "keep-all").tokens
    assert fit([user()], system=RULES).tokens == fit([system(RULES), user()]).tokens > plain
    assert fit([user()], system=SYSTEM).system is SYSTEM
    assert fit([user()], tools=iter(TOOLS)).tokens > plain + 15
    with pytest.raises(PromptTooLarge):
        fit([user()], "window:max_tokens=50", system="word " * 60)


def test_a_question_that_shares_a_message_with_results_can_stay_without_them():
    shared = user([answer("t"), text("And now?", **MARK)])
    given = [user("Go."), assistant([use("t")]), shared]
    alone = fit(given, "window:max_messages=1")
    assert (alone.messages, alone.kept) == ([user([text("And now?", **MARK)])], [2])
    blocks = fit(given, context="It rains.").messages[2]["content"]
    assert [blocks[0], blocks[2]] == shared["content"]
    assert "It rains." in blocks[1]["text"]


def test_thinking_is_sent_until_what_it_signed_changes():
    given = as_anthropic(story(3)[:-1], signed=True)
    assert fit(given, "window:max_tokens=9000").messages == given
    whole = fit(given, "keep-all").tokens
    assert "thinking" not in json.dumps(fit(given, f"window:max_tokens={whole - 60}").messages)


def test_a_reply_of_nothing_or_of_stale_thinking_is_left_out():
    thought = assistant([{"type": "redacted_thinking", "data": "abc"}])
    given = [user("1"), assistant([]), user("2"), thought, user("3")]
    assert fit(given, "keep-all").kept == [0, 2, 3, 4]
    assert fit(given, "window:max_messages=3").kept == [2, 4]


def test_a_masked_result_keeps_a_marker_that_was_inside_it():
    image = {"type": "image", "source": {"type": "url", "url": "http://127.0.0.1/a.png"}, **MARK}
    given = [user(), assistant([use("a")]), user([answer("a", [text(log_of("P")), image])])]
    given += [assistant([use("b")]), user([answer("b")])]
    assert fit(given, MASKING).messages[2] == user([answer("a", [text(MASK, **MARK)])])


def test_the_sdks_objects_come_back_themselves():
    blocks = [
        ThinkingBlock(type="thinking", thinking="Hm.", signature="c2ln"),
        TextBlock(type="text", text="Looking."),
        ToolUseBlock(type="tool_use", id="t", name="f", input={"q": 1}),
    ]
    given = [user(), assistant(blocks), user([answer("t")])]
    assert fit(given).messages[1] is given[1]
    as_dicts = [user(), assistant([block.to_dict() for block in blocks]), given[2]]
    assert fit(given).tokens == fit(as_dicts).tokens

    kinds = {"reasoning": ResponseReasoningItem, "function_call": ResponseFunctionToolCall}
    items = as_responses(story()[:-1])
    objects = [kinds[i["type"]](**i) if i.get("type") in kinds else i for i in items]
    theirs, ours = (fit(each, "ranked:max_tokens=900") for each in (objects, items))
    assert [m if isinstance(m, dict) else m.to_dict() for m in theirs.messages] == ours.messages
    assert theirs.messages[-2] is objects[-2]


def test_recalled_text_goes_where_each_api_takes_it():
    chat = [*small_talk(1), *told("My bike is green."), *small_talk(12), user("What of my bike?")]
    policy = "recall:max_tokens=250,placement=system"
    claude = fit(chat, policy, system="")
    assert "green" in claude.system
    assert {message["role"] for message in claude.messages} == {"user", "assistant"}
    items = as_responses(chat)
    gpt = fit(items, policy)
    assert (gpt.system, gpt.messages[0]["role"]) == (None, "system")
    assert gpt.messages[1:] == [items[position] for position in gpt.kept]
    assert "bike" in str(items[max(gpt.recalled, key=lambda hit: hit.score).seq])


def test_a_summary_of_its_own_has_no_position():
    items = as_responses(story()[:-1])
    prompt = fit(items, "langchain-summary:trigger=900,keep=3")
    assert prompt.messages[0]["content"].startswith("Here is a summary")
    assert prompt.messages[1:] == [items[position] for position in prompt.kept]


def test_anthropics_system_message_still_follows_a_user_message():
    given = [user("1"), system("French."), system("Brief."), assistant(), user("2")]
    assert fit(given, system=RULES).kept == [0, 1, 2, 3, 4]
    assert fit(given, "window:max_messages=4", system=RULES).kept == [4, 1, 2]


def test_a_server_tool_that_spans_replies_stays_or_goes_whole():
    started = {"type": "server_tool_use", "id": "s", "name": "code_execution", "input": {}}
    ended = {"type": "code_execution_tool_result", "tool_use_id": "s", "content": {}}
    given = [user(), assistant([started, use("a", caller={"tool_id": "s"})]), user([answer("a")])]
    given += [assistant([ended, use("b")]), user([answer("b")])]
    given += [assistant([use("c")]), user([answer("c")])]
    items = [user(), item("program", "p"), item("clock_call", caller={"caller_id": "p"})]
    items += [item("clock_call_output", output="9"), item("program_output", "p")]
    items += [item("clock_call", "d"), item("clock_call_output", "d", output="9")]
    items += [item("clock_call", "e"), item("clock_call_output", "e", output="9")]
    for each in (given, items):
        assert fit(each, "keep-all").messages == each
        assert fit(each, "window:max_messages=5").messages == [each[0], *each[-2:]]


def test_a_screenshot_is_counted_and_never_masked_but_a_shells_output_is():
    shot = {"type": "computer_screenshot", "image_url": "http://127.0.0.1/a.png"}
    run = {"stdout": log_of("P"), "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    given = [user(), item("computer_call"), item("computer_call_output", output=shot)]
    given += [item("shell_call"), item("shell_call_output", output=[run])]
    given += [
        item("custom_tool_call", name="f", input="x"),
        item("custom_tool_call_output", output=""),
    ]
    prompt = fit(given, MASKING)
    assert prompt.tokens > 765
    masked = item("shell_call_output", output=[{**run, "stdout": "", "stderr": MASK}])
    assert prompt.messages == [*given[:4], masked, *given[5:]]


def test_a_compaction_stays_and_reasoning_that_nothing_follows_goes():
    compaction = {"type": "compaction", "encrypted_content": "QUJD" * 250}
    cut_short = {"type": "reasoning", "id": "rs_1", "summary": []}
    given = [compaction, user("1"), cut_short, user("2"), assistant(), user("3")]
    assert fit(given).kept == [0, 1, 3, 4, 5]
    assert fit(given, "window:max_messages=2").kept == [0, 5]
    assert 200 < fit(given).tokens < 280
    in_a_loop = [compaction, item("clock_call"), item("clock_call_output", output="9")]
    assert fit(in_a_loop, context="It rains.").messages[1:] == in_a_loop


@pytest.mark.parametrize(
    ("messages", "options", "cause"),
    [
        ([user(), call("c")], {"system": "s"}, "carry it in the list"),
        ([user()], {"system": 3}, "The system prompt needs text"),
        ([user(), {"role": "model"}], {"system": "s"}, "Message 2 has the role 'model'"),
        ([user(), 7], {"system": "s"}, "Message 2 has no role"),
        ([user([answer("t"), {"text": "x"}])], {}, r"block \(number 2\) without a type"),
        ([user([use("t")])], {}, "a tool_use block, and the role user"),
        ([user(), assistant([use("t", input={"q": {1}})])], {}, "holds a set"),
        ([user(), {"type": "item_reference", "id": "x"}], {}, "Message 2 only refers"),
        ([user(), {"type": "reasoning", "summary": 1}], {}, "needs a list of parts"),
        ([user()], {"system": "s", "tools": "f"}, "tools must be a list"),
    ],
)
def test_bad_input_is_refused_with_its_cause(messages, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        fit(messages, **options)
