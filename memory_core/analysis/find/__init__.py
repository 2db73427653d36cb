"""Explain when a text left the prompts, why, and what would have kept it."""
