"""Moving transcripts into a store, and conversations out of one."""

from memory_core.analysis.transfer.exporting import FORMATS, export_lines, export_one
from memory_core.analysis.transfer.importing import Imported, import_all
from memory_core.analysis.transfer.preview import Previewed, count_in_words, preview

__all__ = [
    "FORMATS",
    "Imported",
    "Previewed",
    "count_in_words",
    "export_lines",
    "export_one",
    "import_all",
    "preview",
]
