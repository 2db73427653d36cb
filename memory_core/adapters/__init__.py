"""Puts a policy into an agent framework. Each module loads only its own framework."""
