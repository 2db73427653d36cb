"""The readers of coding agents' sessions: a module for each agent, over `session.Session`."""

from memory_core.transcripts.readers.sessions import (
    atif,
    claude_code,
    codex,
    gemini_cli,
    opencode,
    pi,
    swe_agent,
)

FORMATS = tuple(
    reader.FORMAT for reader in (pi, claude_code, codex, gemini_cli, opencode, swe_agent, atif)
)
