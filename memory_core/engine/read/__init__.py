"""Read conversations from their logs: the past, search and listings."""
