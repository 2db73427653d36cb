"""OpenAI's JSON Lines, as for fine-tuning."""

from memory_core.json_data import to_portable_json
from memory_core.transcripts.base import Transcript


def openai_line(transcript: Transcript) -> str:
    tools = {"tools": transcript.tools} if transcript.tools else {}
    return to_portable_json({"messages": transcript.messages, **tools})
