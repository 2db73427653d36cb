"""Keeps an old import path until its importers use `transcripts.call_logs`."""

from memory_core.transcripts.call_logs import ENDINGS as ENDINGS
from memory_core.transcripts.call_logs import stream_events as stream_events
