"""Files that pages read without storing: uploads, samples, tool definitions and class files."""

from memory_core.ui.common.uploads.arrival import is_uploaded_file, take_upload, upload_button
from memory_core.ui.common.uploads.class_folder import LESSON_ENDINGS, class_files
from memory_core.ui.common.uploads.definitions import cache_definitions, definitions_in_url
from memory_core.ui.common.uploads.held import (
    cache_upload,
    file_of,
    file_or_none,
    sample_labels,
    session_uploads,
)
from memory_core.ui.common.uploads.transcript_file import TranscriptFile

__all__ = [
    "LESSON_ENDINGS",
    "TranscriptFile",
    "cache_definitions",
    "cache_upload",
    "class_files",
    "definitions_in_url",
    "file_of",
    "file_or_none",
    "is_uploaded_file",
    "sample_labels",
    "session_uploads",
    "take_upload",
    "upload_button",
]
