"""Tell an agent's run from a chat, and find its task and its actions.

A run has one of two shapes. With tool calls, a user message is followed by many rounds. Without
them, each reply holds a command, and the command's output comes back as a user message.
"""

import json
import re
from collections.abc import Sequence
from itertools import pairwise

from memory_core.json_data import unescaped
from memory_core.messages import Message, calls_of, data_of, makes_calls

# A support chat calls tools too, but seldom at once, and seldom this often for each user message.
_ROUNDS_A_TURN = 2
_ROUNDS_A_TURN_AFTER_TALK = 5
_LEAST_COMMANDS = 2
_MOSTLY = 0.6
_LONGEST_GREETING = 30

_FENCE = re.compile(r"^[ \t]*+```[^`\n]*+$", re.MULTILINE)
_UNFENCED_COMMAND = re.compile(
    r"^(?:Action(?: Input)?(?: \d+)?:|Command:|\$) (.+)"
    r"|^<(?!think|thought|reason)[a-z][\w=-]{1,40}>((?s:.+))",
    re.MULTILINE,
)
_OUTPUT_LABEL = re.compile(
    r"(?i)[<\[{]"
    r"|(?:\w+ ){0,2}(?:observation|output|result|stdout|exit ?code|return ?code)\b.{0,12}:"
)
_PLAIN_WORD = re.compile(r"[(\"“]?[^\W\d_]+(?:['’，、。-][^\W\d_]+)*[)\"”]?[.,;:!?。？！]*")


def task_of(messages: Sequence[Message]) -> Message | None:
    """Return the user message that sets an agent's task, or None if this is a chat.

    It is the first one, unless that is a greeting: a few words on which the agent does not act.
    """
    talk = [message for message in messages if message.kind in ("user", "assistant")]
    by_commands = bool(command_outputs(messages))
    for index, (message, reply) in enumerate(pairwise(talk)):
        is_acted_on = reply.kind == "assistant" and actions_of(reply, by_commands) is not None
        if message.kind == "user" and (is_acted_on or len(message.text) > _LONGEST_GREETING):
            return message if by_commands or _is_tool_run(talk[index:]) else None
    return None


def actions_of(reply: Message, by_commands: bool) -> list[str] | None:
    """Return the texts of a reply's tool calls and commands, or None if it only talks."""
    commands = _commands_in(reply.text) if by_commands else []
    return [*_arguments_of(reply), *commands] if commands or makes_calls(reply) else None


def command_outputs(messages: Sequence[Message]) -> set[int]:
    """Return the seqs of the user messages that are a command's output. Empty for a chat.

    A chat about programs has commands too, but a person answers most of them in words.
    """
    talk = (message for message in messages if message.kind != "system")
    answered = [(a, b) for a, b in pairwise(talk) if (a.kind, b.kind) == ("assistant", "user")]
    after_commands = [answer for reply, answer in answered if _commands_in(reply.text)]
    outputs = {answer.seq for answer in after_commands if not _is_in_words(answer.text)}
    return outputs if len(outputs) >= max(_LEAST_COMMANDS, _MOSTLY * len(answered)) else set()


def split_at_fences(text: str) -> tuple[list[str], list[str]]:
    """Return the texts outside a message's fenced code blocks, and those inside."""
    parts = _FENCE.split(text)
    return parts[::2], parts[1::2]


def _is_tool_run(talk: Sequence[Message]) -> bool:
    replies = [message for message in talk if message.kind == "assistant"]
    least = _ROUNDS_A_TURN if any(map(makes_calls, replies[:1])) else _ROUNDS_A_TURN_AFTER_TALK
    return sum(map(makes_calls, replies)) >= least * (len(talk) - len(replies))


def _commands_in(text: str) -> list[str]:
    """Return a reply's code blocks, or else the commands that it marks with a label or a tag."""
    if "```" in text:
        return split_at_fences(text)[1]
    return [labelled or tagged for labelled, tagged in _UNFENCED_COMMAND.findall(text)]


def _arguments_of(message: Message) -> list[str]:
    """Return the texts that a message passes to tools, without JSON's keys and escapes."""
    texts = []
    for _, arguments in calls_of(data_of(message)):
        try:
            waiting = [json.loads(arguments)]
        except (ValueError, RecursionError):
            waiting = [unescaped(arguments) if arguments.startswith("{") else arguments]
        while waiting:
            value = waiting.pop()
            if isinstance(value, str):
                texts.append(value)
            elif isinstance(value, dict | list):
                waiting += reversed(value.values() if isinstance(value, dict) else value)
    return texts


def _is_in_words(text: str) -> bool:
    """Tell whether a message opens as a person's would, and not as a program's output."""
    first, _, rest = text.strip().partition("\n")
    words = first[:300].split()
    if not words or _OUTPUT_LABEL.match(first):
        return False
    plain = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    is_sentence = not rest or len(words) > 3 or first.endswith((*".?!:。？！：",))
    return is_sentence and plain > _MOSTLY * len(words)
