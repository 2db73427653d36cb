"""Policies: pure decisions about which messages the window holds.

To write one, subclass `Policy`, declare its parameters with `parameter`, and register it under
the entry point group `memory_core.policies`.
"""

from memory_core.policies.base import Policy
from memory_core.policies.held import Window
from memory_core.policies.parameters import Choice, Count, Duration, Flag, Share, parameter

__all__ = ["Choice", "Count", "Duration", "Flag", "Policy", "Share", "Window", "parameter"]
