"""Policies: pure decisions about which messages the window holds.

These names are all that a plugin imports. It subclasses `Evicting` and writes `choose`; or, to
decide everything itself, it subclasses `Policy` and writes `add`.
"""

from memory_core.errors import PromptTooLarge
from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.decisions import Evict, Shorten
from memory_core.policies.evicting import Evicting
from memory_core.policies.parameters import Choice, Count, Duration, Flag, Share, parameter
from memory_core.policies.parts import Part
from memory_core.policies.registry import register
from memory_core.policies.sections import ProfileSection, RecallSection, SummarySection
from memory_core.policies.window import Window

__all__ = [
    "Choice",
    "Count",
    "Duration",
    "Evict",
    "Evicting",
    "Flag",
    "Message",
    "Part",
    "Policy",
    "ProfileSection",
    "PromptTooLarge",
    "RecallSection",
    "Share",
    "Shorten",
    "SummarySection",
    "Window",
    "parameter",
    "register",
]
