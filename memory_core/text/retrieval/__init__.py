"""Rank a conversation's messages against a query, and select those to recall within a budget.

As each message is appended to an `Index`, `terms` tokenises and stems it, `inverted_index` records
its terms, and `corrections` links it to the earlier messages that it corrects.

For a query, `scoring` adds up BM25, the share of the query's terms held, the similarity of the
embeddings if there are any, and a part of the neighbouring messages' scores. `selection` adds a
prior that does not depend on the query, and greedily takes the messages with the best odds for
their tokens, each with its corrections.
"""

from memory_core.text.retrieval.index import Index

__all__ = ["Index"]
