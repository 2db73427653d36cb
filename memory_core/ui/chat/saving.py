"""The lanes that "Save as check" offers."""

from memory_core.engine import Conversation, snapshot
from memory_core.policies.spec import in_words
from memory_core.ui.chat.lanes import LETTERS
from memory_core.ui.checks.form import Draft


def drafts_of(chats: list[Conversation]) -> list[Draft]:
    pasts = zip(LETTERS, map(snapshot, chats), strict=False)
    return [
        Draft(f"Lane {letter} · {in_words(past.state.spec)}", past)
        for letter, past in pasts
        if past.state.turn
    ]
