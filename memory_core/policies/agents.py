"""Tells an agent's observations from what a person says.

Some agents call no tools. Their reply ends in a command, and its output comes back as a user
message. Only the past is used: how the reply before ended, and how most replies so far have.
"""

import re

from memory_core.messages import Message
from memory_core.policies.window import Window

_OBSERVATIONS = "observations"
_LAST_OBSERVATION = "last_observation"

# A fenced block, a closing tag, or ReAct's line.
_ENDS_IN_A_COMMAND = re.compile(
    r"(?:\n```|</[\w:-]+>|^Action(?: Input)?\b.*:.*)\s*\Z", re.MULTILINE
)


def note_observation(window: Window, question: Message) -> None:
    """Count a new user message as an observation, if the reply before it ends in a command."""
    reply = window.newest()
    if not (reply and reply.kind == "assistant" and reply.seq == question.seq - 1):
        return
    if _ENDS_IN_A_COMMAND.search((reply.whole or reply).text[-500:]):
        window.notes[_OBSERVATIONS] = window.notes.get(_OBSERVATIONS, 0) + 1
        window.notes[_LAST_OBSERVATION] = question.seq


def is_output(window: Window, message: Message) -> bool:
    """Say whether a message is a tool's result or an agent's observation."""
    if message.kind != "user":
        return message.kind == "tool"
    later_turns = window.turn - window.first_turn
    is_mostly = window.notes.get(_OBSERVATIONS, 0) > later_turns / 2
    is_latest = message.seq == window.notes.get(_LAST_OBSERVATION)
    return is_latest or (is_mostly and message.turn > window.first_turn)
