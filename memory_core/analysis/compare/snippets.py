"""Python snippets that put an advised policy to use. Each runs as it is pasted."""

import json
from typing import NamedTuple

from memory_core.counting import DEFAULT_COUNTER
from memory_core.policies.spec import parse_spec

# A budget holds for the conversations that it was fitted to. Another may have a larger message,
# and one prompt over the budget is better than a failed call.
_OPENAI = """\
from memory_core import fit
from openai import omit

POLICY = {spec}

# If what must stay is over the limit, "send" logs a warning and sends just that.
def complete(client, messages, tools=None, **options):
    prompt = fit(messages, POLICY, tools=tools, too_large="send"{counter})
    return client.chat.completions.create(
        messages=prompt.messages, tools=prompt.tools or omit, **options
    )

# reply = complete(OpenAI(), messages, tools, model="gpt-4o-mini")"""

_ANTHROPIC = """\
from anthropic import omit
from memory_core import fit

POLICY = {spec}

# If what must stay is over the limit, "send" logs a warning and sends just that.
def create(client, messages, system="", tools=None, **options):
    prompt = fit(messages, POLICY, system=system, tools=tools, too_large="send"{counter})
    return client.messages.create(
        messages=prompt.messages, system=prompt.system or omit,
        tools=prompt.tools or omit, **options
    )

# reply = create(Anthropic(), messages, system, tools, model=..., max_tokens=1024)"""

_ADAPTER = """\
from memory_core.adapters.{module} import {name}

POLICY = {{spec}}

# If what must stay is over the limit, "send" logs a warning and sends just that.
{variable} = {name}(POLICY, too_large="send"{{counter}})

# {use}"""

_LANGCHAIN = _ADAPTER.format(
    module="langchain",
    name="FitMiddleware",
    variable="middleware",
    use="agent = create_agent(model, tools, middleware=[..., middleware])",
)
_OPENAI_AGENTS = _ADAPTER.format(
    module="openai_agents",
    name="FitInputFilter",
    variable="input_filter",
    use="config = RunConfig(call_model_input_filter=input_filter)\n"
    "# result = Runner.run_sync(agent, question, run_config=config)",
)
_PYDANTIC_AI = _ADAPTER.format(
    module="pydantic_ai",
    name="FitHistory",
    variable="capability",
    use="agent = Agent(model, tools=tools, capabilities=[capability])",
)

_MEMORY = """\
from memory_core import Memory, OpenAIModel, PromptTooLarge, quoting_reader

POLICY = {spec}
model = quoting_reader  # or OpenAIModel("gpt-4o-mini")
tools = None  # or your tool definitions

with Memory("sqlite:///chat.db", policy=POLICY{counter}) as memory:
    try:
        reply = memory.conversation("user-42").send("Hello", model, tools=tools).text
    except PromptTooLarge:  # Nothing was sent or stored.
        reply = "That message is too long. Please send a shorter one."
    print(reply)"""


_STALE_THINKING = (
    "Like its original, this emulation sends Claude's thinking after changing what came before it, "
    "which the newest models refuse. With thinking on, choose one of Memory Lab's own policies."
)


class Form(NamedTuple):
    """One way to use a policy in an application, with the template of its code."""

    title: str
    about: str
    template: str

    def lines(self, spec: str, counter: str) -> str:
        """Return the code. It names the counter, since a budget holds only under that one."""
        argument = "" if counter == DEFAULT_COUNTER else f", counter={json.dumps(counter)}"
        values = {"spec": json.dumps(spec, ensure_ascii=False), "counter": argument}
        return self.template.format(**values)

    def caveat(self, spec: str) -> str:
        """Warn if the policy needs something that this form cannot give it; else return ""."""
        policy = parse_spec(spec)
        needs = {
            "max_age": getattr(policy, "max_age", None),
            "summariser=model": policy.needs_model,
            "profile=true": policy.section("profile"),
        }
        lost = " and ".join(name for name, is_set in needs.items() if is_set)
        if self is MEMORY or not lost:
            return _STALE_THINKING if self is ANTHROPIC and not policy.checks_signatures else ""
        return f"fit sees only a list of messages, so for {lost} choose “{MEMORY.title}”."


OPENAI = Form("openai client", "You keep the whole history in a list.", _OPENAI)
ANTHROPIC = Form(
    "anthropic client",
    "You keep the whole history in a list. Claude refuses thinking once anything before it has "
    "changed, so each eviction also leaves out the thinking so far.",
    _ANTHROPIC,
)
LANGCHAIN = Form("LangChain agent", "The agent keeps it. List this middleware last.", _LANGCHAIN)
OPENAI_AGENTS = Form("OpenAI Agents SDK", "The run or its session keeps it.", _OPENAI_AGENTS)
PYDANTIC_AI = Form("Pydantic AI", "The run keeps it, in all_messages().", _PYDANTIC_AI)
MEMORY = Form("Memory Lab's store", "Memory Lab keeps it, and records each step.", _MEMORY)
FORMS = (OPENAI, ANTHROPIC, LANGCHAIN, OPENAI_AGENTS, PYDANTIC_AI, MEMORY)
