"""The stored form of a conversation: its head, its records, and the checks on reading them."""
