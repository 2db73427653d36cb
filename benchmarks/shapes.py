"""One conversation in each shape that `fit` and the adapters take, with the call that fits it."""

import asyncio
import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from agents import Agent, function_tool
from agents.run import CallModelData, ModelInputData
from anthropic.types import TextBlock, ToolUseBlock
from langchain_core.messages import convert_to_messages
from langchain_core.tools import tool
from openai.types.chat import ChatCompletionMessage
from pydantic_ai import Tool
from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters

from benchmarks.texts import messages
from memory_core import fit
from memory_core.adapters.langchain import FitMiddleware
from memory_core.adapters.openai_agents import FitInputFilter
from memory_core.adapters.pydantic_ai import FitHistory
from memory_core.json_data import Json

_RULES = "Be brief."
_LOOP = asyncio.new_event_loop()


class Way(NamedTuple):
    name: str
    message: Callable[[Json], Any]
    """Writes a chat message in this shape."""
    fitter: Callable[[str], Callable[[list[Any]], list[Any]]]
    """Given a policy, returns the function from a list to what is sent."""
    comparable: Callable[[list[Any]], Any] = list
    """Leaves out of a prompt what differs between any two calls."""


def conversation(size: int) -> list[Json]:
    """Make turns of two and of four messages, the longer with a tool call."""
    talk = messages(size, "English")
    for at in range(3, size - 1, 6):
        function = {"name": "track", "arguments": json.dumps({"parcel": f"P{at}"})}
        call = {"id": f"c{at}", "type": "function", "function": function}
        talk[at] = {"role": "assistant", "content": None, "tool_calls": [call]}
        talk[at + 1] |= {"role": "tool", "tool_call_id": call["id"]}
    return talk


def track(parcel: str) -> str:
    """Say where a parcel is."""
    return parcel


def _call_of(message: Json) -> tuple[str, str, str]:
    [call] = message["tool_calls"]
    return call["id"], call["function"]["name"], call["function"]["arguments"]


def _openai_object(message: Json) -> Any:
    return ChatCompletionMessage(**message) if message["role"] == "assistant" else message


def _anthropic_object(message: Json) -> Json:
    text = message["content"]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
        return {"role": "user", "content": [result]}
    if text is None:
        id, name, arguments = _call_of(message)
        use = ToolUseBlock(type="tool_use", id=id, name=name, input=json.loads(arguments))
        return {"role": "assistant", "content": [use]}
    if message["role"] == "assistant":
        return {"role": "assistant", "content": [TextBlock(type="text", text=text)]}
    return {"role": "user", "content": [{"type": "text", "text": text}]}


def _anthropic(message: Json) -> Json:
    made = _anthropic_object(message)
    return made | {"content": [x if isinstance(x, dict) else x.to_dict() for x in made["content"]]}


def _item(message: Json) -> Json:
    text = message["content"]
    if message["role"] == "tool":
        return {"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}
    if text is None:
        id, name, arguments = _call_of(message)
        return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
    if message["role"] == "user":
        return message
    part = {"type": "output_text", "text": text, "annotations": []}
    return {"type": "message", "role": "assistant", "content": [part]}


def _model_message(message: Json) -> Any:
    text = message["content"]
    if message["role"] == "tool":
        return ai.ModelRequest([ai.ToolReturnPart("track", text, message["tool_call_id"])])
    if text is None:
        id, name, arguments = _call_of(message)
        return ai.ModelResponse([ai.ToolCallPart(name, arguments, id)])
    if message["role"] == "user":
        return ai.ModelRequest([ai.UserPromptPart(text)])
    return ai.ModelResponse([ai.TextPart(text)])


def _fit(spec: str) -> Callable[[list[Any]], list[Any]]:
    return lambda given: fit(given, spec).messages


def _fit_marked(spec: str) -> Callable[[list[Any]], list[Any]]:
    """Put the cache marker on the newest message, as applications do."""

    def fitted(given: list[Any]) -> list[Any]:
        marked = given[-1]["content"][0] | {"cache_control": {"type": "ephemeral"}}
        return fit([*given[:-1], given[-1] | {"content": [marked]}], spec, system=_RULES).messages

    return fitted


def _langchain(spec: str) -> Callable[[list[Any]], list[Any]]:
    middleware, tools = FitMiddleware(spec), [tool(track)]
    return lambda given: middleware(given, tools)


def _agents(spec: str) -> Callable[[list[Any]], list[Any]]:
    input_filter, agent = FitInputFilter(spec), Agent("Tracker", tools=[function_tool(track)])

    def fitted(given: list[Any]) -> list[Any]:
        data = CallModelData(ModelInputData(given, _RULES), agent, None)
        return _LOOP.run_until_complete(input_filter(data)).input

    return fitted


def _pydantic_ai(spec: str) -> Callable[[list[Any]], list[Any]]:
    capability = FitHistory(spec)
    parameters = ModelRequestParameters(function_tools=[Tool(track).tool_def])

    def fitted(given: list[Any]) -> list[Any]:
        request: Any = SimpleNamespace(messages=given, model_request_parameters=parameters)
        _LOOP.run_until_complete(capability.prepare_model_request(cast("Any", None), request))
        return list(request.messages)

    return fitted


def _without_times(sent: list[Any]) -> list[Any]:
    return [[vars(part) | {"timestamp": None} for part in message.parts] for message in sent]


WAYS = (
    Way("chat messages", dict, _fit),
    Way("the openai client's objects", _openai_object, _fit),
    Way("Anthropic's messages", _anthropic, _fit_marked),
    Way("the anthropic client's objects", _anthropic_object, _fit_marked),
    Way("Responses items", _item, _fit),
    Way("LangChain", lambda message: convert_to_messages([message])[0], _langchain),
    Way("the Agents SDK", _item, _agents),
    Way("Pydantic AI", _model_message, _pydantic_ai, _without_times),
)
