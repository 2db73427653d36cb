"""The HTTP API, the watch proxy, and the middleware that every request of the process passes."""

from memory_core.server.api import lifespan
from memory_core.server.middleware import AccessMiddleware

__all__ = ["AccessMiddleware", "lifespan"]
