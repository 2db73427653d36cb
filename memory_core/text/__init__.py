"""Work on text that needs no model: extractive summaries, retrieval, and reading facts."""
