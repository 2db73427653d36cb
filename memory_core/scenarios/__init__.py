"""Scripted conversations that run on the engine: checks, lessons and examples."""
