"""Chat models, and reading what they return."""
