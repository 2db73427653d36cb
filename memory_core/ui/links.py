"""The dashboard's pages, for its navigation and for links between them."""

from memory_core.locations import app_folder

_PAGES = app_folder() / "pages"

CHAT = _PAGES / "chat.py"
INSPECT = _PAGES / "inspect.py"
COMPARE = _PAGES / "compare.py"
CHECKS = _PAGES / "checks.py"
WATCH = _PAGES / "watch.py"
LEARN = _PAGES / "learn.py"
CONVERSATIONS = _PAGES / "conversations.py"
PROFILES = _PAGES / "profiles.py"
SETTINGS = _PAGES / "settings.py"
