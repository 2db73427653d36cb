"""Invented transcripts, to try Compare and Inspect on."""

from importlib.resources import files

TITLES = {
    "planning": "One long chat",
    "support": "Support agent with tools",
    "coding-agent": "A coding agent's run (model-written)",
    "call-log": "An application's call log",
    "chinese": "A chat in Chinese",
}


def sample_bytes(name: str) -> bytes:
    return (files(__package__) / f"{name}.jsonl").read_bytes()
