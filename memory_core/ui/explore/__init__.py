"""The Explore page: one conversation under several policies, at one budget."""
