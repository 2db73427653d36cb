"""Policies: pure decisions about which messages the window holds.

These names are all that a plugin imports. It subclasses `Policy`, declares its parameters with
`parameter`, and registers the class under the entry point group `memory_core.policies`.
"""

from memory_core.errors import PromptTooLarge
from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.parameters import Choice, Count, Duration, Flag, Share, parameter
from memory_core.policies.window import Window

__all__ = [
    "Choice",
    "Count",
    "Duration",
    "Flag",
    "Message",
    "Policy",
    "PromptTooLarge",
    "Share",
    "Window",
    "parameter",
]
