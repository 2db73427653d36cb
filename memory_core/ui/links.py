"""Addresses within the dashboard."""

CHAT = "pages/chat.py"
INSPECT = "pages/inspect.py"
SETTINGS = "pages/settings.py"
