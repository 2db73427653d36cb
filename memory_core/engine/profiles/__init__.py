"""Owners' profiles: what their conversations told, stored apart from any of them.

A profile holds no message's text, only where to read it, and so do the steps that sent it. Deleting
a conversation therefore erases its lines everywhere at once.
"""

from memory_core.engine.profiles.profile import Profile, ProfileLine
from memory_core.engine.profiles.store import ProfileStore
from memory_core.engine.profiles.view import ProfileBlock, ProfileView

__all__ = ["Profile", "ProfileBlock", "ProfileLine", "ProfileStore", "ProfileView"]
