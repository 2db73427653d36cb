"""Set several policies side by side on one conversation, message by message and step by step."""
