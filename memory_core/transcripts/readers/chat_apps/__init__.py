"""The exports of chat applications, a module for each. Only the branch on the screen is read."""

from memory_core.transcripts.readers.chat_apps import (
    ai_studio,
    chatgpt,
    claude_ai,
    librechat,
    open_webui,
    sillytavern,
)

FORMATS = tuple(
    app.FORMAT for app in (chatgpt, claude_ai, open_webui, librechat, sillytavern, ai_studio)
)
