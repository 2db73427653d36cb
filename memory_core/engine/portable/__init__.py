"""A conversation's log as plain JSON, and back again, with nothing worked out anew.

The field names of the records and of `layout` are the keys of the full format, so renaming one
needs a new version of that format.
"""

from memory_core.engine.portable.dumping import Dump, dump, dump_lone_profiles
from memory_core.engine.portable.profiles import Links
from memory_core.engine.portable.restoring import has_expired, is_new, place_for, restore, unpack

__all__ = [
    "Dump",
    "Links",
    "dump",
    "dump_lone_profiles",
    "has_expired",
    "is_new",
    "place_for",
    "restore",
    "unpack",
]
