"""In every shape, a list that was seen before gets the prompt of a fresh call."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from anthropic.types import TextBlock
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from openai.types.chat import ChatCompletionMessage
from pydantic_ai import messages as ai

from memory_core import InvalidInput, PromptTooLarge, fit
from memory_core.adapters.langchain import FitMiddleware
from memory_core.adapters.pydantic_ai import _ModelMessages
from memory_core.engine import fitting, forget_lists
from memory_core.fitting import conversion
from memory_core.fitting.anthropic import AnthropicMessages
from memory_core.fitting.mapping import fit_shape
from tests.fitting.story import MARK, RULES, as_anthropic, as_responses, story
from tests.fitting.test_shapes import answer, item, text, use
from tests.talk import assistant, by_length, small_talk, system, user

SPECS = [
    *("keep-all", "window:max_messages=6", "window:max_messages=9,mask_tools_after=1"),
    *("langchain4j-messages:max_messages=5", "langchain-clear-tools:trigger=1,keep=1"),
]
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
# Each gives a few messages, which between them join, split and span replies in every way.
CLAUDES = [
    lambda id: [user(f"Ask {id}.")],
    lambda id: [assistant([TextBlock(type="text", text=f"Said {id}.")])],
    lambda id: [assistant([dict(THOUGHT), use(id)]), user([answer(id, f"Found {id}. " * 20)])],
    lambda id: [assistant([use(id)]), user([answer(id), text(f"Also {id}.")])],
    lambda id: [assistant([{**use("s"), "type": "server_tool_use"}, use(id)]), user([answer(id)])],
    lambda id: [assistant([{**answer("s"), "type": "web_search_tool_result"}])],
    lambda id: [assistant([{"type": "compaction", "content": "So far."}, text(id)])],
    lambda id: [assistant([])],
    lambda id: [user(id), system(f"Rule {id}.")],
]
ITEMS = [
    lambda id: [user([{"type": "input_text", "text": f"Ask {id}."}])],
    lambda id: [{"type": "reasoning", "id": f"rs_{id}", "summary": []}],
    lambda id: [assistant(f"Said {id}.")],
    lambda id: [
        item("function_call", id, name="f", arguments="{}"),
        item("function_call_output", id, output=f"Found {id}. " * 20),
    ],
    lambda id: [item("program", "p"), item("clock_call", id), item("clock_call_output", id)],
    lambda id: [item("program_output", "p")],
    lambda id: [{"type": "compaction", "encrypted_content": "QUJD"}],
]


@pytest.fixture(autouse=True)
def nothing_held():
    forget_lists()


def outcome(given, spec):
    try:
        prompt = fit(given, spec, system=RULES, counter=by_length)
    except PromptTooLarge as error:
        return str(error)
    own = [message is given[at] for at, message in zip(prompt.kept, prompt.messages, strict=True)]
    return copy.deepcopy(prompt.messages), prompt.kept, prompt.tokens, own


def change(rng, given, makers, id):
    """Do one of the things that applications do to their lists."""
    roll, message = rng.random(), rng.choice(given[1:] or given)
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    if roll < 0.55:
        given += rng.choice(makers)(id)
    elif roll < 0.65:
        del given[max(len(given) - rng.randint(1, 3), 1) :]
    elif roll < 0.75:
        given[:] = copy.deepcopy(given)
    elif blocks and isinstance(blocks[0], TextBlock):
        blocks[0].text += " Edited."
    elif blocks and roll < 0.85:
        if not blocks[-1].pop("cache_control", None):
            blocks[-1].update(MARK)
    else:
        holder = blocks[-1] if blocks else message
        for key in ("text", "content", "output"):
            if isinstance(holder.get(key), str):
                holder[key] += " Edited."


@pytest.mark.parametrize("makers", [CLAUDES, ITEMS], ids=["anthropic", "responses"])
@pytest.mark.parametrize("seed", range(5))
def test_lists_that_grow_change_and_fork_in_turn_get_fresh_prompts(makers, seed):
    rng, spec = random.Random(seed), SPECS[seed % len(SPECS)]
    lists, calls = [makers[0]("first")], []
    for step in range(50):
        given = rng.choice(lists)
        if step == 25:
            lists.append(given := copy.deepcopy(given))
        change(rng, given, makers, f"c{step}")
        calls.append((copy.deepcopy(given), outcome(given, spec)))
    for given, expected in calls:
        forget_lists()
        assert outcome(given, spec) == expected


def test_only_the_end_is_converted_again_though_the_marker_moves_and_another_list_intervenes():
    read = []

    class Watched(AnthropicMessages):
        def pieces(self, position, message):
            read.append(position)
            return super().pieces(position, message)

    talk = [user("Go.")]
    for n in range(20):
        talk += [assistant([use(f"c{n}")]), user([answer(f"c{n}")])]
    for end in range(21, len(talk) + 1, 2):
        marked = [*talk[: end - 1], user([{**talk[end - 1]["content"][0], **MARK}])]
        fit_shape(Watched(), [user("Go."), assistant(), user("Stop.")], "keep-all", RULES, None)
        read.clear()
        assert fit_shape(Watched(), marked, "keep-all", RULES, None).messages == marked
        assert end == 21 or min(read) >= end - 6
    assert len(conversion._recent.values()) == 2


def test_an_edit_deep_in_one_list_does_not_reach_its_equal():
    document = {"type": "document", "source": {"type": "text", "data": "Short."}}
    first = [user([document]), *as_anthropic(small_talk(3)[1:])]
    second = copy.deepcopy(first)
    tokens = fit(first).tokens
    document["source"]["data"] = "Long. " * 100
    assert fit(second).tokens == tokens < fit(first).tokens


def test_objects_that_cannot_be_copied_are_read_at_each_call():
    block, looped = SimpleNamespace(type="text", text="Short."), user("Hi.")
    looped["itself"] = looped
    for given in ([user([block])], [looped, assistant([block])], [user([block], seen=np.ones(3))]):
        block.text = "Short."
        tokens = fit(given, system=RULES).tokens
        block.text = "Long. " * 100
        assert fit(given, system=RULES).tokens > tokens + 100
    for seen in (1, np.ones(3)):
        assert fit([user("Hi.", seen=seen)], system=RULES).kept == [0]


def test_the_openai_clients_objects_are_not_checked_again_until_they_change(monkeypatch):
    reply = ChatCompletionMessage(role="assistant", content="Hello.", mine=1)
    given = [user("Hi."), reply, user("Bye.")]
    fit(given[:2])
    with monkeypatch.context() as patch:
        patch.setattr(ChatCompletionMessage, "model_dump", None)
        assert fit(given).messages[1] == assistant("Hello.", mine=1)
    reply.mine = 2
    assert fit(given).messages[1] == assistant("Hello.", mine=2)
    reply.content = "Hey."
    assert fit(given).messages[1] == assistant("Hey.", mine=2)


def test_langchains_messages_may_change_in_place_and_each_list_gets_its_own_back():
    middleware = FitMiddleware("window:max_tokens=5000,mask_tools_after=1")
    first, second = (convert_to_messages(story()[:-1]) for _ in range(2))
    first[2].artifact, second[2].artifact = np.ones(3), np.zeros(3)
    for given in (first, second):
        sent = middleware(given)
        assert sent[0] is given[0]
        assert sent[2] is not given[2]
        assert sent[2].artifact is given[2].artifact
    second[1].tool_calls[0]["args"]["note"] = "apple " * 5000
    assert second[1] not in middleware(second)
    assert len(middleware([HumanMessage("1"), AIMessage("2")])) == 2
    assert len(middleware([HumanMessage("1"), ToolMessage("2", tool_call_id="stray")])) == 1


def test_so_may_pydantic_ais():
    found = {"lines": ["Short."]}
    given = [
        ai.ModelRequest([ai.UserPromptPart("Go.")]),
        ai.ModelResponse([ai.ToolCallPart("f", {}, "c")]),
        ai.ModelRequest([ai.ToolReturnPart("f", found, "c")]),
    ]
    tokens = fit_shape(_ModelMessages(), given, "keep-all", None, None).tokens
    found["lines"].append("Long. " * 100)
    assert fit_shape(_ModelMessages(), given, "keep-all", None, None).tokens > tokens + 100


def test_a_bad_new_message_is_numbered_as_in_the_whole_list():
    given = as_responses(story(3))
    fit(given)
    with pytest.raises(InvalidInput, match=f"Message {len(given) + 1} has the role"):
        fit([*given, {"role": "wizard", "content": "Hm."}])


def test_threads_that_go_on_from_one_list_each_get_their_own_prompt():
    def talk(name):
        given = as_anthropic(story(2))
        for turn in range(8):
            given += [user(f"Question {turn} of {name}."), assistant([text(f"Answer {name}.")])]
            prompt = fit(given, "keep-all", counter=by_length)
            assert list(map(id, prompt.messages)) == list(map(id, given))
        return given, prompt.tokens

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(talk, ("x" * 9 * n for n in range(16))))
    for given, tokens in found:
        forget_lists()
        assert fit(given, "keep-all", counter=by_length).tokens == tokens


def test_what_is_held_is_bounded_though_a_policy_sees_little_of_it():
    for number in range(20):
        source = {"type": "base64", "data": f"{number}" + "A" * 8_000_000}
        fit([user([{"type": "document", "source": source}]), *small_talk(5)[1:]])
    assert len(fitting._recent.values()) == 1
    assert 0 < len(conversion._recent.values()) <= 8
