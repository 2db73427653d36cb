"""Finds the opening of a conversation: the user messages that its first reply answers together.

An agent's harness sends project instructions, its environment or a slash command's output as user
messages, so the task is often not the first. Nothing marks them as the harness's, but no model
replies to them.
"""

from memory_core.messages import Message, makes_calls
from memory_core.policies.window import Window

_UNANSWERED = "unanswered_opening"
# A longer run is a log of one side of a talk, and keeping it would fill the window for good.
_MOST_UNANSWERED = 12
# What a stopped reply leaves, and what the Gemini CLI writes in the model's name after its setup.
_NO_REPLIES = ("", "Got it. Thanks for the context!")


def note_unanswered(window: Window, question: Message) -> None:
    """Before a user message is admitted, count the turn before it if no turn has a reply yet."""
    count = window.notes.get(_UNANSWERED, 0) + 1
    if question.turn != window.first_turn + count:
        return
    last = window.newest()
    # A later step means that there was a reply, which has been evicted.
    if not last or last.step != question.step:
        return
    before = window.question()
    is_hollow = last.kind == "assistant" and last.text in _NO_REPLIES and not makes_calls(last)
    if last.kind == "user" or (is_hollow and before and before.step + 1 == last.step):
        window.notes[_UNANSWERED] = count
        if count > _MOST_UNANSWERED:
            del window.notes[_UNANSWERED]


def unanswered_turns(window: Window) -> int:
    """Count the turns before the first one with a reply. It is 0 until there is such a turn."""
    if not (count := int(window.notes.get(_UNANSWERED, 0))):
        return 0
    newest = window.newest()
    is_waiting = newest and newest.kind == "user" and newest.turn == window.first_turn + count
    return 0 if is_waiting else count


def is_preamble(window: Window, turn: list[Message]) -> bool:
    """Tell an unanswered opening turn that a harness seems to have written, by its markup."""
    if turn[0].turn >= window.first_turn + unanswered_turns(window):
        return False
    return turn[0].text.lstrip().startswith(("<", "#")) or bool(turn[1:] and turn[-1].text)
