from dataclasses import replace

import pytest

from memory_core import InvalidInput, OpenAIModel
from memory_core.analysis.asking import Asker, moment_at, request_of, why_unsendable
from memory_core.analysis.replay import replay
from memory_core.analysis.timeline import Timeline
from memory_core.transcripts import Transcript
from tests.analysis.runs import chores, tool_run
from tests.mock_openai import KEY, MODEL
from tests.talk import TOOLS

RUN = tool_run(*chores(8))
SEQ = 16


def step_under(policy, tools=TOOLS):
    return moment_at(Timeline(replay(Transcript("", RUN, tools=tools), policy)), SEQ).step


def request_under(policy, tools=TOOLS):
    return request_of(step_under(policy, tools))


@pytest.fixture
def asker(endpoint):
    return Asker(OpenAIModel(MODEL, endpoint.url, KEY))


def test_the_exact_prompt_is_sent_with_its_tools(asker, endpoint):
    pieces = []
    answer = asker.ask(request_under("window:max_messages=6"), pieces.append)
    (sent,) = endpoint.requests
    assert (sent["messages"], sent["tools"]) == ([*RUN[:2], *RUN[12:16]], TOOLS)
    assert answer.message["content"] == "".join(pieces) == "Hello from the mock."
    assert (answer.error, answer.report["input_tokens"]) == (None, 41)


def test_a_message_that_is_no_reply_has_no_step():
    assert moment_at(Timeline(replay(Transcript("", RUN), "keep-all")), SEQ - 1) is None


def test_identical_prompts_are_sent_once_and_other_tools_make_another(asker, endpoint):
    whole, same = request_under("keep-all"), request_under("window:max_tokens=9000")
    bare = request_under("keep-all", tools=None)
    assert asker.unanswered([whole, same, bare]) == [whole, bare]
    for request in (whole, same, bare, whole):
        asker.ask(request)
    assert ["tools" in sent for sent in endpoint.requests] == [True, False]
    assert asker.unanswered([whole, same, bare]) == []


def test_a_prompt_that_could_not_fit_makes_no_request():
    step = step_under("window:max_tokens=20")
    assert why_unsendable(step).endswith("tokens, and the limit is 20.")
    with pytest.raises(InvalidInput, match="could not fit"):
        request_of(step)


def test_a_damaged_prompt_makes_no_request():
    with pytest.raises(InvalidInput, match="could not be read"):
        request_of(replace(step_under("keep-all"), damaged=True))


def test_an_invalid_prompt_costs_only_itself(asker):
    invalid, valid = request_under("langchain-trim:max_tokens=45"), request_under("keep-all")
    assert "must be a response to a preceding message" in str(asker.ask(invalid).error)
    assert asker.ask(valid).error is None
    assert asker.unanswered([invalid, valid]) == [invalid]


@pytest.mark.parametrize("mode", ["echo_key", "401", "429", "500", "break", "garbage"])
def test_a_failure_holds_no_key_and_may_be_tried_again(asker, endpoint, mode):
    request, endpoint.mode = request_under("keep-all"), mode
    failed = asker.ask(request)
    assert failed.message is None
    assert endpoint.url.split("/")[2] in str(failed.error)
    assert KEY not in str(failed.error)
    endpoint.mode = "ok"
    assert asker.ask(request).message["content"] == "Hello from the mock."


def test_a_reply_of_only_a_tool_call_can_be_stopped_and_leaves_no_answer(asker, endpoint):
    function = {"name": "look_up", "arguments": "{}"}
    endpoint.deltas = [{"tool_calls": [{"index": 0, "id": "c", "function": function}]}]

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        asker.ask(request_under("keep-all"), stop)
    assert asker.answers == {}


def test_a_model_that_changes_its_messages_changes_no_step():
    def careless(messages):
        messages[0]["content"] = "Changed."
        return "Done."

    step = step_under("keep-all")
    assert Asker(careless).ask(request_of(step)).message["content"] == "Done."
    assert step.prompt.messages == RUN[:SEQ]
