"""Python snippets that put an advised policy to use. Each runs as it is pasted."""

import json
from typing import NamedTuple

from memory_core.counting import DEFAULT_COUNTER
from memory_core.policies.spec import parse_spec

# A budget holds for the conversations that it was fitted to. Another may have a larger message,
# and one prompt over the budget is better than a failed call.
_FITTED = """\
POLICY = {spec}

def fitted(messages, tools, policy=POLICY):
    try:
        return fit(messages, policy, tools=tools{counter})
    except PromptTooLarge as error:  # What must stay is over the limit: lift it for this call.
        logging.warning("Over the limit: %s", error)
        limit = f"max_{{error.unit}}="
        wider = policy.replace(f"{{limit}}{{error.limit}}", f"{{limit}}{{error.needed}}")
        if wider == policy:
            raise
        return fitted(messages, tools, wider)
"""

_OPENAI = """\
import logging
from memory_core import PromptTooLarge, fit
from openai import omit

{fitted}
def complete(client, messages, tools=None, **options):
    prompt = fitted(messages, tools)
    return client.chat.completions.create(
        messages=prompt.messages, tools=prompt.tools or omit, **options
    )

# reply = complete(OpenAI(), messages, tools, model="gpt-4o-mini")"""

# The system message goes back among the others, since a policy may rewrite it.
_LANGCHAIN = """\
import asyncio
import logging
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import convert_to_messages, convert_to_openai_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from memory_core import PromptTooLarge, fit

{fitted}
class FitPrompt(AgentMiddleware):
    def trimmed(self, request):
        messages = filter(None, [request.system_message, *request.messages])
        tools = [convert_to_openai_tool(tool) for tool in request.tools]
        prompt = fitted(convert_to_openai_messages(messages), tools)
        return request.override(system_message=None, messages=convert_to_messages(prompt.messages))

    def wrap_model_call(self, request, handler):
        return handler(self.trimmed(request))

    async def awrap_model_call(self, request, handler):
        return await handler(await asyncio.to_thread(self.trimmed, request))

# agent = create_agent(model, tools, system_prompt=..., middleware=[..., FitPrompt()])"""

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


class Form(NamedTuple):
    """One way to use a policy in an application, with the template of its code."""

    title: str
    about: str
    template: str

    def lines(self, spec: str, counter: str) -> str:
        """Return the code. It names the counter, since a budget holds only under that one."""
        argument = "" if counter == DEFAULT_COUNTER else f", counter={json.dumps(counter)}"
        values = {"spec": json.dumps(spec, ensure_ascii=False), "counter": argument}
        return self.template.format(fitted=_FITTED.format(**values), **values)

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
            return ""
        return f"fit sees only a list of messages, so for {lost} choose “{MEMORY.title}”."


OPENAI = Form("openai client", "You keep the whole history in a list.", _OPENAI)
LANGCHAIN = Form("LangChain agent", "The agent keeps it. List this middleware last.", _LANGCHAIN)
MEMORY = Form("Memory Lab's store", "Memory Lab keeps it, and records each step.", _MEMORY)
FORMS = (OPENAI, LANGCHAIN, MEMORY)
