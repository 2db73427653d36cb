"""Keeps an old import path until its importers use `transcripts.bodies`."""

from memory_core.transcripts.bodies import read_tools as read_tools
