"""Recording the calls that pass through the watch proxy.

`Watches` queues each `Exchange` for a thread of its own, so that no call waits for the store. A
`Recorder` rebuilds the conversations of one recording as an import would, and keeps them stored.
"""

from memory_core.hosting.watching.exchange import Exchange
from memory_core.hosting.watching.recording import CONVERSATION_HEADER, checked_watch, watch_of
from memory_core.hosting.watching.watches import Watch, Watches, current_recordings

__all__ = [
    "CONVERSATION_HEADER",
    "Exchange",
    "Watch",
    "Watches",
    "checked_watch",
    "current_recordings",
    "watch_of",
]
