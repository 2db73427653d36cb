"""Scripted conversations, played through the one engine."""
