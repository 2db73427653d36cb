"""Analyses of a conversation's past steps. They return plain data; nothing is drawn here."""
