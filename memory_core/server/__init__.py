"""The HTTP routes, and the gate that every request of the process passes."""

from memory_core.server.gate import Gate
from memory_core.server.shutdown import lifespan

__all__ = ["Gate", "lifespan"]
