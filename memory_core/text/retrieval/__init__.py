"""Ranking a conversation's messages against a query, for recall."""

from memory_core.text.retrieval.index import Index

__all__ = ["Index"]
