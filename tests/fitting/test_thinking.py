"""An agent that reasons is never sent a request that its provider's documented rules refuse."""

import json
import random

import pydantic_ai
import pytest
from anthropic import AsyncAnthropic
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from memory_core import PromptTooLarge, fit
from memory_core.adapters.pydantic_ai import FitHistory
from memory_core.engine import forget_lists
from memory_core.policies.budgets import takes_budget, with_budget
from memory_core.policies.registry import BUILT_IN
from memory_core.policies.spec import parse_spec
from tests import mock_anthropic
from tests.compare.agent import apart
from tests.fitting.story import RULES, log_of
from tests.fitting.test_shapes import answer, item, text, use
from tests.mock_anthropic import MockAnthropic, Signatures, message_of
from tests.mock_openai import as_items, responses_rejection
from tests.talk import assistant, by_length, call, user

OURS = [
    with_budget(name, 500) if takes_budget(name) else name
    for name in BUILT_IN
    if parse_spec(name).checks_signatures and not parse_spec(name).needs_future
] + [
    *(f"window:max_tokens=500,{x}" for x in ("evict_to=0.6", "keep_first=1", "mask_tools_after=1")),
    "recall:max_tokens=500,placement=system",
    "window:max_messages=5",
]
TOOLS = [{"name": "f", "input_schema": {"type": "object"}}]
VERSION = {"anthropic-version": "2023-06-01"}


def thought(number):
    return {"type": "thinking", "thinking": "Hm.", "signature": f"s{number}"}


class Claude:
    """Fits its history before each reply, and checks the request by the mock's rules."""

    def __init__(self, spec, **options):
        self.spec, self.options = spec, options
        self.history, self.sent, self.signatures = [], [], Signatures()

    def reply(self, *blocks, **options):
        prompt = fit(self.history, self.spec, **self.options, **options)
        body = {"model": "m", "max_tokens": 1, "messages": prompt.messages}
        body |= {"system": prompt.system, "tools": prompt.tools or []}
        assert mock_anthropic.rejection(body, VERSION, self.signatures) is None
        content = [thought(len(self.history)), *blocks]
        self.signatures.note(body, content)
        self.history.append(assistant(content))
        self.sent.append(json.dumps(prompt.messages).count('"signature"'))


def words(rng):
    lines = range(rng.choice([1, 1, 3, 6, 6, 60]))
    return "\n".join(f"Kiln {rng.randrange(99)} reached cone {rng.randrange(9)}." for _ in lines)


def test_the_mock_takes_an_unbroken_run_of_thinking_after_an_unchanged_start():
    signatures, messages = Signatures(), [user("Go.")]
    for number in range(3):
        signatures.note({"messages": messages}, content := [thought(number), use("t")])
        messages += [assistant(content), user([answer("t")])]

    def fault(*kept, first="Go.", **more):
        replies = [assistant([thought(n)] * (n in kept) + [use("t")]) for n in range(3)]
        rounds = [each for reply in replies for each in (reply, messages[2])]
        return signatures.fault({"messages": [user(first), *rounds], **more})

    assert fault(0, 1, 2) is fault(1, 2) is fault(0, 1) is fault(first="Stop.") is None
    assert all([fault(0, 2), fault(2, first="Stop."), fault(0, system="s"), fault(0, tools=TOOLS)])


@pytest.mark.parametrize("spec", OURS)
@pytest.mark.parametrize("contexts", [[None], ["", "It rains.", "It is Monday. " * 9, []]])
def test_claude_takes_every_request_under_each_of_our_policies(spec, contexts):
    rng, claude = random.Random(spec), Claude(spec, system=RULES, tools=TOOLS, too_large="send")
    for turn, rounds in enumerate((1, 0, 4, 0, 2)):
        context = contexts[turn % len(contexts)]
        claude.history.append(user(f"How hot is kiln {turn}?"))
        for number in range(rounds):
            ids = [f"t{turn}{number}{side}" for side in "ab"[: rng.randint(1, 2)]]
            claude.reply(*map(use, ids), context=context)
            claude.history.append(user([answer(id, words(rng)) for id in ids]))
            if number == 1:
                forget_lists()  # As when another process serves the next step.
        claude.reply(text("It is hot."), context=context)
    assert any(claude.sent)


def test_a_tool_loop_loses_its_thinking_only_at_the_step_that_evicts():
    claude = Claude("window:max_messages=7,evict_to=0.5", system="")
    claude.history.append(user("Go."))
    for number in range(7):
        claude.reply(use(f"t{number}"))
        claude.history.append(user([answer(f"t{number}")]))
    assert claude.sent == [0, 1, 2, 3, 0, 1, 2]


def test_a_prompt_over_the_limit_has_no_thinking_since_earlier_ones_had_another_limit():
    claude = Claude("window:max_tokens=100,evict_to=0.6", system="", counter=by_length)
    for size, block in ((50, text("a")), (50, text("a")), (20, use("t"))):
        claude.history.append(user("q" * size))
        claude.reply(block)
    claude.history.append(user([answer("t", "r" * 92)]))
    with pytest.raises(PromptTooLarge):
        claude.reply(text("a"))
    claude.reply(text("a"), too_large="send")


def test_a_chat_whose_context_changes_at_each_turn_is_not_started_afresh():
    counted = []
    claude = Claude("keep-all", system="", counter=lambda message: counted.append(message) or 1)
    for turn in range(4):
        counted.clear()
        claude.history.append(user(f"Question {turn}."))
        claude.reply(text(f"Answer {turn}."), context=f"Document {turn}.")
    assert "Question 0" not in str(counted)


def test_pydantic_ais_agent_on_claude_is_fitted_with_its_thinking():
    def f() -> str:
        return log_of("P")

    def run(mock):
        client = AsyncAnthropic(base_url=mock.url, api_key=mock_anthropic.KEY, max_retries=0)
        model = AnthropicModel("claude-mock", provider=AnthropicProvider(anthropic_client=client))
        capability = FitHistory("hybrid:max_tokens=900,evict_to=0.6")
        agent = pydantic_ai.Agent(model, instructions=RULES, tools=[f], capabilities=[capability])
        return agent.run_sync("Go.", model_settings={"max_tokens": 99}).output

    with MockAnthropic() as mock:
        mock.replies = [message_of([thought(n), use(f"t{n}")]) for n in range(7)]
        assert apart(run, mock) == "Hello."
    thoughts = [request.body.count(b'"signature"') for request in mock.seen]
    assert thoughts[:3] == [0, 1, 2]
    assert 0 in thoughts[3:]


@pytest.mark.parametrize("spec", OURS)
def test_openais_reasoning_stays_or_goes_with_the_items_that_follow_it(spec):
    rng, history = random.Random(spec), []
    for turn, rounds in enumerate((1, 0, 4, 0, 2)):
        history.append(user([{"type": "input_text", "text": f"How hot is kiln {turn}?"}]))
        for number in range(rounds + 1):
            prompt = fit(history, spec, system=RULES, too_large="send")
            assert responses_rejection({"input": prompt.messages}) is None
            ids = [f"t{turn}{number}{side}" for side in "ab" if number < rounds]
            history += as_items({**call(*ids), "content": "Let me see."}, len(history))
            history += (item("function_call_output", id, output=words(rng)) for id in ids)
