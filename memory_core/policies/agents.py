"""Tells an agent's output from what a person says, and finds what stands out in it.

Some agents call no tools. Their reply ends in a command, and its output comes back as a user
message. Only the past is used: how the reply before ended, and how most replies so far have.
"""

import re
from collections import Counter
from itertools import islice, pairwise

from memory_core.messages import Message, readable
from memory_core.policies.mentions import names_in, odd_lines
from memory_core.policies.opening import unanswered_turns
from memory_core.policies.shortening import Rank
from memory_core.policies.window import Window

_OBSERVATIONS = "observations"
_FIRST_OBSERVATION = "first_observation"
_LAST_OBSERVATION = "last_observation"

_LONGEST_GREETING = 30
_MOST_GREETINGS = 2
# Claude Code sends a slash command and its output in one message with what is typed next.
_END_OF_COMMAND = "</local-command-stdout>"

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
        window.notes.setdefault(_FIRST_OBSERVATION, question.seq)
        window.notes[_LAST_OBSERVATION] = question.seq


def is_output(window: Window, message: Message) -> bool:
    """Say whether a message is a tool's result or an agent's observation."""
    if message.kind != "user":
        return message.kind == "tool"
    later_turns = window.turn - window.first_turn
    is_mostly = window.notes.get(_OBSERVATIONS, 0) > max(later_turns, 0) / 2
    is_latest = message.seq == window.notes.get(_LAST_OBSERVATION)
    return is_latest or (is_mostly and message.seq >= window.notes[_FIRST_OBSERVATION])


def rank_output(window: Window, output: Message) -> Rank:
    """Rank the lines of output that must be cut before any model has seen it.

    First come those with a name that the task or a reply has, then those unlike the other lines,
    such as the one error in a log. Among equals, the start and the end stay.
    """
    said = (each for each in window.held if each.kind != "system" and not is_output(window, each))
    wanted = frozenset[str]().union(*(names_in(readable(each)) for each in said))
    lines = [line.text for line in window.lines(output)[0]]
    holders = Counter(name for line in lines for name in names_in(line) & wanted)
    odd = odd_lines(lines)

    def rank(line: str) -> float:
        telling = any(holders[name] <= len(lines) / 4 for name in names_in(line) & wanted)
        return 2 * telling + (line in odd)

    return rank


def greetings(window: Window) -> int:
    """Count the opening turns that come before the task: unanswered, or only a few words."""
    count = unanswered_turns(window)
    first = window.first_turn + count if count else 0
    questions = (each for each in window.held if each.kind == "user" and each.turn >= first)
    for question, following in islice(pairwise(questions), _MOST_GREETINGS):
        is_next = following.turn == window.first_turn + count + 1
        typed = question.text.rpartition(_END_OF_COMMAND)[2]
        if len(typed) > _LONGEST_GREETING or not is_next or is_output(window, following):
            break
        count += 1
    return count
