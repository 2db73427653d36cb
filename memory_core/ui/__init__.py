"""The dashboard's building blocks: one package or module for each page, and `common`."""
