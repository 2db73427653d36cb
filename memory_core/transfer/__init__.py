"""Import transcripts into a store, export its conversations, and copy one store to another."""

from memory_core.transfer.exporting import FORMATS, export_lines, export_one
from memory_core.transfer.importing import (
    ImportResult,
    Preview,
    count_in_words,
    import_all,
    preview,
)

__all__ = [
    "FORMATS",
    "ImportResult",
    "Preview",
    "count_in_words",
    "export_lines",
    "export_one",
    "import_all",
    "preview",
]
