import pytest
from langchain_core.messages import HumanMessage

from memory_core import InvalidInput, Memory, fit
from tests.talk import assistant, call, user

FOREIGN = [
    ("Anthropic's", user([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}])),
    ("Anthropic's", assistant([{"type": "mcp_tool_result", "content": "ok"}])),
    ("Ollama's", {"role": "tool", "tool_name": "f", "content": "ok"}),
    ("SWE-agent's", {"role": "tool", "tool_call_ids": ["c"], "content": "ok"}),
    ("Gemini's", {"role": "model", "parts": [{"text": "Hi"}]}),
    ("Responses", {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}),
    ("Responses", {"type": "reasoning", "summary": []}),
    ("Bedrock", assistant([{"toolUse": {"toolUseId": "t", "name": "f", "input": {}}}])),
    ("Vercel", assistant([{"type": "tool-call", "toolCallId": "t", "toolName": "f"}])),
    ("Vercel", {"role": "user", "parts": [{"type": "text", "text": "Hi"}]}),
    ("Pydantic AI", {"kind": "request", "parts": []}),
    ("LangChain", HumanMessage("Hi")),
]


@pytest.mark.parametrize(("name", "message"), FOREIGN)
def test_another_providers_shape_is_refused_by_name(name, message):
    is_taken_alone = name in ("Anthropic's", "Responses")
    with pytest.raises(InvalidInput, match=f"Message 2 is in .*{name}"):
        fit([call("c") if is_taken_alone else user(), message])
    chat = Memory().conversation("c")
    with pytest.raises(InvalidInput, match=f"The message is in .*{name}"):
        chat.add(message)
    assert chat.history() == []
