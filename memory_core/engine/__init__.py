"""Memory and Conversation: the only place where policies, stores and models meet."""
