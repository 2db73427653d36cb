"""Chat models, summarisers, embedders, and the ranking behind recall."""
