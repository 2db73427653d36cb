"""The HTTP routes, and the gate that every request of the process passes."""

from memory_core.server.api import lifespan
from memory_core.server.gate import Gate

__all__ = ["Gate", "lifespan"]
