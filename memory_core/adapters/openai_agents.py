"""An input filter for the OpenAI Agents SDK."""

import asyncio
from typing import Any

from memory_core.adapters.base import Adapter, needing, tool_definition
from memory_core.fitting.content import field
from memory_core.fitting.responses import ResponsesItems
from memory_core.json_data import Json

with needing("the OpenAI Agents SDK", "openai-agents>=0.30", "openai-agents"):
    from agents import (
        Agent,
        AgentOutputSchema,
        AgentOutputSchemaBase,
        FunctionTool,
        Handoff,
        RunContextWrapper,
        handoff,
    )
    from agents.run import CallModelData, ModelInputData

__all__ = ["FitInputFilter"]


class FitInputFilter(Adapter):
    """Fits each model call to a policy, as `RunConfig(call_model_input_filter=...)`.

    The run's items and its session stay whole.
    """

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given = data.model_data
        if _continues_on_server(given.input):
            return given
        tools = await _definitions(data.agent, data.context)
        prompt = await asyncio.to_thread(
            self._fit, ResponsesItems(), given.input, given.instructions, tools
        )
        return ModelInputData(input=prompt.messages, instructions=prompt.system)


def _continues_on_server(items: list[Any]) -> bool:
    """Tell whether these are results of calls that only OpenAI holds, which must all be sent."""
    kinds = {str(field(item, "type")) for item in items}
    has_results = any(kind.endswith(("_output", "_response")) for kind in kinds)
    return has_results and not any(kind.endswith(("_call", "_request")) for kind in kinds)


async def _definitions(agent: Agent[Any], context: Any) -> list[Json]:
    """List the agent's tools, handoffs and output schema, since the filter is not shown them."""
    found = [
        tool_definition(
            tool.name, tool.description, tool.params_json_schema, tool.strict_json_schema
        )
        if isinstance(tool, FunctionTool)
        else {"type": tool.name}
        for tool in await agent.get_all_tools(RunContextWrapper(context))
    ]
    for target in agent.handoffs:
        made = target if isinstance(target, Handoff) else handoff(target)
        schema, strict = made.input_json_schema, made.strict_json_schema
        found.append(tool_definition(made.tool_name, made.tool_description, schema, strict))
    if (output := agent.output_type) not in (None, str):
        answer = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output)
        found += [] if answer.is_plain_text() else [answer.json_schema()]
    return found
