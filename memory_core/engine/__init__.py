"""The one place where policies, stores and models meet. Other packages import only from here."""

from memory_core.blocks import summary_body
from memory_core.engine.arguments import MAX_NAME, all_times, checked_name, checked_time, new_id
from memory_core.engine.attachments import MessageInputs, Tools, context_text, tools_text
from memory_core.engine.bulk import add_part_of_list, create, play
from memory_core.engine.conversation import (
    Conversation,
    current_sections,
    is_summarising,
    snapshot,
    version_of,
)
from memory_core.engine.fitting import TooLarge, check_too_large, fit
from memory_core.engine.log.codec import frame, unframe
from memory_core.engine.log.state import NO_SUMMARY
from memory_core.engine.memory import (
    Memory,
    WindowsOnlyMemory,
    finish_summaries,
    heads_of,
    profile_version,
    starting_with,
    store_of,
)
from memory_core.engine.portable import (
    Links,
    dump,
    dump_lone_profiles,
    has_expired,
    is_new,
    place_for,
    restore,
    unpack,
)
from memory_core.engine.profiles import Profile, ProfileLine
from memory_core.engine.profiles.records import decode_profile
from memory_core.engine.prompt import Prompt, recalled_text
from memory_core.engine.read.listing import Dated, Listed, by_last_message, listed, listing
from memory_core.engine.read.search import Hit
from memory_core.engine.read.snapshot import (
    Eviction,
    Shortening,
    Snapshot,
    Step,
    Summary,
    step_in_words,
)
from memory_core.engine.recent_lists import RecentLists, forget_lists
from memory_core.engine.stream import ReplyStream
from memory_core.engine.write.call_log import (
    CallLog,
    extend_call_log,
    recover_call_log,
    replace_call_log,
)
from memory_core.engine.write.change import Change, refuse_without_future
from memory_core.engine.write.journal import new_version, tries

__all__ = [
    "MAX_NAME",
    "NO_SUMMARY",
    "CallLog",
    "Change",
    "Conversation",
    "Dated",
    "Eviction",
    "Hit",
    "Links",
    "Listed",
    "Memory",
    "MessageInputs",
    "Profile",
    "ProfileLine",
    "Prompt",
    "RecentLists",
    "ReplyStream",
    "Shortening",
    "Snapshot",
    "Step",
    "Summary",
    "TooLarge",
    "Tools",
    "WindowsOnlyMemory",
    "add_part_of_list",
    "all_times",
    "by_last_message",
    "check_too_large",
    "checked_name",
    "checked_time",
    "context_text",
    "create",
    "current_sections",
    "decode_profile",
    "dump",
    "dump_lone_profiles",
    "extend_call_log",
    "finish_summaries",
    "fit",
    "forget_lists",
    "frame",
    "has_expired",
    "heads_of",
    "is_new",
    "is_summarising",
    "listed",
    "listing",
    "new_id",
    "new_version",
    "place_for",
    "play",
    "profile_version",
    "recalled_text",
    "recover_call_log",
    "refuse_without_future",
    "replace_call_log",
    "restore",
    "snapshot",
    "starting_with",
    "step_in_words",
    "store_of",
    "summary_body",
    "tools_text",
    "tries",
    "unframe",
    "unpack",
    "version_of",
]
