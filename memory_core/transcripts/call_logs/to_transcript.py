"""Keeps an old import path until its importers use `transcripts.call_logs`."""

from memory_core.transcripts.call_logs import Telling as Telling
