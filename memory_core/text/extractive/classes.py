"""Keeps an old import path until its importers use `text.extractive.tagging`."""

from memory_core.text.extractive.tagging import CLASSES as CLASSES
