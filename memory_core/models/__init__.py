"""Chat models and embedders: their clients, and the handling of their replies."""
