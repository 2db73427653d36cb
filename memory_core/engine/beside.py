"""What stands beside a conversation's window now, read without calling any model."""

from typing import NamedTuple

from memory_core.engine.conversation import Conversation
from memory_core.engine.rolling import summary_body
from memory_core.policies.extended import ExtendedWindow
from memory_core.policies.spec import parse_spec


class CurrentSections(NamedTuple):
    profile: str = ""
    """As a marked block."""
    profile_tokens: int = 0
    summary: str = ""
    summary_tokens: int = 0
    is_summarising: bool = False
    """Whether this process is waiting for a model's summary."""


def current_sections(chat: Conversation) -> CurrentSections:
    core, opened = chat._core, chat._opened()
    trial = core.journal.begin(opened, chat._first_spec)
    state, policy = trial.state, parse_spec(trial.state.spec)
    if not isinstance(policy, ExtendedWindow):
        return CurrentSections()
    profile, tokens, owner = "", 0, trial.owner or chat._owner
    if policy.profile and owner is not None:
        room = policy.rooms(state.window, trial.counter.priming).profile
        view = core.profiles.view(owner)
        profile, tokens, _ = view.sent(trial.origin, state.cleared_at, trial.counter, room)
    latest = state.summary.latest
    summary = summary_body(latest.written, latest.lines).strip()
    return CurrentSections(profile, tokens, summary, latest.tokens, is_summarising(chat))


def is_summarising(chat: Conversation) -> bool:
    return chat._core.folds.is_running(chat._key)
