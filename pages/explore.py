"""Explore: drag a budget, and watch each policy choose what leaves."""

from memory_core.ui.common.workspace import workspace
from memory_core.ui.sources import Source, source_choice

source_choice(workspace().memory, ("policy", "budget"), Source("sample", "coding-agent.1"))
